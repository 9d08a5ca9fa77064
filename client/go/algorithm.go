package rnsign

import (
	"crypto"
	"crypto/rsa"
	_ "crypto/sha256" // For crypto.Hash.New.
	_ "crypto/sha512"

	"rnsign.invalid/rnsign/rnsignv1"
)

// An Algorithm is a padding and a hash, named as in JOSE (RFC 7518).
type Algorithm string

// RS stands for PKCS#1 v1.5, and PS for PSS with a salt as long as the hash.
const (
	RS256 Algorithm = "RS256"
	RS384 Algorithm = "RS384"
	RS512 Algorithm = "RS512"
	PS256 Algorithm = "PS256"
	PS384 Algorithm = "PS384"
	PS512 Algorithm = "PS512"
)

// A scheme is what an Algorithm stands for.
type scheme struct {
	name  Algorithm
	wire  rnsignv1.Algorithm
	hash  crypto.Hash
	isPSS bool
}

var schemes = []scheme{
	{RS256, rnsignv1.Algorithm_ALGORITHM_RS256, crypto.SHA256, false},
	{RS384, rnsignv1.Algorithm_ALGORITHM_RS384, crypto.SHA384, false},
	{RS512, rnsignv1.Algorithm_ALGORITHM_RS512, crypto.SHA512, false},
	{PS256, rnsignv1.Algorithm_ALGORITHM_PS256, crypto.SHA256, true},
	{PS384, rnsignv1.Algorithm_ALGORITHM_PS384, crypto.SHA384, true},
	{PS512, rnsignv1.Algorithm_ALGORITHM_PS512, crypto.SHA512, true},
}

func (a Algorithm) scheme() (scheme, error) {
	for _, s := range schemes {
		if s.name == a {
			return s, nil
		}
	}
	return scheme{}, invalid("%q is not one of RS256, RS384, RS512, PS256, PS384 and PS512", a)
}

// schemeFor gives the scheme that crypto/rsa would use, or an error if the server lacks it.
func schemeFor(options crypto.SignerOpts) (scheme, error) {
	pss, isPSS := options.(*rsa.PSSOptions)
	if options == nil || isPSS && pss == nil {
		return scheme{}, invalid("the signer's options are nil; they must name a hash")
	}
	hash := options.HashFunc()
	for _, s := range schemes {
		if s.hash != hash || s.isPSS != isPSS {
			continue
		}
		if isPSS {
			return s, checkSalt(pss.SaltLength, hash)
		}
		return s, nil
	}
	if hash == 0 {
		return scheme{}, invalid("the server signs only digests of SHA-256, SHA-384 and SHA-512, and the options name no hash")
	}
	return scheme{}, invalid("the server signs only digests of SHA-256, SHA-384 and SHA-512, not of %v", hash)
}

// checkSalt takes rsa.PSSSaltLengthAuto to leave the length to the signer, as crypto/rsa does in
// FIPS 140-3 mode. go-jose passes it for JOSE, which requires a salt as long as the hash.
func checkSalt(length int, hash crypto.Hash) error {
	if length == hash.Size() || length == rsa.PSSSaltLengthEqualsHash || length == rsa.PSSSaltLengthAuto {
		return nil
	}
	return invalid("a PSS salt of %d bytes was asked for, and the server's is as long as the hash, %d bytes", length, hash.Size())
}

func (s scheme) signerOpts() crypto.SignerOpts {
	if s.isPSS {
		return &rsa.PSSOptions{Hash: s.hash, SaltLength: rsa.PSSSaltLengthEqualsHash}
	}
	return s.hash
}

func (s scheme) digest(message []byte) []byte {
	hash := s.hash.New()
	hash.Write(message)
	return hash.Sum(nil)
}
