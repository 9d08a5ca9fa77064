// Between Cloud KMS's messages and the signing library's types.
#pragma once

#include "google/cloud/kms/v1/service.pb.h"
#include "server/grpc/unary_call.h"

namespace rnsign::server {

namespace kms = google::cloud::kms::v1;

ParsedCall KmsSign(const KeyView& keys, const Request<kms::AsymmetricSignRequest>& request);
absl::StatusOr<kms::PublicKey> KmsPublicKey(const KeyView& keys,
                                            const kms::GetPublicKeyRequest& request);
absl::StatusOr<kms::CryptoKey> KmsKey(const KeyView& keys, const kms::GetCryptoKeyRequest& request);
absl::StatusOr<kms::CryptoKeyVersion> KmsVersion(const KeyView& keys,
                                                 const kms::GetCryptoKeyVersionRequest& request);
absl::StatusOr<kms::ListCryptoKeysResponse> KmsListKeys(const KeyView& keys,
                                                        const kms::ListCryptoKeysRequest& request);
absl::StatusOr<kms::ListCryptoKeyVersionsResponse> KmsListVersions(
    const KeyView& keys, const kms::ListCryptoKeyVersionsRequest& request);

}  // namespace rnsign::server
