#include "signer/execution.h"

#include <algorithm>
#include <map>

#include "core/log.h"
#include "signer/blind_signing.h"

namespace rnsign {
namespace {

using TablesByKey = std::map<SigningKey*, std::shared_ptr<const KeyTables>>;

absl::StatusOr<TablesByKey> AdmitKeys(const Assignment& assignment) {
  TablesByKey by_key;
  std::vector<SigningKey*> keys;
  for (const Piece& piece : assignment.pieces) {
    if (by_key.try_emplace(piece.job->key.get()).second) keys.push_back(piece.job->key.get());
  }
  RNSIGN_ASSIGN(auto tables, assignment.station->Admit(keys));
  for (size_t i = 0; i < keys.size(); ++i) by_key[keys[i]] = std::move(tables[i]);
  return by_key;
}

// One wrong signature casts doubt on its neighbours, so the whole piece is redone.
void Blank(const Task& task) {
  Wipe(task.signatures.data(), task.signatures.size());
  std::ranges::fill(task.verdicts, Verdict::kFailed);
}

}  // namespace

Outcome Execute(const Assignment& assignment, Partner* partner, const Clock& clock) {
  Station& station = *assignment.station;
  const std::vector<Piece>& pieces = assignment.pieces;
  Outcome outcome{.signed_pieces = std::vector<bool>(pieces.size())};
  const auto processor_failed = [&](const absl::Status& error) {
    outcome.faults.push_back({&station, pieces.front().job->key, error});
    return outcome;
  };

  const absl::StatusOr<TablesByKey> tables = AdmitKeys(assignment);
  if (!tables.ok()) return processor_failed(tables.status());
  std::vector<Task> tasks;
  std::vector<size_t> piece_of_task;
  std::vector<const PublicKey*> blind_keys;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::shared_ptr<SigningKey>& key = pieces[i].job->key;
    if (const auto& key_tables = tables->at(key.get())) {
      tasks.push_back(pieces[i].AsTask(*key_tables));
      piece_of_task.push_back(i);
      blind_keys.push_back(pieces[i].job->blind ? &key->public_key() : nullptr);
    } else {
      station.Count(0, 1);
      Log(Severity::kError, key->Label(), " failed its test on ", station.Label());
      outcome.faults.push_back({&station, key});
    }
  }

  outcome.start = clock.Now();
  const absl::Status status = SignWithBlinding(station.engine(), tasks, blind_keys, partner);
  outcome.end = clock.Now();
  if (!status.ok()) {
    std::ranges::for_each(tasks, Blank);
    return processor_failed(status);
  }
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Piece& piece = pieces[piece_of_task[t]];
    const size_t failed = piece.count - std::ranges::count(tasks[t].verdicts, Verdict::kPassed);
    outcome.signed_pieces[piece_of_task[t]] = failed == 0;
    station.Count(failed == 0 ? piece.count : 0, failed);
    if (failed == 0) continue;
    Blank(tasks[t]);
    Log(Severity::kError, failed, " of ", piece.count, " signatures under ",
        piece.job->key->Label(), " failed their check on ", station.Label(), " and were withheld");
    outcome.faults.push_back({&station, piece.job->key});
  }
  return outcome;
}

}  // namespace rnsign
