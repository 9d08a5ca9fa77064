package client

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign"
)

func TestSigner(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	server := f.serve(t, "")
	signer := must(server.connect().Signer(t.Context(), "k"))
	digest := make([]byte, 32)

	t.Run("x509", func(t *testing.T) {
		ca := newAuthority("ca", signer)
		equal(t, first.PublicKey.Equal(ca.certificate.PublicKey), true)
		for _, algorithm := range []x509.SignatureAlgorithm{x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA,
			x509.SHA256WithRSAPSS, x509.SHA384WithRSAPSS, x509.SHA512WithRSAPSS} {
			leaf := template("leaf")
			leaf.SignatureAlgorithm = algorithm
			leaf = ca.issue(leaf, second.Public())
			equal(t, leaf.SignatureAlgorithm, algorithm)
			succeeds(t, leaf.CheckSignatureFrom(ca.certificate))
		}
	})

	t.Run("tls", func(t *testing.T) {
		ca, roots := newAuthority("ca", ecKey()), x509.NewCertPool()
		roots.AddCert(ca.certificate)
		own := tls.Certificate{Certificate: [][]byte{ca.issue(template("both"), signer.Public()).Raw}, PrivateKey: signer}
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			config := &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: roots, ClientCAs: roots, ServerName: "both.test",
				ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: version, MaxVersion: version, SessionTicketsDisabled: true}
			near, far := net.Pipe()
			accepted := background(tls.Server(far, config).Handshake)
			succeeds(t, tls.Client(near, config).Handshake())
			succeeds(t, accepted())
		}
	})

	t.Run("go-jose", func(t *testing.T) {
		for _, algorithm := range algorithms {
			key := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(algorithm), Key: cryptosigner.Opaque(signer)}
			token := must(must(must(jose.NewSigner(key, nil)).Sign([]byte("{}"))).CompactSerialize())
			succeeds(t, errorOf(must(jose.ParseSigned(token, []jose.SignatureAlgorithm{key.Algorithm})).Verify(first.Public())))
			succeeds(t, errorOf(jwt.Parse(token, func(*jwt.Token) (any, error) { return first.Public(), nil })))
		}
	})

	t.Run("golang-jwt", func(t *testing.T) {
		for _, algorithm := range algorithms {
			text := must(jwt.NewWithClaims(algorithm, jwt.MapClaims{"sub": "billing"}).SignedString(signer))
			token := must(jwt.Parse(text, func(*jwt.Token) (any, error) { return first.Public(), nil }))
			equal(t, token.Method.Alg(), string(algorithm))
			signed := text[:len(text)-len(base64url(token.Signature))-1]
			succeeds(t, algorithm.Verify(signed, token.Signature, first.Public()))
			equal(t, algorithm.Verify(signed, token.Signature, second.Public()), rsa.ErrVerification)
		}
		fails(t, errorOf(rnsign.RS256.Sign("text", ecKey())), codes.InvalidArgument, "not with *ecdsa.PrivateKey")
		fails(t, rnsign.RS256.Verify("text", nil, hello), codes.InvalidArgument, "not with []uint8")
	})

	t.Run("the salt is as long as the hash", func(t *testing.T) {
		for _, length := range []int{32, rsa.PSSSaltLengthEqualsHash, rsa.PSSSaltLengthAuto} {
			signature := must(signer.Sign(nil, digest, &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: length}))
			succeeds(t, rsa.VerifyPSS(&first.PublicKey, crypto.SHA256, digest, signature, &rsa.PSSOptions{SaltLength: 32}))
		}
	})

	t.Run("other parameters are refused", func(t *testing.T) {
		for words, options := range map[string]crypto.SignerOpts{
			"salt of 20 bytes":   &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: 20},
			"salt of 222 bytes":  &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: 222},
			"not of SHA3-256":    &rsa.PSSOptions{Hash: crypto.SHA3_256},
			"not of SHA-512/256": crypto.SHA512_256,
			"not of SHA-1":       crypto.SHA1,
			"48 bytes, not 32":   crypto.SHA384,
			"name no hash":       crypto.Hash(0),
			"are nil":            nil,
			"must name a hash":   (*rsa.PSSOptions)(nil),
		} {
			fails(t, errorOf(signer.Sign(rand.Reader, digest, options)), codes.InvalidArgument, words)
		}
	})

	// It holds to its version, and to its key.
	f.putKey("keys/k/2.pem", second)
	server.reload()
	succeeds(t, rsa.VerifyPKCS1v15(&first.PublicKey, crypto.SHA256, digest, must(signer.Sign(nil, digest, crypto.SHA256))))
	f.putKey("keys/k/1.pem", newKey())
	server.reload()
	fails(t, errorOf(signer.Sign(nil, digest, crypto.SHA256)), codes.FailedPrecondition, "version 1 is now another key")
}
