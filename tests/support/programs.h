// Runs the built programs as a user would.
#pragma once

#include <sys/types.h>

#include <string>

#include "tests/support/helpers.h"

namespace rnsign::testing {

struct Output {
  int status;
  std::string out, err;
};

// Runs a bash command in `folder`, with the programs on its PATH and tests/data/keys as $KEYS.
Output Shell(const TempFolder& folder, const std::string& command);

// An rnsignd on a free loopback port.
class Daemon {
 public:
  Daemon(const TempFolder& folder, const std::string& flags);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon() { Stop(); }

  const std::string& address() const { return address_; }
  std::string log() const { return ReadFile(log_); }
  // Sends SIGTERM, and returns the exit status.
  int Stop();

 private:
  std::filesystem::path log_;
  pid_t pid_;
  std::string address_;
};

}  // namespace rnsign::testing
