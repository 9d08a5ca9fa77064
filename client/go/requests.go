package rnsign

import (
	"context"

	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign/rnsignv1"
)

// A Result is the outcome for one item of a batch: a signature or an error.
type Result struct {
	Signature []byte
	Err       error
}

// An origin is the key that made a reply. An older server leaves the fingerprint empty.
type origin struct {
	version     uint32
	fingerprint string
}

// check fails if a fingerprint is wanted and the reply has another.
func (o origin) check(key, wanted string) error {
	if wanted == "" || o.fingerprint == "" || o.fingerprint == wanted {
		return nil
	}
	return errorf(codes.FailedPrecondition, "key %q version %d is now another key: its fingerprint is %q, "+
		"not %q; give all replicas the same key files, and rotate by adding a version",
		key, o.version, o.fingerprint, wanted)
}

type signed struct {
	signature []byte
	origin
}

// signOne makes one try.
func (c *connection) signOne(ctx context.Context, r route, digest []byte) (signed, error) {
	reply, err := c.stub.Sign(ctx, &rnsignv1.SignRequest{
		Key: r.key, KeyVersion: r.version, Algorithm: r.scheme.wire, Priority: r.priority,
		Input: &rnsignv1.SignRequest_Digest{Digest: digest},
	})
	if err != nil {
		return signed{}, err
	}
	if len(reply.Signature) == 0 {
		return signed{}, mismatchedReply()
	}
	return signed{reply.Signature, origin{reply.KeyVersion, reply.KeyFingerprint}}, nil
}

// signBatch makes one try.
func (c *connection) signBatch(ctx context.Context, r route, digests [][]byte) ([]Result, origin, error) {
	reply, err := c.stub.SignBatch(ctx, &rnsignv1.SignBatchRequest{
		Key: r.key, KeyVersion: r.version, Algorithm: r.scheme.wire, Priority: r.priority, Digests: digests,
	})
	if err != nil {
		return nil, origin{}, err
	}
	results, err := resultsOf(len(digests), reply.Signatures, reply.Errors)
	return results, origin{reply.KeyVersion, reply.KeyFingerprint}, err
}

// resultsOf fails unless the reply has a signature or an error for each of count items.
func resultsOf(count int, signatures [][]byte, failures []*rnsignv1.ItemError) ([]Result, error) {
	if len(signatures) != count {
		return nil, mismatchedReply()
	}
	results := make([]Result, count)
	for _, failure := range failures {
		if uint64(failure.Index) >= uint64(count) || codes.Code(failure.Code) == codes.OK {
			return nil, mismatchedReply()
		}
		results[failure.Index].Err = &Error{Code: codes.Code(failure.Code), Message: failure.Message}
	}
	for i, signature := range signatures {
		if results[i].Err != nil {
			continue
		}
		if len(signature) == 0 {
			return nil, mismatchedReply()
		}
		results[i].Signature = signature
	}
	return results, nil
}
