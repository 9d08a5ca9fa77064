// One signature in the making: from a mechanism and data to an algorithm and a digest.
#pragma once

#include <boost/hash2/sha2.hpp>

#include <variant>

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

  size_t signature_bytes() const { return key_->modulus.size(); }
  // Whether `Add` has been called.
  bool has_data() const { return has_data_; }

  void Add(std::string_view data);
  // `request` points into this object.
  Verdict Finish(SignRequest& request);

 private:
  // What a caller that hashes for itself has given. The longest is a DigestInfo of SHA-512.
  struct Prehashed {
    void update(const char* data, size_t count);

    std::array<char, 19 + 64> bytes;
    size_t size;  // It goes on counting when `bytes` is full.
  };

  Verdict ReadPssParameters(const CK_MECHANISM& mechanism);
  Verdict Refuse(CK_RV code, Reason reason, CK_ULONG detail) const;

  const ObjectRecord* key_ = nullptr;
  Mechanism mechanism_{};  // Its hash is filled in once that is known.
  std::variant<Prehashed, boost::hash2::sha2_256, boost::hash2::sha2_384, boost::hash2::sha2_512>
      input_;
  bool has_data_ = false;
};

}  // namespace rnsign::pkcs11
