// Between the messages of rnsign.v1 and the signing library's types.
#pragma once

#include "rnsign/v1/signer.pb.h"
#include "server/grpc/wire.h"
#include "server/policy/gate.h"

namespace rnsign::server {

// The result points into the request, and takes its list.
SigningRequest ToSigningRequest(Request<v1::SignRequest>& request);
SigningRequest ToSigningRequest(Request<v1::SignBatchRequest>& request);
SigningRequest ToSigningRequest(Request<v1::BlindSignRequest>& request);

grpc::ByteBuffer SingleReply(const SignedBatch& batch);
grpc::ByteBuffer BatchReply(uint64_t id, const SignedBatch& batch);
// On a stream, an error goes into the reply.
grpc::ByteBuffer StreamReply(uint64_t id, const absl::StatusOr<SignedBatch>& batch);
grpc::ByteBuffer BlindReply(const SignedBatch& batch);

absl::StatusOr<v1::GetPublicKeyResponse> DescribePublicKey(const KeyView& keys,
                                                           const v1::GetPublicKeyRequest& request);
absl::StatusOr<v1::ListKeysResponse> DescribeKeys(const KeyView& keys,
                                                  const v1::ListKeysRequest& request);

}  // namespace rnsign::server
