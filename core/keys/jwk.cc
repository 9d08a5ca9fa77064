#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/keys/key_material.h"
#include "core/text.h"

namespace rnsign {
namespace {

// A JSON tree, and a lexer, whose strings are wiped.
using SecretString = std::basic_string<char, std::char_traits<char>, SecretAllocator<char>>;
using Json = nlohmann::basic_json<std::map, std::vector, SecretString, bool, int64_t, uint64_t,
                                  double, SecretAllocator>;

// The parser keeps a plain copy of the string that it is reading, for its error messages.
// Numbers therefore never pass through it: each long string is set aside here, and the parser
// reads its index instead.
class LongStrings {
 public:
  SecretString SetAside(std::string_view text) {
    constexpr size_t kLong = 16;
    SecretString rest;
    for (size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"')) {
      size_t close = open + 1;
      while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
      if (close >= text.size()) return rest;  // Unterminated, so the parser will fail.
      const std::string_view content = text.substr(open + 1, close - open - 1);
      rest.append(text.substr(0, open + 1));
      if (content.size() < kLong) {
        rest.append(content);
      } else {
        rest.append(absl::StrCat("#", strings_.size()));
        strings_.push_back(content);
      }
      rest.push_back('"');
      text.remove_prefix(close + 1);
    }
    return rest.append(text);
  }

  std::string_view Restore(std::string_view value) const {
    size_t index = 0;
    const bool set_aside = value.starts_with('#') && absl::SimpleAtoi(value.substr(1), &index);
    return set_aside && index < strings_.size() ? strings_[index] : value;
  }

 private:
  std::vector<std::string_view> strings_;
};

absl::StatusOr<BigInt> Number(const Json& object, const char* name, const LongStrings& strings) {
  const auto member = object.find(name);
  if (member == object.end()) return Invalid("the JWK has no \"", name, "\"");
  if (member->is_string()) {
    SecretString digits(strings.Restore(member->get_ref<const SecretString&>()));
    std::erase(digits, '\\');  // Some writers use the standard alphabet, and escape its '/'.
    if (const auto bytes = DecodeBase64(digits)) return FromBigEndian(*bytes);
  }
  return Invalid("\"", name, "\" in the JWK is not base64url");
}

absl::StatusOr<KeyMaterial> ReadRsaKey(const Json& jwk, const LongStrings& strings) {
  RNSIGN_ASSIGN(const BigInt modulus, Number(jwk, "n", strings));
  RNSIGN_ASSIGN(const BigInt exponent, Number(jwk, "e", strings));
  RNSIGN_ASSIGN(PublicKey public_key, PublicKey::FromNumbers(modulus, exponent));
  KeyMaterial key{.public_key = std::move(public_key)};
  if (!jwk.contains("d")) return key;

  PrivateNumbers& numbers = key.private_numbers.emplace();
  RNSIGN_ASSIGN(numbers.d, Number(jwk, "d", strings));
  // The primes of a key with more than two are recovered from d, like those of a key with none.
  if (jwk.contains("oth") || !jwk.contains("p") || !jwk.contains("q")) return key;
  const auto append = [&](std::initializer_list<const char*> names,
                          std::vector<BigInt>& list) -> absl::Status {
    for (const char* name : names) {
      if (!jwk.contains(name)) break;
      RNSIGN_ASSIGN(list.emplace_back(), Number(jwk, name, strings));
    }
    return absl::OkStatus();
  };
  RNSIGN_TRY(append({"p", "q"}, numbers.primes));
  RNSIGN_TRY(append({"dp", "dq"}, numbers.exponents));
  RNSIGN_TRY(append({"qi"}, numbers.coefficients));
  return key;
}

// Looks through sets, arrays and wrappers such as {"key": ...}.
void FindKeys(const Json& node, int depth, std::vector<const Json*>& found) {
  if (node.contains("kty")) {
    found.push_back(&node);
  } else if (node.is_structured() && depth < kMaxJsonDepth) {
    for (const Json& child : node) FindKeys(child, depth + 1, found);
  }
}

}  // namespace

absl::StatusOr<std::vector<KeyMaterial>> DecodeJwk(std::string_view text) {
  std::vector<KeyMaterial> keys;
  text = absl::StripAsciiWhitespace(text);
  if (!absl::StrContains(text, "\"kty\"")) return keys;

  if (IsTooDeep(text)) return Invalid("the JWK nests more than ", kMaxJsonDepth, " levels deep");
  LongStrings strings;
  const SecretString outline = strings.SetAside(text);
  const Json root = Json::parse(std::string_view(outline), nullptr, /*allow_exceptions=*/false,
                                /*ignore_comments=*/true);
  if (root.is_discarded()) return Invalid("the JWK is truncated or is not valid JSON");
  std::vector<const Json*> found;
  FindKeys(root, 0, found);
  for (const Json* jwk : found) {
    if (jwk->at("kty") != "RSA") continue;
    RNSIGN_ASSIGN(KeyMaterial key, ReadRsaKey(*jwk, strings));
    keys.push_back(std::move(key));
  }
  if (keys.empty()) return Invalid("the JWK's \"kty\" is not \"RSA\", and an RSA key is needed");
  return keys;
}

}  // namespace rnsign
