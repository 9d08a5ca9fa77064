package rnsign

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
)

// These three methods make an Algorithm a SigningMethod of github.com/golang-jwt/jwt/v5, whose own
// RSA methods take nothing but an *rsa.PrivateKey.

// Alg gives the algorithm's name, for a token's header.
func (a Algorithm) Alg() string { return string(a) }

// Sign signs text with key, which is a [crypto.Signer] for RSA such as a [*Signer]. It lets
// golang-jwt use a key on the server:
//
//	jwt.NewWithClaims(rnsign.RS256, claims).SignedString(signer)
func (a Algorithm) Sign(text string, key any) ([]byte, error) {
	scheme, err := a.scheme()
	if err != nil {
		return nil, err
	}
	if signer, ok := key.(crypto.Signer); ok {
		if _, isRSA := signer.Public().(*rsa.PublicKey); isRSA {
			return signer.Sign(rand.Reader, scheme.digest([]byte(text)), scheme.signerOpts())
		}
	}
	return nil, invalid("%s signs with a crypto.Signer for RSA, not with %T", a, key)
}

// Verify checks a signature of text against key, which is an [*rsa.PublicKey]. It makes no call.
func (a Algorithm) Verify(text string, signature []byte, key any) error {
	scheme, err := a.scheme()
	if err != nil {
		return err
	}
	public, ok := key.(*rsa.PublicKey)
	if !ok {
		return invalid("%s verifies with an *rsa.PublicKey, not with %T", a, key)
	}
	digest := scheme.digest([]byte(text))
	if pss, ok := scheme.signerOpts().(*rsa.PSSOptions); ok {
		return rsa.VerifyPSS(public, scheme.hash, digest, signature, pss)
	}
	return rsa.VerifyPKCS1v15(public, scheme.hash, digest, signature)
}
