package rnsign

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"

	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign/rnsignv1"
)

// A PublicKey describes one version of a key.
type PublicKey struct {
	RSA         *rsa.PublicKey
	Version     uint32
	State       State
	Fingerprint string // The RFC 7638 thumbprint.
	KeyID       string // The JWK's "kid": the fingerprint, unless the server keeps the key's own.

	// Certificates has the version's certificate and then its issuers, in DER, as
	// [crypto/tls.Certificate] wants them. It is nil if the server stores none.
	Certificates [][]byte

	JWK  json.RawMessage // This version.
	JWKS json.RawMessage // A JWK Set of all versions, the active one first.

	// TokenKey is, for a blind key, the DER of RFC 9578, section 6.5, whose SHA-256 hash is the
	// token_key_id.
	TokenKey []byte
}

// PublicKey fetches the active version's public key. It takes [WithVersion] and [WithFingerprint].
func (c *Client) PublicKey(ctx context.Context, key string, options ...Option) (*PublicKey, error) {
	s, err := settle("PublicKey", key, options, optionVersion, optionFingerprint)
	if err != nil {
		return nil, err
	}
	return c.publicKey(ctx, s)
}

func (c *Client) publicKey(ctx context.Context, s settings) (*PublicKey, error) {
	public, err := withRetries(ctx, c.connection, func() (*PublicKey, error) {
		return c.connection.getPublicKey(ctx, s.key, s.version)
	})
	if err != nil {
		return nil, err
	}
	if err := (origin{public.Version, public.Fingerprint}).check(s.key, s.fingerprint); err != nil {
		return nil, err
	}
	return public, nil
}

// getPublicKey makes one try. It reads the numbers from the JWK, because crypto/x509 cannot parse
// the PEM of a key that is marked for PSS.
func (c *connection) getPublicKey(ctx context.Context, key string, version uint32) (*PublicKey, error) {
	reply, err := c.stub.GetPublicKey(ctx, &rnsignv1.GetPublicKeyRequest{Key: key, KeyVersion: version})
	if err != nil {
		return nil, err
	}
	var jwk struct{ Kid, N, E string }
	err = json.Unmarshal([]byte(reply.Jwk), &jwk)
	n, e := decodeNumber(jwk.N), decodeNumber(jwk.E)
	if err != nil || jwk.Kid == "" || n.Sign() == 0 || e.Sign() == 0 || e.Cmp(big.NewInt(math.MaxInt)) > 0 {
		return nil, errorf(codes.Internal, "the server's JWK of key %q is malformed", key)
	}
	return &PublicKey{
		RSA:     &rsa.PublicKey{N: n, E: int(e.Int64())},
		Version: reply.KeyVersion,
		State:   states[reply.State],
		// A server that sends no fingerprint always has it as the kid.
		Fingerprint:  cmp.Or(reply.KeyFingerprint, jwk.Kid),
		KeyID:        jwk.Kid,
		Certificates: certificatesIn(reply.CertificatePem),
		JWK:          json.RawMessage(reply.Jwk),
		JWKS:         json.RawMessage(reply.Jwks),
		TokenKey:     reply.TokenKey,
	}, nil
}

// decodeNumber gives zero for text that is not base64url.
func decodeNumber(text string) *big.Int {
	bytes, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return new(big.Int)
	}
	return new(big.Int).SetBytes(bytes)
}

// made reports whether a reply came from this version and this key.
func (p *PublicKey) made(reply origin) bool {
	return reply.version == p.Version && (reply.fingerprint == "" || reply.fingerprint == p.Fingerprint)
}
