#include "signer/execution.h"

#include <algorithm>

#include "core/log.h"
#include "signer/engines/blind_signing.h"

namespace rnsign {
namespace {

// One wrong signature casts doubt on its neighbours, so the whole piece is redone.
void Blank(const Task& task) {
  Wipe(task.signatures.data(), task.signatures.size());
  std::ranges::fill(task.verdicts, Verdict::kFailed);
}

}  // namespace

Outcome Execute(const Assignment& assignment, Partner* partner, const Clock& clock) {
  EngineInstance& instance = *assignment.instance;
  const std::vector<Piece>& pieces = assignment.pieces;
  Outcome outcome{.signed_pieces = std::vector<bool>(pieces.size())};
  std::vector<std::shared_ptr<const KeyTables>> pinned;
  std::vector<Task> tasks;
  std::vector<size_t> piece_of_task;
  std::vector<const PublicKey*> blind_keys;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::shared_ptr<SigningKey>& key = pieces[i].job->key;
    // A fault elsewhere may have dropped them since the assignment. The piece then goes back.
    if (!pinned.emplace_back(key->Tables(instance.index()))) continue;
    tasks.push_back(pieces[i].AsTask(*pinned.back()));
    piece_of_task.push_back(i);
    blind_keys.push_back(pieces[i].job->blind ? &key->public_key() : nullptr);
  }

  absl::Status status;
  {
    const GpuLock::Guard guard =
        instance.Lock(pieces.front().job->urgent ? GpuLock::Use::kUrgent : GpuLock::Use::kBulk);
    outcome.start = clock.Now();
    status = SignWithBlinding(instance.engine(), tasks, blind_keys, partner);
    outcome.end = clock.Now();
  }
  if (!status.ok()) {
    std::ranges::for_each(tasks, Blank);
    outcome.faults.push_back({&instance, pieces.front().job->key, status});
    return outcome;
  }
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Piece& piece = pieces[piece_of_task[t]];
    const size_t failed = piece.count - std::ranges::count(tasks[t].verdicts, Verdict::kPassed);
    outcome.signed_pieces[piece_of_task[t]] = failed == 0;
    instance.Count(failed == 0 ? piece.count : 0, failed);
    if (failed == 0) continue;
    Blank(tasks[t]);
    Log(Severity::kError, failed, " of ", piece.count, " signatures under ",
        piece.job->key->Label(), " failed their check on ", instance.Label(), " and were withheld");
    outcome.faults.push_back({&instance, piece.job->key});
  }
  return outcome;
}

}  // namespace rnsign
