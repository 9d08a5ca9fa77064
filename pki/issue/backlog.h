// Picks out of a job's inputs what earlier runs left to do.
#pragma once

#include <memory>

#include "pki/issue/history.h"
#include "pki/issue/inputs.h"

namespace rnsign::issue {

class Backlog {
 public:
  // All that follows the entries of the manifest, which must be those that the inputs start with.
  static std::unique_ptr<Backlog> AfterTheManifest(const History& history);
  // Each request that has no certificate, once. Reads the inputs through first, and fails if a
  // source has lost a request that was issued from it, or if a new row would take an issued one's
  // file.
  static absl::StatusOr<std::unique_ptr<Backlog>> WithoutCertificates(const History& history,
                                                                      Inputs& inputs);
  virtual ~Backlog() = default;

  // Whether it holds the very entries that a stopped run went on to, under the same indices.
  virtual bool repeats_order() const = 0;
  // Whether `Holds` is true of all entries from here on, and so need not be asked.
  virtual bool holds_the_rest() const = 0;
  // Needs: the entries come in order, each with its position.
  virtual bool Holds(const Entry& entry) = 0;
  // Gives its index to one that it holds. Needs: they come in order, and have been validated.
  virtual void Number(Entry& entry) = 0;
  // Fails if the manifest and the inputs turned out to disagree.
  virtual absl::Status CheckEnd() const = 0;

  // The entries of earlier runs that still count.
  virtual Tally settled() const = 0;
  // How many of the job's certificates are for a request that has an earlier one.
  virtual size_t repeats() const = 0;
};

}  // namespace rnsign::issue
