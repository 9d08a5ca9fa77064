#include "pki/x509/signature.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <bit>

#include "core/hash.h"
#include "core/openssl.h"
#include "core/padding.h"
#include "pki/x509/der.h"
#include "pki/x509/oids.h"

namespace rnsign::x509 {
namespace {

// These bound the time that a request can take to check.
constexpr size_t kMaxRsaBits = 16384;
constexpr size_t kMaxExponentBytes = 8;

struct HashIds {
  Hash hash;
  std::string_view alone, with_rsa, with_ecdsa;
};

// In the order of `Hash`.
constexpr std::array<HashIds, 5> kHashIds = {{
    {Hash::kSha1, oid::kSha1, oid::kOf<1, 2, 840, 113549, 1, 1, 5>,
     oid::kOf<1, 2, 840, 10045, 4, 1>},
    {Hash::kSha224, oid::kOf<2, 16, 840, 1, 101, 3, 4, 2, 4>, oid::kOf<1, 2, 840, 113549, 1, 1, 14>,
     oid::kOf<1, 2, 840, 10045, 4, 3, 1>},
    {Hash::kSha256, oid::kOf<2, 16, 840, 1, 101, 3, 4, 2, 1>, oid::kOf<1, 2, 840, 113549, 1, 1, 11>,
     oid::kOf<1, 2, 840, 10045, 4, 3, 2>},
    {Hash::kSha384, oid::kOf<2, 16, 840, 1, 101, 3, 4, 2, 2>, oid::kOf<1, 2, 840, 113549, 1, 1, 12>,
     oid::kOf<1, 2, 840, 10045, 4, 3, 3>},
    {Hash::kSha512, oid::kOf<2, 16, 840, 1, 101, 3, 4, 2, 3>, oid::kOf<1, 2, 840, 113549, 1, 1, 13>,
     oid::kOf<1, 2, 840, 10045, 4, 3, 4>},
}};

struct Scheme {
  KeyKind kind;  // kRsa is PKCS#1 v1.5.
  Hash hash;
  Hash mask_hash = Hash::kSha1;
  int salt_bytes = 20;
};

using Number = Owned<BIGNUM, BN_free>;

Number ToNumber(std::string_view bytes) {
  return Number(BN_bin2bn(AsBytes(bytes).data(), static_cast<int>(bytes.size()), nullptr));
}

Hash TakeHashId(der::Reader reader) {
  const auto* ids =
      std::ranges::find(kHashIds, reader.Enter(der::kSequence).TakeOid(), &HashIds::alone);
  reader.Require(ids != kHashIds.end(), "a hash is not SHA-1 or SHA-2");
  return ids != kHashIds.end() ? ids->hash : Hash::kSha1;
}

// RFC 4055, section 3.1.
Scheme TakePssParameters(der::Reader fields) {
  Scheme scheme{KeyKind::kRsaPss, Hash::kSha1};
  if (fields.At(der::Group(0))) scheme.hash = TakeHashId(fields.Enter(der::Group(0)));
  if (fields.At(der::Group(1))) {
    der::Reader mask = fields.Enter(der::Group(1)).Enter(der::kSequence);
    mask.Require(mask.TakeOid() == oid::kMgf1, "the mask function is not MGF1");
    scheme.mask_hash = TakeHashId(mask);
  }
  if (fields.At(der::Group(2))) {
    const std::string_view salt = fields.Enter(der::Group(2)).TakeNatural();
    fields.Require(salt.size() <= 2, "the salt is too long");
    scheme.salt_bytes = 0;
    for (const uint8_t digit : salt.substr(0, 2))
      scheme.salt_bytes = scheme.salt_bytes << 8 | digit;
  }
  if (fields.At(der::Group(3)))
    fields.Require(fields.Enter(der::Group(3)).TakeNatural() == "\1", "the trailer field is not 1");
  fields.RequireEnd();
  return scheme;
}

absl::StatusOr<Scheme> ReadScheme(std::string_view identifier) {
  der::Fault fault;
  der::Reader fields = der::Reader(identifier, fault).Enter(der::kSequence);
  const std::string_view id = fields.TakeOid();
  for (const HashIds& ids : kHashIds) {
    if (id == ids.with_rsa) return Scheme{KeyKind::kRsa, ids.hash};
    if (id == ids.with_ecdsa) return Scheme{KeyKind::kEc, ids.hash};
  }
  // The older name for SHA-1 with RSA, which Windows still writes.
  if (id == oid::kOf<1, 3, 14, 3, 2, 29>) return Scheme{KeyKind::kRsa, Hash::kSha1};
  if (id == oid::kEd25519) return Scheme{KeyKind::kEd25519, Hash::kSha512};
  if (id == oid::kRsaPss) {
    const Scheme scheme = TakePssParameters(fields.Enter(der::kSequence));
    if (!fault) return scheme;
    return Invalid("its PSS parameters are malformed: ", fault.Text());
  }
  return Invalid("its signature algorithm, ", der::OidText(id),
                 ", is not supported; use RSA or ECDSA with SHA-2, or Ed25519");
}

// The common case. Each key is used once, and making an EVP key would double the cost.
bool VerifyPkcs1(const Signed& object, const SubjectKey& key, Hash hash) {
  thread_local const Owned<BN_CTX, BN_CTX_free> scratch(BN_CTX_new());
  const size_t bytes = key.modulus.size();
  const Number modulus = ToNumber(key.modulus);
  const Number value = ToNumber(object.signature);
  std::vector<uint8_t> recovered(bytes), expected(bytes);
  EncodePkcs1(hash, AsBytes(HashOf(hash, object.body)), expected);
  return object.signature.size() == bytes && BN_ucmp(value.get(), modulus.get()) < 0 &&
         BN_mod_exp_mont(value.get(), value.get(), ToNumber(key.exponent).get(), modulus.get(),
                         scratch.get(), nullptr) == 1 &&
         BN_bn2binpad(value.get(), recovered.data(), static_cast<int>(bytes)) > 0 &&
         recovered == expected;
}

// Null if the key is not valid, such as a point that is not on its curve.
EvpKey ToOpenSsl(const SubjectKey& key) {
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  const Number modulus = ToNumber(key.modulus);
  const Number exponent = ToNumber(key.exponent);
  if (key.is_rsa()) {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else {
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, key.material.data(),
                                     key.material.size());
  }
  if (key.curve != nullptr)
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, key.curve, 0);
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const char* type = key.is_rsa() ? "RSA" : key.kind == KeyKind::kEc ? "EC" : "ED25519";
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* made = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return EvpKey(made);
}

bool VerifyWithEvp(const Signed& object, const SubjectKey& key, const Scheme& scheme) {
  const EvpKey evp = ToOpenSsl(key);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  const char* hash = scheme.kind == KeyKind::kEd25519 ? nullptr : Describe(scheme.hash).name;
  EVP_PKEY_CTX* options = nullptr;
  const bool valid =
      evp &&
      EVP_DigestVerifyInit_ex(context.get(), &options, hash, nullptr, nullptr, evp.get(),
                              nullptr) == 1 &&
      (scheme.kind != KeyKind::kRsaPss ||
       (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) > 0 &&
        EVP_PKEY_CTX_set_rsa_mgf1_md_name(options, Describe(scheme.mask_hash).name, nullptr) > 0 &&
        EVP_PKEY_CTX_set_rsa_pss_saltlen(options, scheme.salt_bytes) > 0)) &&
      EVP_DigestVerify(context.get(), AsBytes(object.signature).data(), object.signature.size(),
                       AsBytes(object.body).data(), object.body.size()) == 1;
  ERR_clear_error();
  return valid;
}

absl::Status ReadRsaNumbers(der::Reader material, SubjectKey& key) {
  der::Reader numbers = material.Enter(der::kSequence);
  key.modulus = numbers.TakeNatural();
  key.exponent = numbers.TakeNatural();
  numbers.RequireEnd();
  material.RequireEnd();
  const auto is_odd = [](std::string_view number) {
    return !number.empty() && (number.back() & 1) != 0;
  };
  if (!is_odd(key.modulus) || !is_odd(key.exponent) || key.exponent == "\1" ||
      key.exponent.size() > kMaxExponentBytes)
    return Invalid(
        "its RSA key is malformed: it needs an odd modulus, and an odd exponent from 3 to 2^64");
  key.bits = 8 * key.modulus.size() - std::countl_zero(AsBytes(key.modulus)[0]);
  if (key.bits <= kMaxRsaBits) return absl::OkStatus();
  return Invalid("its RSA key has ", key.bits, " bits; the limit is ", kMaxRsaBits);
}

}  // namespace

absl::StatusOr<SubjectKey> SubjectKey::Read(std::string_view der) {
  der::Fault fault;
  der::Reader fields = der::Reader(der, fault).Enter(der::kSequence);
  der::Reader algorithm = fields.Enter(der::kSequence);
  const std::string_view id = algorithm.TakeOid();
  SubjectKey key{.material = fields.TakeBits()};
  fields.RequireEnd();
  if (id == oid::kRsa || id == oid::kRsaPss) {
    key.kind = id == oid::kRsa ? KeyKind::kRsa : KeyKind::kRsaPss;
    if (id == oid::kRsa)
      algorithm.Require(algorithm.TakeIf(der::kNull).content.empty(), "a NULL is not empty");
    if (id == oid::kRsaPss) TakePssParameters(algorithm.EnterIf(der::kSequence));
    const absl::Status numbers = ReadRsaNumbers(fields.Within(key.material), key);
    if (!fault) RNSIGN_TRY(numbers);
  } else if (id == oid::kEc) {
    key.kind = KeyKind::kEc;
    const std::string_view curve = algorithm.TakeIf(der::kOid).content;
    if (curve == oid::kP256) std::tie(key.curve, key.bits) = std::pair("P-256", 256);
    if (curve == oid::kP384) std::tie(key.curve, key.bits) = std::pair("P-384", 384);
    if (curve == oid::kP521) std::tie(key.curve, key.bits) = std::pair("P-521", 521);
    // A lone zero would be the point at infinity, for which anyone can sign.
    fields.Require(key.material.size() > 1 && AsBytes(key.material)[0] <= 4,
                   "its point is in no known form");
  } else if (id == oid::kEd25519) {
    key.kind = KeyKind::kEd25519;
    key.bits = 256;
  }
  if (!fault && key.bits == 0)
    return Invalid(
        "its key is not RSA, Ed25519, or on one of the named curves P-256, P-384 and P-521");
  algorithm.RequireEnd();
  if (fault) return Invalid("its public key is malformed: ", fault.Text());
  return key;
}

absl::Status SubjectKey::CheckForClients() const {
  if (kind == KeyKind::kEc && material[0] != 4) {
    return Invalid(
        "its key is a compressed point, which Go and Java cannot read; write the key with "
        "`openssl ec -conv_form uncompressed`, and make the request again");
  }
  if (is_rsa() && (exponent.size() > 4 || (exponent.size() == 4 && AsBytes(exponent)[0] >= 0x80)))
    return Invalid("its RSA exponent has more than 31 bits, which Go cannot use");
  return absl::OkStatus();
}

absl::Status SubjectKey::CheckPoint() const {
  const bool is_valid = is_rsa() || ToOpenSsl(*this) != nullptr;
  ERR_clear_error();
  return is_valid ? absl::OkStatus() : Invalid("its public key is not a point of its curve");
}

std::string SubjectKey::Id() const { return HashOf(Hash::kSha1, material); }

std::string WriteRsaKey(std::string_view material) {
  return der::Sequence(der::Sequence(der::Write(der::kOid, oid::kRsa), der::Write(der::kNull)),
                       der::Bits(material));
}

absl::StatusOr<Hash> Verify(const Signed& object, const SubjectKey& key) {
  constexpr size_t kLeastRsaBits = 1023;
  RNSIGN_ASSIGN(const Scheme scheme, ReadScheme(object.algorithm));
  const bool fits =
      (scheme.kind == key.kind || (scheme.kind == KeyKind::kRsaPss && key.is_rsa())) &&
      (!key.is_rsa() || key.bits >= kLeastRsaBits);
  if (fits && (scheme.kind == KeyKind::kRsa ? VerifyPkcs1(object, key, scheme.hash)
                                            : VerifyWithEvp(object, key, scheme))) {
    return scheme.hash;
  }
  return Invalid("its signature does not verify");
}

bool IsCommonAlgorithm(std::string_view identifier) {
  const absl::StatusOr<Scheme> scheme = ReadScheme(identifier);
  return scheme.ok() && scheme->hash >= Hash::kSha256 &&
         (scheme->kind != KeyKind::kRsaPss ||
          (scheme->mask_hash == scheme->hash &&
           std::cmp_equal(scheme->salt_bytes, Describe(scheme->hash).bytes)));
}

std::string Identifier(Algorithm algorithm) {
  const AlgorithmInfo& info = Describe(algorithm);
  const HashIds& ids = kHashIds.at(static_cast<size_t>(info.hash));
  const auto identifier = [](std::string_view id, std::string_view parameters) {
    return der::Sequence(der::Write(der::kOid, id), parameters);
  };
  const std::string null = der::Write(der::kNull);
  if (info.padding == Padding::kPkcs1) return identifier(ids.with_rsa, null);
  const std::string hash = identifier(ids.alone, null);
  const std::string salt_bytes(1, static_cast<char>(DigestBytes(algorithm)));
  return identifier(
      oid::kRsaPss,
      der::Sequence(der::Write(der::Group(0), hash),
                    der::Write(der::Group(1), identifier(oid::kMgf1, hash)),
                    der::Write(der::Group(2), der::Write(der::kInteger, salt_bytes))));
}

}  // namespace rnsign::x509
