#include "pki/issue/lifetime.h"

#include "core/date.h"

namespace rnsign::issue {

Lifetime Lifetime::Over(const Lifetime& other) const {
  Lifetime result = has_end() ? *this : other;
  result.not_before = not_before ? not_before : other.not_before;
  return result;
}

absl::StatusOr<x509::Period> Lifetime::PeriodAt(absl::Time now, absl::Time earliest) const {
  if (!has_end()) return Over(kOneYear).PeriodAt(now, earliest);
  // For verifiers whose clocks run behind.
  constexpr absl::Duration kBackdate = absl::Minutes(5);
  const absl::Time start = not_before.value_or(std::max(x509::ToSecond(now - kBackdate), earliest));
  const absl::Time end = not_after.value_or(
      std::min(start + absl::Hours(24 * days + hours) - absl::Seconds(1), x509::kNoEnd));
  if (end < now) return Invalid("the validity would end at ", TimeText(end), ", which is past");
  if (end <= start) {
    return Invalid("the validity would end at ", TimeText(end), ", and start only at ",
                   TimeText(start));
  }
  return x509::Period{start, end};
}

}  // namespace rnsign::issue
