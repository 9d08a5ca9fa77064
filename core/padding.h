// The message encodings of RFC 8017. Each fills `encoded`, which is as long as the modulus, with a
// number below it. Everything here is public: a verifier recovers it from the signature.
#pragma once

#include "core/algorithm.h"
#include "core/bytes.h"

namespace rnsign {

// Whether the modulus has room for the algorithm. Only PS512 under about 1024 bits has not.
bool PaddingFits(Algorithm algorithm, size_t modulus_bits);

// EMSA-PKCS1-v1_5 (section 9.2).
void EncodePkcs1(Hash hash, ByteView digest, MutableByteView encoded);

// EMSA-PSS (section 9.1.1), with MGF1 on the same hash.
void EncodePss(Hash hash, ByteView digest, ByteView salt, size_t modulus_bits,
               MutableByteView encoded);

}  // namespace rnsign
