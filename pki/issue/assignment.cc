#include "pki/issue/assignment.h"

#include <absl/strings/match.h>

#include <algorithm>

namespace rnsign::issue {

void Assignment::ApplyTo(x509::Claims& claims, const Findings& findings) const {
  if (subject) claims.subject = *subject;
  if (!names) return;
  std::vector<std::string> lost;
  for (const x509::AltName& name : std::exchange(claims.names, *names)) {
    if (std::ranges::count(claims.names, name.Canonical(), &x509::AltName::Canonical) == 0)
      lost.push_back(name.Quoted());
  }
  if (!lost.empty()) findings.Warn("the templates take the place of the name ", JoinSome(lost));
}

absl::Status Assignment::BlameColumns(const absl::Status& fault) const {
  if (fault.ok()) return fault;
  const Origin* best = nullptr;
  for (const Origin& origin : origins) {
    if (absl::StrContains(fault.message(), origin.value + "'") &&
        (best == nullptr || origin.value.size() > best->value.size()))
      best = &origin;
  }
  if (best != nullptr) return Annotate(fault, best->columns);
  const bool has_own_names = !subject && !key_column.empty();
  return has_own_names ? Annotate(fault, key_column) : fault;
}

}  // namespace rnsign::issue
