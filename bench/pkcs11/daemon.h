// rnsignd or the agent, in a process of its own, so that its CPU time is apart from the callers'.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/status.h"
#include "signer/clock.h"

namespace rnsign::bench {

// The one that holds rnsign-bench.
std::filesystem::path ProgramFolder();

// It is killed when this object or this process ends.
class Daemon {
 public:
  // Runs a program of `ProgramFolder` until it says where it listens. It logs to PROGRAM.log in the
  // current folder.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const std::string& program,
                                                       std::vector<std::string> arguments);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  const std::string& address() const { return address_; }
  Seconds CpuTime() const;

 private:
  explicit Daemon(pid_t pid) : pid_(pid) {}

  bool HasEnded() const;

  pid_t pid_;
  std::string address_;
};

}  // namespace rnsign::bench
