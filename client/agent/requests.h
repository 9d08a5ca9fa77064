// Reads what a module sends, and frames what it is sent. See client/pkcs11/protocol.h.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "client/pkcs11/protocol.h"
#include "core/status.h"

namespace rnsign::agent {

using Request = std::variant<pkcs11::ListRequest, pkcs11::SignRequest, pkcs11::Refusal>;

// Takes one request off the front of `input`, and points into that. Gives nothing while the rest of
// it is still to come, and an error as soon as `input` cannot be the start of one.
// Gives: a `SignRequest` names a version and one of the six algorithms, and has a digest to suit.
absl::StatusOr<std::optional<Request>> TakeRequest(std::string_view& input);

// As it is sent. Many connections may be sending the same listing.
using Reply = std::shared_ptr<const std::string>;

Reply ReplyWith(std::string_view answer);
Reply ReplyTo(const absl::Status& failure);

// What was asked of the key, and what to do instead.
std::string Explain(const pkcs11::Refusal& refusal);

}  // namespace rnsign::agent
