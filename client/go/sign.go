package rnsign

import (
	"context"

	"rnsign.invalid/rnsign/rnsignv1"
)

// Sign signs one message. The call is urgent unless it is given [Bulk].
//
// It also takes [WithAlgorithm], [WithVersion], [WithFingerprint] and [Prehashed].
func (c *Client) Sign(ctx context.Context, key string, message []byte, options ...Option) ([]byte, error) {
	s, err := settle("Sign", key, options, optionAlgorithm, optionVersion, optionFingerprint, optionPrehashed, optionBulk)
	if err != nil {
		return nil, err
	}
	return c.sign(ctx, s, message)
}

func (c *Client) sign(ctx context.Context, s settings, message []byte) ([]byte, error) {
	digest, err := s.digestOf(message)
	if err != nil {
		return nil, err
	}
	reply, err := withRetries(ctx, c.connection, func() (signed, error) {
		return c.trySign(ctx, s.route, digest)
	})
	if err != nil {
		return nil, err
	}
	if err := reply.check(s.key, s.fingerprint); err != nil {
		return nil, err
	}
	return reply.signature, nil
}

func (c *Client) trySign(ctx context.Context, r route, digest []byte) (signed, error) {
	if c.merger == nil {
		return c.connection.signOne(ctx, r, digest)
	}
	return c.merger.sign(ctx, r, digest)
}

// BlindSign performs BlindSign of RFC 9474 on one batch, and gives a result for each message. A bad
// message fails alone.
//
// It takes [WithVersion] and [WithFingerprint], which should be those of the public key that the
// messages were blinded for.
func (c *Client) BlindSign(ctx context.Context, key string, blinded [][]byte, options ...Option) ([]Result, error) {
	s, err := settle("BlindSign", key, options, optionVersion, optionFingerprint)
	if err != nil {
		return nil, err
	}
	request := &rnsignv1.BlindSignRequest{Key: key, KeyVersion: s.version, BlindedMessages: blinded}
	reply, err := withRetries(ctx, c.connection, func() (*rnsignv1.BlindSignResponse, error) {
		return c.connection.stub.BlindSign(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	if err := (origin{reply.KeyVersion, reply.KeyFingerprint}).check(key, s.fingerprint); err != nil {
		return nil, err
	}
	return resultsOf(len(blinded), reply.Signatures, reply.Errors)
}
