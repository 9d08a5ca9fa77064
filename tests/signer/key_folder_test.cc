#include "signer/key_folder.h"

#include "tests/support/programs.h"

namespace rnsign::testing {
namespace {

// The keys as "NAME/VERSION ...", or the error.
std::string Load(const std::string& set_up) {
  const TempFolder folder;
  REQUIRE(Shell(folder, "set -e; K=$KEYS/pkcs1.pem; " + set_up).status == 0);
  const auto keys = LoadKeyFolder(folder.path());
  std::string found(keys.status().message());
  for (const NamedKey& key : keys.value_or(std::vector<NamedKey>()))
    absl::StrAppend(&found, key.name, "/", key.version, " ");
  return found;
}

TEST_CASE("Files are version 1, and folders hold versions", "[signer]") {
  CHECK(Load("mkdir b; cp $K a.example.com.PEM; cp $K b.key; cp $K b/10.pem; cp $KEYS/pkcs8.der "
             "b/2.der; cp $K c.txt") == "a.example.com/1 b/1 b/2 b/10 c/1 ");
}

TEST_CASE("A Kubernetes Secret volume loads, and stray files do not", "[signer]") {
  CHECK(Load("mkdir ..2026; cp $K ..2026/a.pem; ln -s ..2026 ..data; ln -s ..data/a.pem a.pem;"
             "cp $K a.pem.bak; echo hi | tee README.md notes.txt ._a.pem") == "a/1 ");
}

TEST_CASE("A folder that is wrong is refused with the file's name", "[signer]") {
  CHECK(Mentions(Load("true"), "no key files"));
  CHECK(Mentions(Load("cp $K a.pem; cp $K a.key"), "both version 1"));
  CHECK(Mentions(Load("mkdir a; cp $K a/new.pem"), "new.pem' must be named for its version"));
  CHECK(Mentions(Load("cp $K a.pem; cp $KEYS/cut-short.pem b.pem"), "b.pem': it is truncated"));
  CHECK(Mentions(Load("ln -s gone a.pem"), "No such file"));
}

TEST_CASE("What is not a regular file is named, and never waited for", "[signer]") {
  CHECK(Mentions(Load("mkfifo a.pem"), "a.pem' is a named pipe"));
  CHECK(Mentions(Load("mkdir a; mkfifo .pipe; ln -s ../.pipe a/1.pem"), "1.pem' is a named pipe"));
  CHECK(Mentions(Load("ln -s /dev/null a.pem"), "a.pem' is a device"));
  CHECK(Mentions(Load("mkdir -p a/1.pem"), "1.pem' is a folder"));
  const CapturedLog log;
  CHECK(Load("cp $K a.pem; mkfifo b.txt c") == "a/1 ");
  CHECK(Mentions(log.text(), "b.txt' is a named pipe"));
}

TEST_CASE("A file in the folder is read only up to the limit", "[signer]") {
  CHECK(Mentions(Load("truncate -s 1G a.pem"), "1 MiB"));
}

}  // namespace
}  // namespace rnsign::testing
