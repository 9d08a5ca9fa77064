#include "pki/issue/decode.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "core/hash.h"
#include "pki/x509/der.h"

namespace rnsign::issue {
namespace {

// `openssl ecparam -genkey` writes these before the key.
bool IsCurve(const ArmoredObject& object) { return object.label == "EC PARAMETERS"; }

bool IsTable(std::string_view source) {
  return absl::EndsWithIgnoreCase(source, ".csv") || absl::EndsWithIgnoreCase(source, ".tsv");
}

std::vector<ArmoredObject> FindObjects(const Part& part, Search search) {
  if (!part.bytes.ok()) return {{.der = part.bytes.status()}};
  auto objects = Unarmor(AsBytes(*part.bytes), search);
  if (objects.ok()) return *std::move(objects);
  return {{.der = objects.status()}};
}

}  // namespace

// Every kind of private key starts with a version number, and no request or certificate does.
bool IsPrivateKey(const ArmoredObject& object) {
  if (absl::StrContains(object.label, "PRIVATE KEY")) return true;
  der::Fault fault;
  return object.der.ok() &&
         der::Reader(AsText(*object.der), fault).Enter(der::kSequence).At(der::kInteger);
}

std::vector<Entry> Decode(std::vector<Part> parts, Rules rules) {
  std::vector<Entry> entries;
  for (Part& part : parts) {
    if (part.decoded) {
      entries.push_back(*std::move(part.decoded));
      continue;
    }
    std::vector<ArmoredObject> objects = FindObjects(part, Search::kEverywhere);
    const size_t found = objects.size();
    // Under the first rules strays have no entries, which would move the others' indices.
    if (rules == Rules::kFirst) objects = FindObjects(part, Search::kBlocks);
    const auto is_of_key = [](const ArmoredObject& each) {
      return IsPrivateKey(each) || IsCurve(each);
    };
    // A key that stands alone was handed over in place of its request.
    const bool may_skip_keys = rules == Rules::kCurrent &&
                               !(part.starts_source && std::ranges::all_of(objects, is_of_key));
    for (const ArmoredObject& object : objects) {
      Entry& entry = entries.emplace_back(
          Entry{.source = part.source,
                .line = part.lines_before + object.line,
                .starts_source = part.starts_source && &object == objects.data(),
                .fraction_read = part.fraction_read});
      if (IsPrivateKey(object)) {
        entry.Reject("it is a private key, which should not be handed over",
                     may_skip_keys ? Outcome::kSkipped : Outcome::kRefused);
        if (may_skip_keys) entry.warnings.push_back(entry.reason);
      } else if (IsCurve(object) && may_skip_keys) {
        entry.Reject("it only names a curve", Outcome::kSkipped);
      } else if (!object.der.ok()) {
        entry.Reject(object.der.status().message());
      } else {
        entry.der = AsText(*object.der);
        entry.sha256 = Sha256Hex(entry.der);
      }
      if (&object == &objects.back() && objects.size() < found) {
        entry.warnings.emplace_back(
            "a new job would refuse what looks like a request near it, outside any PEM block");
      }
      if (entry.starts_source && IsTable(part.source)) {
        entry.warnings.emplace_back(
            "of a table, only the cells that hold PEM are read: its other columns, and rows with "
            "no such cell, are ignored. To use the columns, give it to --table");
      }
    }
  }
  return entries;
}

}  // namespace rnsign::issue
