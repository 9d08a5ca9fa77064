#include "signer/folder/dates.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"

namespace rnsign {
namespace {

absl::StatusOr<Date> ParseDate(const nlohmann::json& value) {
  absl::Time time;
  if (!value.is_string() ||
      !absl::ParseTime(absl::RFC3339_full, value.get<std::string>(), &time, nullptr))
    return Invalid("write a time with its zone, such as \"2030-01-31T12:00:00Z\"");
  if (const auto year = absl::ToCivilYear(time, absl::UTCTimeZone()).year();
      year < 1970 || year > 2200)
    return Invalid("the year must be from 1970 to 2200");
  return FromUnixTime(absl::ToUnixSeconds(time));
}

}  // namespace

absl::StatusOr<VersionDates> ParseDates(ByteView file) {
  RNSIGN_ASSIGN(const auto object, ParseJson<nlohmann::json>(AsText(DecodeText(file))));
  if (!object.is_object()) return Invalid("it is not a JSON object");
  VersionDates dates;
  for (const auto& member : object.items()) {
    const auto is_named = [&](const auto& field) { return member.key() == field.first; };
    const auto* field = std::ranges::find_if(kDateFields, is_named);
    // Passing over a misspelt active_from would make the version active at once.
    if (field == kDateFields.end())
      return Invalid(Quote(member.key()), " is not created, active_from or retired");
    const absl::StatusOr<Date> date = ParseDate(member.value());
    RNSIGN_TRY(Annotate(date.status(), field->first));
    dates.*field->second = *date;
  }
  return dates;
}

std::string FormatDates(const VersionDates& dates) {
  auto object = nlohmann::ordered_json::object();
  for (const auto& [name, field] : kDateFields) {
    if (const std::optional<Date>& date = dates.*field) object[name] = TimeText(*date);
  }
  return object.dump(2) + "\n";
}

}  // namespace rnsign
