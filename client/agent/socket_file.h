// The Unix socket on which an agent listens. Whoever can open it can sign.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "core/status.h"

namespace rnsign::agent {

struct SocketSettings {
  std::string path;
  std::string group;  // A name or a number. If it is empty, only the owner can open the socket.
};

// Removes the file when it is destroyed, unless another has taken its place.
class SocketFile {
 public:
  // The file appears with its final owner and mode, and listening. It replaces only a socket that
  // nothing listens on. Needs: `descriptor` is a Unix stream socket, not yet bound.
  absl::Status Listen(int descriptor, const SocketSettings& settings);
  void Remove();
  ~SocketFile() { Remove(); }

 private:
  std::string path_;
  struct stat identity_{};
};

}  // namespace rnsign::agent
