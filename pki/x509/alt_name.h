// Alternative names: the GeneralName of RFC 5280, section 4.2.1.6.
#pragma once

#include <optional>
#include <string>

#include "core/status.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {

struct AltName {
  static constexpr uint8_t kOther = der::Group(0);
  static constexpr uint8_t kEmail = der::Field(1);
  static constexpr uint8_t kDns = der::Field(2);
  static constexpr uint8_t kDirectory = der::Group(4);
  static constexpr uint8_t kUri = der::Field(6);
  static constexpr uint8_t kIp = der::Field(7);
  static constexpr uint8_t kRegisteredId = der::Field(8);

  static AltName Upn(std::string_view text);
  // RFC 4108, section 5. `type` is the content of an object identifier.
  static AltName HardwareModule(std::string_view type, std::string_view serial);

  // Explains why it is no name of its kind at all.
  absl::Status Check() const;
  // Explains why common clients would reject or misread it. Needs: it passes `Check`.
  absl::Status CheckForClients() const;

  // The type of an otherName; empty for any other kind.
  std::string_view OtherType() const;
  // The text of an otherName of that type, if it is a UTF8String.
  std::optional<std::string_view> OtherText(std::string_view type) const;
  // As in "1.3.6.1.4.1.32473.1:007", if it is a hardware module's name.
  std::optional<std::string> HardwareText() const;

  // As in "DNS:example.com". Manifests hold this form.
  std::string Text() const;
  // For a message: in quotes, and with the text of a UPN or of a mailbox in UTF-8.
  std::string Quoted() const;
  // Equal for two spellings of one name.
  std::string Canonical() const;

  uint8_t tag;
  std::string value;
};

}  // namespace rnsign::x509
