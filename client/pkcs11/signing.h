// One signature in the making: from a mechanism and data to an algorithm and a digest.
#pragma once

#include "client/pkcs11/hashing.h"
#include "client/pkcs11/object.h"

namespace rnsign::pkcs11 {

// A call's code and, if rnsign never does what was asked, what the agent should log of it.
struct Verdict {
  CK_RV code = CKR_OK;
  std::optional<Refusal> refusal;
};

// It holds no resource, so it can be copied out of its session and used without the lock.
class Signing {
 public:
  // Needs: `key` is a private key.
  Verdict Start(const CK_MECHANISM& mechanism, const Object& key);

  size_t result_bytes() const { return key_->modulus.size(); }

  void Add(std::string_view data);
  // `request` points into this object.
  Verdict Finish(SignRequest& request);

 private:
  Verdict ReadPssParameters(const CK_MECHANISM& mechanism);
  Verdict Refuse(CK_RV code, Reason reason, CK_ULONG detail) const;

  const ObjectRecord* key_ = nullptr;
  Mechanism mechanism_{};           // Its hash is filled in once that is known.
  std::optional<Hashing> hashing_;  // Unless the caller has hashed the message.
  // A digest, or a DigestInfo, of which SHA-512's is the longest.
  std::array<char, 19 + 64> input_{};
  size_t input_size_ = 0;  // It goes on counting when `input_` is full.
};

}  // namespace rnsign::pkcs11
