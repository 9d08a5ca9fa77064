// Adds imported certificates to the record, in transactions short enough to let others in between.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>

#include "pki/record/search.h"
#include "pki/record/summary.h"
#include "pki/x509/revocation.h"

namespace rnsign::import {

struct ImportCounts {
  size_t added = 0;      // New to the record.
  size_t completed = 0;  // Known until now only from an index.
  size_t known = 0;
  size_t revoked = 0;  // Whose revocation is new, or has changed.
  size_t roots = 0;    // The record has a root only as an issuer, since nothing can revoke it.
  size_t failed = 0;
  bool has_new_record = false;
};

struct Observer {
  // Called for each certificate or line, with its fault if it has one.
  std::function<void(const absl::Status&, double fraction_read)> step = [](auto&&, double) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

class Intake {
 public:
  struct Item {
    record::Summary certificate;
    std::optional<x509::Revocation> revocation;
    std::string place;
    double fraction_read = 0;
    bool counts_if_known = true;
    std::string renews;  // A serial.
    std::optional<record::Id> job;
    size_t job_index = 0;
  };

  Intake(record::Database& database, const Observer& observer)
      : database_(database), observer_(observer) {}

  const ImportCounts& counts() const { return counts_; }

  // An item's own fault goes to the observer. An error here is the record's.
  absl::Status Add(Item item);
  absl::Status Flush();
  // Needs: a writing transaction.
  absl::Status Revoke(const record::Standing& standing, const x509::Revocation& wanted);
  void Refuse(std::string_view place, const absl::Status& fault, double fraction_read = 0);

 private:
  absl::Status Store(const Item& item);

  record::Database& database_;
  const Observer& observer_;
  std::vector<Item> waiting_;
  size_t waiting_bytes_ = 0;
  absl::flat_hash_set<std::string> seen_cas_;  // A chain can follow each of a million leaves.
  ImportCounts counts_;
};

}  // namespace rnsign::import
