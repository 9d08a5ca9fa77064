package rnsign

import (
	"context"
	"crypto"
	"io"

	"google.golang.org/grpc/codes"
)

// A Signer is a [crypto.Signer] whose private key stays on the server. It is safe for concurrent
// use.
//
// Its public key never changes, so it holds to one version and one fingerprint, and fails with
// FailedPrecondition once that version is retired or replaced. [Client.JWT] follows a rotation.
type Signer struct {
	client   *Client
	settings settings
	public   *PublicKey
}

var _ crypto.Signer = (*Signer)(nil)

// Signer gives a signer for the version that is active now. The context is only for this call.
//
// It takes [WithVersion], [WithFingerprint] and [Bulk].
func (c *Client) Signer(ctx context.Context, key string, options ...Option) (*Signer, error) {
	s, err := settle("Signer", key, options, optionVersion, optionFingerprint, optionBulk)
	if err != nil {
		return nil, err
	}
	public, err := c.publicKey(ctx, s)
	if err != nil {
		return nil, err
	}
	if public.State == Retired {
		return nil, errorf(codes.FailedPrecondition, "key %q version %d is retired, and cannot sign", key, public.Version)
	}
	s.version, s.fingerprint, s.isPrehashed = public.Version, public.Fingerprint, true
	return &Signer{client: c, settings: s, public: public}, nil
}

// Public gives the [*crypto/rsa.PublicKey].
func (s *Signer) Public() crypto.PublicKey { return s.public.RSA }

// PublicKey describes the signer's version, as it was when the signer was made.
func (s *Signer) PublicKey() *PublicKey { return s.public }

// Sign is [Signer.SignContext] with no limits but the client's Timeout and RetryFor. The server
// makes its own salts, so the reader is not used.
func (s *Signer) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return s.SignContext(context.Background(), digest, options)
}

// SignContext signs a digest of SHA-256, SHA-384 or SHA-512: with PSS if the options are
// [*crypto/rsa.PSSOptions], and otherwise with PKCS#1 v1.5.
//
// The server's PSS salt is as long as the hash, and any other length is refused.
// [crypto/rsa.PSSSaltLengthAuto] gives that length too, as it does in Go's FIPS 140-3 mode.
func (s *Signer) SignContext(ctx context.Context, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	settings := s.settings
	var err error
	if settings.scheme, err = schemeFor(options); err != nil {
		return nil, err
	}
	return s.client.sign(ctx, settings, digest)
}
