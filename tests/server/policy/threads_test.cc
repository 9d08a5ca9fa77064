// Quotas, the audit log, the gate and the metrics, each used from several threads at once.
#include "tests/support/threads.h"

#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "tests/support/gate_rig.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Threads that share a quota get all of it and no more", "[server]") {
  server::Quota quota(1000);
  std::atomic<size_t> kept = 0;
  const auto take = [&] {
    size_t own = 0;
    for (int i = 0; i < 1000; ++i) own += size_t{quota.Take(1, Time()) == Seconds::zero()};
    kept += own;
  };
  const auto take_and_return = [&] {
    for (int i = 0; i < 1000; ++i) {
      if (quota.Take(1, Time()) == Seconds::zero()) quota.Refund(1);
    }
  };
  RunTogether({take_and_return, take_and_return});
  RunTogether({take, take, take});
  CHECK(kept == 1000);
}

TEST_CASE("The audit log keeps whole lines from many threads, through recovery and rotation",
          "[server]") {
  const TempFolder folder;
  const std::filesystem::path logs = folder / "logs";
  create_directory(logs);
  const auto audit = Must(server::AuditLog::Open(logs / "audit"));
  const server::AuditRecord record{.caller = "a caller", .method = "Sign", .signed_count = 1};
  const auto write_line = [&] {
    const auto recorded = std::make_shared<std::promise<bool>>();
    auto answer = recorded->get_future();
    audit->Write(record, [recorded](bool ok) { recorded->set_value(ok); });
    return answer.get();
  };
  remove_all(logs);
  REQUIRE_FALSE(write_line());
  create_directory(logs);
  REQUIRE(Eventually([&] { return audit->works(); }));

  constexpr size_t kLinesEach = 50;
  const auto write = [&] {
    for (size_t i = 0; i < kLinesEach; ++i) write_line();
  };
  const auto rotate = [&] {
    std::error_code not_there_yet;
    for (int i = 0; i < 50; ++i) rename(logs / "audit", logs / std::to_string(i), not_there_yet);
  };
  RunTogether({write, write, write, rotate});

  size_t records = 0, missed = 0;
  for (const auto& file : std::filesystem::directory_iterator(logs)) {
    for (const std::string_view line : absl::StrSplit(ReadFile(file), '\n', absl::SkipEmpty())) {
      const auto fields = nlohmann::json::parse(line);
      records += fields.count("caller");
      missed += fields.value("gap", size_t{0});
    }
  }
  CHECK(records == 3 * kLinesEach);
  CHECK(missed == 1);
}

TEST_CASE("The audit log's own thread writes a line, and only then lets the reply go", "[server]") {
  const TempFolder folder;
  std::promise<std::pair<std::thread::id, std::string>> seen;
  auto answer = seen.get_future();
  const auto audit = Must(server::AuditLog::Open(folder / "audit"));
  audit->Write({.caller = "a caller", .method = "Sign", .signed_count = 1}, [&](bool /*ok*/) {
    seen.set_value({std::this_thread::get_id(), ReadFile(folder / "audit")});
  });
  const auto [thread, written] = answer.get();
  CHECK(thread != std::this_thread::get_id());
  CHECK(nlohmann::json::parse(written).at("caller") == "a caller");
}

TEST_CASE("An audit log that is behind holds back only those who put it there", "[server]") {
  const TempFolder folder;
  std::promise<void> release;
  const auto audit = Must(server::AuditLog::Open(folder / "audit"));
  const auto write = [&, released = release.get_future().share()](const char* caller,
                                                                  size_t count) {
    audit->Write({.caller = caller, .method = "Sign", .count = count, .signed_count = 1},
                 [released](bool /*ok*/) { released.wait(); });
  };
  write("polite", 1);
  write("rude", server::AuditLog::kMaxWaitingItems / 4);
  CHECK((!audit->HasRoom("rude", 1) && audit->HasRoom("polite", 4096)));
  write("third", server::AuditLog::kMaxWaitingItems);
  CHECK((!audit->HasRoom("polite", 4096) && audit->HasRoom("polite", 32)));
  release.set_value();
  CHECK(Eventually([&] { return audit->HasRoom("third", 4096); }));
}

// Of all series of a counter.
double CounterTotal(const std::vector<prometheus::MetricFamily>& families, std::string_view name) {
  double total = 0;
  for (const prometheus::MetricFamily& family : families) {
    if (family.name != name) continue;
    for (const prometheus::ClientMetric& series : family.metric) total += series.counter.value;
  }
  return total;
}

TEST_CASE_METHOD(GateRig,
                 "Each call is judged, recorded and counted once, amid reloads and scrapes",
                 "[server]") {
  const server::Identity name{server::Identity::Kind::kDns, "caller"};
  const server::Peer peer{"here", {name}};
  const std::vector<server::Grant> grants = {{"caller", {name}, {"k", "missing"}, 1'000'000}};
  gate.Publish(grants);

  constexpr size_t kRounds = 5;
  std::atomic<size_t> right = 0;
  const auto call = [&] {
    size_t own = 0;
    for (size_t round = 0; round < kRounds; ++round) {
      for (const auto& [key_name, expected] : {std::pair("k", absl::StatusCode::kOk),
                                               {"missing", absl::StatusCode::kNotFound},
                                               {"other", absl::StatusCode::kPermissionDenied}}) {
        const auto answer = std::make_shared<std::promise<absl::StatusCode>>();
        auto code = answer->get_future();
        gate.Submit(peer, {.method = "Sign", .options = {key_name}, .items = {AsBytes("m")}},
                    kNever,
                    [answer](const auto& batch) { answer->set_value(batch.status().code()); });
        own += size_t{code.get() == expected};
      }
    }
    right += own;
  };
  const auto reload = [&] {
    for (int i = 0; i < 200; ++i) {
      gate.Publish(grants);
      metrics->NoteReload(true);
    }
  };
  const auto look_up = [&] {
    for (int i = 0; i < 200; ++i) gate.KeysFor(peer).List();
  };
  const auto scrape = [&] {
    for (int i = 0; i < 20; ++i) metrics->Collect(*signer, {});
  };
  RunTogether({call, call, call, reload, look_up, scrape});

  constexpr size_t kCalls = kRounds * 3 * 3;
  CHECK(right == kCalls);
  CHECK(AuditedLines() == kCalls);
  const auto families = metrics->Collect(*signer, {});
  CHECK(CounterTotal(families, "rnsign_calls_total") == kCalls);
  CHECK(CounterTotal(families, "rnsign_signatures_total") == kCalls);
}

}  // namespace
}  // namespace rnsign::testing
