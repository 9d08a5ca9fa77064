// A server whose engine only copies. What it costs is the host's own work for a signature, which is
// the ceiling on what any engine can deliver through gRPC.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "core/key_size.h"
#include "core/status.h"
#include "signer/clock.h"

namespace rnsign::bench {

// It runs in a child process, so that its CPU time is apart from the callers'. Its replies are the
// padded inputs, and no signatures.
class CopyServer {
 public:
  // Needs: this process has started no threads yet.
  static absl::StatusOr<std::unique_ptr<CopyServer>> Start(const std::string& key_name,
                                                           KeySize size);
  CopyServer(const CopyServer&) = delete;
  CopyServer& operator=(const CopyServer&) = delete;
  ~CopyServer();

  const std::string& address() const { return address_; }
  Seconds CpuTime() const;

 private:
  CopyServer(pid_t pid, int socket) : pid_(pid), socket_(socket) {}

  pid_t pid_;
  int socket_;  // The child sends its address on it, and stops when it closes.
  std::string address_;
};

}  // namespace rnsign::bench
