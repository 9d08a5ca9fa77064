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

SecretString Ascii(std::string_view text) {
  return SecretString(AsText(AsciiOf({text.begin(), text.end()})));
}

// The parser keeps a plain copy of the string that it is reading, for its error messages.
// Numbers therefore never pass through it: each long string is set aside here, and the parser
// reads its index instead. So is each member's value, since a `kid` needs the bytes outside ASCII
// that are skipped everywhere else.
class StringStore {
 public:
  SecretString SetAside(std::string_view text) {
    SecretString rest;
    for (size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"')) {
      size_t close = open + 1;
      while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
      if (close >= text.size()) return rest;  // Unterminated, so the parser will fail.
      const SecretString before = Ascii(text.substr(0, open));
      const std::string_view content = text.substr(open + 1, close - open - 1);
      const SecretString ascii = Ascii(content);
      rest.append(before).push_back('"');
      if (ascii.size() < kLong && !absl::StripTrailingAsciiWhitespace(before).ends_with(':')) {
        rest.append(ascii);
      } else {
        // The index is long itself, so no string that stays can pass for one.
        rest.append(absl::StrCat(absl::Dec(strings_.size(), absl::kZeroPad16)));
        strings_.push_back(content);
      }
      rest.push_back('"');
      text.remove_prefix(close + 1);
    }
    return rest.append(Ascii(text));
  }

  // Gives the string as the file has it, with its escapes. Needs: `value` is a string.
  std::string_view Restore(const Json& value) const {
    const std::string_view text = value.get_ref<const SecretString&>();
    size_t index = 0;
    const bool set_aside = text.size() >= kLong && absl::SimpleAtoi(text, &index);
    return set_aside && index < strings_.size() ? strings_[index] : text;
  }

 private:
  static constexpr size_t kLong = 16;

  std::vector<std::string_view> strings_;
};

absl::StatusOr<BigInt> Number(const Json& object, const char* name, const StringStore& strings) {
  const auto member = object.find(name);
  if (member == object.end()) return Invalid("the JWK has no \"", name, "\"");
  if (member->is_string()) {
    SecretString digits = Ascii(strings.Restore(*member));
    std::erase(digits, '\\');  // Some writers use the standard alphabet, and escape its '/'.
    if (const auto bytes = DecodeBase64(digits)) return FromBigEndian(*bytes);
  }
  return Invalid("\"", name, "\" in the JWK is not base64url");
}

// For public strings only. Gives "" for one that JSON does not allow.
std::string Unescape(std::string_view text) {
  const auto parsed = ParseJson<Json>(absl::StrCat("\"", text, "\""));
  return parsed.ok() && parsed->is_string() ? std::string(parsed->get_ref<const SecretString&>())
                                            : "";
}

// A word of the standard, such as "RSA" or "sig". Gives "" for what is no string.
std::string Keyword(const Json& value, const StringStore& strings) {
  return value.is_string() ? Unescape(Ascii(strings.Restore(value))) : "";
}

JwkLabels ReadLabels(const Json& jwk, const StringStore& strings) {
  const auto member = [&](const char* name) { return jwk.value(name, Json()); };
  JwkLabels labels{.alg = Keyword(member("alg"), strings), .use = Keyword(member("use"), strings)};
  if (const Json kid = member("kid"); kid.is_string()) labels.kid = Unescape(strings.Restore(kid));
  if (const Json operations = member("key_ops"); !operations.is_null()) {
    labels.key_ops.emplace();
    for (const Json& each : operations) labels.key_ops->push_back(Keyword(each, strings));
  }
  return labels;
}

absl::StatusOr<KeyMaterial> ReadRsaKey(const Json& jwk, const StringStore& strings) {
  RNSIGN_ASSIGN(const BigInt modulus, Number(jwk, "n", strings));
  RNSIGN_ASSIGN(const BigInt exponent, Number(jwk, "e", strings));
  RNSIGN_ASSIGN(PublicKey public_key,
                PublicKey::FromNumbers(modulus, exponent, ReadLabels(jwk, strings)));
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
  const SecretString ascii = Ascii(text);
  if (!absl::StrContains(ascii, "\"kty\"")) return keys;

  if (IsTooDeep(ascii)) return Invalid("the JWK nests more than ", kMaxJsonDepth, " levels deep");
  StringStore strings;
  const SecretString outline = strings.SetAside(text);
  const Json root =
      Json::parse(absl::StripAsciiWhitespace(outline), nullptr, /*allow_exceptions=*/false,
                  /*ignore_comments=*/true);
  if (root.is_discarded()) return Invalid("the JWK is truncated or is not valid JSON");
  std::vector<const Json*> found;
  FindKeys(root, 0, found);
  for (const Json* jwk : found) {
    if (Keyword(jwk->at("kty"), strings) != "RSA") continue;
    RNSIGN_ASSIGN(KeyMaterial key, ReadRsaKey(*jwk, strings));
    keys.push_back(std::move(key));
  }
  if (keys.empty()) return Invalid("the JWK's \"kty\" is not \"RSA\", and an RSA key is needed");
  return keys;
}

}  // namespace rnsign
