// Between the messages of rnsign.v1 and the signing library's types.
#pragma once

#include "rnsign/v1/signer.pb.h"
#include "signer/signer.h"

namespace rnsign::server {

// As `Signer::Submit`, for a request as it came off the wire.
Signer::Ticket Submit(Signer& signer, const v1::SignRequest& request, Time deadline,
                      Signer::Callback done);
Signer::Ticket Submit(Signer& signer, const v1::SignBatchRequest& request, Time deadline,
                      Signer::Callback done);

// An error is the whole call's.
absl::Status FillReply(const v1::SignRequest& request, const absl::StatusOr<SignedBatch>& batch,
                       v1::SignResponse& reply);
absl::Status FillReply(const v1::SignBatchRequest& request,
                       const absl::StatusOr<SignedBatch>& batch, v1::SignBatchResponse& reply);

// On a stream, an error goes into the reply.
v1::SignBatchResponse StreamReply(uint64_t id, const absl::StatusOr<SignedBatch>& batch);

absl::Status DescribePublicKey(const Signer& signer, const v1::GetPublicKeyRequest& request,
                               v1::GetPublicKeyResponse& reply);
void DescribeKeys(const Signer& signer, v1::ListKeysResponse& reply);

}  // namespace rnsign::server
