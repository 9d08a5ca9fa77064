// The file beside a version's key that holds its dates, as in
// {"created": "2030-01-30T12:00:00Z", "active_from": "2030-01-31T12:00:00Z"}.
#pragma once

#include "core/bytes.h"
#include "core/status.h"
#include "signer/key_info.h"

namespace rnsign {

absl::StatusOr<VersionDates> ParseDates(ByteView file);
std::string FormatDates(const VersionDates& dates);

// Their names, in that file and in the JSON that `rnsign keys` prints.
inline constexpr std::array<std::pair<const char*, std::optional<Date> VersionDates::*>, 3>
    kDateFields = {{{"created", &VersionDates::created},
                    {"active_from", &VersionDates::active_from},
                    {"retired", &VersionDates::retired}}};

}  // namespace rnsign
