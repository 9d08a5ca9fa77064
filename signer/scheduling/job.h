// The padded inputs of one call, on their way through the scheduler.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "core/engine.h"
#include "signer/batch.h"
#include "signer/clock.h"
#include "signer/signing_key.h"

namespace rnsign {

struct Job {
  Job(std::shared_ptr<SigningKey> signing_key, size_t count)
      : key(std::move(signing_key)),
        inputs(count * key->public_key().bytes()),
        signatures(inputs.size()),
        verdicts(count, Verdict::kFailed) {}

  size_t size() const { return verdicts.size(); }

  std::shared_ptr<SigningKey> key;
  bool urgent = false;
  std::string_view engine;  // The only engine that may sign it, or empty for any.
  Time deadline = kNever;
  uint64_t caller = 0;
  bool blind = false;    // The caller chose the inputs.
  size_t bad_items = 0;  // They have no rows, and `done` holds their errors.

  std::vector<uint8_t> inputs;
  std::vector<uint8_t> signatures;
  std::vector<Verdict> verdicts;

  // Called once, outside every lock. After an error an engine may still be writing the buffers.
  std::function<void(Job&, const absl::Status&)> done;

  // The scheduler's, under its lock.
  uint64_t ticket = 0;
  Time accepted;
  bool is_in_spare_place = false;
  bool started = false;
  size_t running_pieces = 0;
  size_t unsigned_rows = 0;  // Zero unless the job is live.
  std::vector<EngineCount> signed_by;
};

// A run of a job's rows.
struct Piece {
  std::shared_ptr<Job> job;
  size_t first = 0;
  size_t count = 0;

  Task AsTask(const KeyTables& tables) const {
    const size_t bytes = job->key->public_key().bytes();
    return {.key = &tables,
            .inputs = std::span(job->inputs).subspan(first * bytes, count * bytes),
            .signatures = std::span(job->signatures).subspan(first * bytes, count * bytes),
            .verdicts = std::span(job->verdicts).subspan(first, count)};
  }
};

}  // namespace rnsign
