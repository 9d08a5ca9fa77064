#include "client/pkcs11/signing.h"

#include <cstring>

namespace rnsign::pkcs11 {
namespace {

using namespace std::string_view_literals;

struct HashNames {
  Hash hash;
  size_t bytes;
  CK_MECHANISM_TYPE mechanism;
  CK_RSA_PKCS_MGF_TYPE mask;
  std::string_view digest_info;  // What comes before the digest (RFC 8017, section 9.2).
};

constexpr std::array<HashNames, 3> kHashes = {{
    {Hash::kSha256, 32, CKM_SHA256, CKG_MGF1_SHA256,
     "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20"sv},
    {Hash::kSha384, 48, CKM_SHA384, CKG_MGF1_SHA384,
     "\x30\x41\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x02\x05\x00\x04\x30"sv},
    {Hash::kSha512, 64, CKM_SHA512, CKG_MGF1_SHA512,
     "\x30\x51\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x03\x05\x00\x04\x40"sv},
}};

}  // namespace

void Signing::Prehashed::update(const char* data, size_t count) {
  if (size <= bytes.size() && count <= bytes.size() - size)
    std::copy_n(data, count, bytes.begin() + size);
  size += count;
}

Verdict Signing::Start(const CK_MECHANISM& mechanism, const Object& key) {
  key_ = &key.record();
  const Mechanism* known = FindMechanism(mechanism.mechanism);
  if (known == nullptr)
    return Refuse(CKR_MECHANISM_INVALID, Reason::kMechanism, mechanism.mechanism);
  mechanism_ = *known;
  if (known->hash == Hash::kSha256) input_ = boost::hash2::sha2_256();
  if (known->hash == Hash::kSha384) input_ = boost::hash2::sha2_384();
  if (known->hash == Hash::kSha512) input_ = boost::hash2::sha2_512();

  if (known->padding == Padding::kPss) {
    if (Verdict verdict = ReadPssParameters(mechanism); verdict.code != CKR_OK) return verdict;
  } else if (mechanism.ulParameterLen != 0) {
    return {CKR_MECHANISM_PARAM_INVALID};
  }
  if (Allows(key_->algorithms, mechanism_)) return {};
  return Refuse(CKR_MECHANISM_INVALID, Reason::kNotAllowed, mechanism.mechanism);
}

Verdict Signing::ReadPssParameters(const CK_MECHANISM& mechanism) {
  CK_RSA_PKCS_PSS_PARAMS given;
  if (mechanism.pParameter == nullptr || mechanism.ulParameterLen != sizeof given)
    return {CKR_MECHANISM_PARAM_INVALID};
  std::memcpy(&given, mechanism.pParameter, sizeof given);  // It may not be aligned.

  const auto* names = std::ranges::find(kHashes, given.hashAlg, &HashNames::mechanism);
  if (names == kHashes.end() || names->hash != mechanism_.hash.value_or(names->hash))
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssHash, given.hashAlg);
  if (given.mgf != names->mask)
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssMask, given.mgf);
  if (given.sLen != names->bytes)
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssSalt, given.sLen);
  mechanism_.hash = names->hash;
  return {};
}

void Signing::Add(std::string_view data) {
  has_data_ = true;
  std::visit([&](auto& input) { input.update(data.data(), data.size()); }, input_);
}

Verdict Signing::Finish(SignRequest& request) {
  const bool has_digest_info = !mechanism_.hash;
  std::visit(
      [this]<class Input>(Input input) {
        if constexpr (!std::is_same_v<Input, Prehashed>) {
          const auto digest = input.result();
          input_.emplace<Prehashed>().update(reinterpret_cast<const char*>(digest.data()),
                                             digest.size());
        }
      },
      input_);
  const auto& [bytes, size] = *std::get_if<Prehashed>(&input_);

  for (const HashNames& names : kHashes) {
    const std::string_view prefix = has_digest_info ? names.digest_info : "";
    if (names.hash != mechanism_.hash.value_or(names.hash) || size != prefix.size() + names.bytes ||
        !std::equal(prefix.begin(), prefix.end(), bytes.begin()))
      continue;
    mechanism_.hash = names.hash;
    const auto is_it = [this](const AlgorithmInfo& info) { return mechanism_.Covers(info); };
    const Algorithm algorithm = std::ranges::find_if(kAlgorithms, is_it)->algorithm;
    request = {key_->key, static_cast<uint32_t>(algorithm), {&bytes[prefix.size()], names.bytes}};
    return {};
  }
  if (!has_digest_info) return Refuse(CKR_DATA_LEN_RANGE, Reason::kDigestSize, size);
  constexpr size_t kLeastPadding = 11;
  const bool is_too_long = size + kLeastPadding > signature_bytes();
  return Refuse(is_too_long ? CKR_DATA_LEN_RANGE : CKR_DATA_INVALID, Reason::kDigestInfo, size);
}

Verdict Signing::Refuse(CK_RV code, Reason reason, CK_ULONG detail) const {
  const auto clamped = static_cast<uint32_t>(std::min<CK_ULONG>(detail, UINT32_MAX));
  return {code, Refusal{reason, clamped, key_->key.name}};
}

}  // namespace rnsign::pkcs11
