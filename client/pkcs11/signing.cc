#include "client/pkcs11/signing.h"

#include <cstring>

namespace rnsign::pkcs11 {
namespace {

// What comes before the digest in a DigestInfo (RFC 8017, section 9.2).
constexpr std::string_view DigestInfoPrefix(Hash hash) {
  using namespace std::string_view_literals;
  if (hash == Hash::kSha256)
    return "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20"sv;
  if (hash == Hash::kSha384)
    return "\x30\x41\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x02\x05\x00\x04\x30"sv;
  return "\x30\x51\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x03\x05\x00\x04\x40"sv;
}

}  // namespace

Verdict Signing::Start(const CK_MECHANISM& mechanism, const Object& key) {
  key_ = &key.record();
  const Mechanism* known = FindMechanism(mechanism.mechanism);
  if (known == nullptr)
    return Refuse(CKR_MECHANISM_INVALID, Reason::kMechanism, mechanism.mechanism);
  mechanism_ = *known;
  if (known->hash) hashing_.emplace(*known->hash);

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

  const HashNames* names = FindHash(given.hashAlg);
  if (names == nullptr || names->hash != mechanism_.hash.value_or(names->hash))
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssHash, given.hashAlg);
  if (given.mgf != names->mask)
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssMask, given.mgf);
  if (given.sLen != names->bytes)
    return Refuse(CKR_MECHANISM_PARAM_INVALID, Reason::kPssSalt, given.sLen);
  mechanism_.hash = names->hash;
  return {};
}

void Signing::Add(std::string_view data) {
  if (hashing_) return hashing_->Add(data);
  if (input_size_ <= input_.size() && data.size() <= input_.size() - input_size_)
    std::ranges::copy(data, input_.begin() + input_size_);
  input_size_ += data.size();
}

Verdict Signing::Finish(SignRequest& request) {
  if (hashing_) {
    hashing_->Finish(input_.data());
    input_size_ = hashing_->result_bytes();
  }
  const bool has_digest_info = !mechanism_.hash;
  for (const HashNames& names : kHashes) {
    const std::string_view prefix = has_digest_info ? DigestInfoPrefix(names.hash) : "";
    if (names.hash != mechanism_.hash.value_or(names.hash) ||
        input_size_ != prefix.size() + names.bytes ||
        !std::equal(prefix.begin(), prefix.end(), input_.begin()))
      continue;
    mechanism_.hash = names.hash;
    const auto is_it = [this](const AlgorithmInfo& info) { return mechanism_.Covers(info); };
    const Algorithm algorithm = std::ranges::find_if(kAlgorithms, is_it)->algorithm;
    request = {key_->key, static_cast<uint32_t>(algorithm), {&input_[prefix.size()], names.bytes}};
    return {};
  }
  if (!has_digest_info) return Refuse(CKR_DATA_LEN_RANGE, Reason::kDigestSize, input_size_);
  constexpr size_t kLeastPadding = 11;
  const bool is_too_long = input_size_ + kLeastPadding > result_bytes();
  return Refuse(is_too_long ? CKR_DATA_LEN_RANGE : CKR_DATA_INVALID, Reason::kDigestInfo,
                input_size_);
}

Verdict Signing::Refuse(CK_RV code, Reason reason, CK_ULONG detail) const {
  const auto clamped = static_cast<uint32_t>(std::min<CK_ULONG>(detail, UINT32_MAX));
  return {code, Refusal{reason, clamped, key_->key.name}};
}

}  // namespace rnsign::pkcs11
