// A gate with its metrics and its audit log, before a signer with two threads and the key "k".
#pragma once

#include "core/test_keys.h"
#include "server/policy/gate.h"
#include "tests/support/fakes.h"

namespace rnsign::testing {

struct GateRig {
  GateRig() {
    REQUIRE_OK(signer->AddKey("k", 1, key));
    gate.Publish({});
  }

  size_t AuditedLines() const { return std::ranges::count(ReadFile(folder / "audit"), '\n'); }

  const PrivateKey& key = TestKey(KeySize::k1024);
  const TempFolder folder;
  const std::shared_ptr<server::Metrics> metrics = std::make_shared<server::Metrics>();
  const std::unique_ptr<server::AuditLog> audit = Must(server::AuditLog::Open(folder / "audit"));
  const std::shared_ptr<FakeEngine> engine = std::make_shared<FakeEngine>();
  const std::unique_ptr<Signer> signer =
      Must(Signer::Create({.threads = 2, .observer = metrics}, {.cpu_engines = {{"cpu", engine}}}));
  server::Gate gate{*signer, *metrics, audit.get()};
};

}  // namespace rnsign::testing
