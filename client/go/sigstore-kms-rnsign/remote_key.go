package main

import (
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"

	"github.com/sigstore/sigstore/pkg/signature"

	"rnsign.invalid/rnsign"
)

// cosign verifies every RSA signature as PKCS#1 v1.5.
const padding = "rsa-pkcs1v15"

var hashes = []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}

// A remoteKey is sigstore's SignerVerifier for one operation.
type remoteKey struct {
	reference
	ctx    context.Context
	client *rnsign.Client
	hash   crypto.Hash // Unless the operation names another.
}

func (k *remoteKey) DefaultAlgorithm() string      { return padding }
func (k *remoteKey) SupportedAlgorithms() []string { return []string{padding} }

func (k *remoteKey) CreateKey(context.Context, string) (crypto.PublicKey, error) {
	return nil, errors.New("a client cannot make keys: run `rnsign keygen` in the server's key folder, and then `cosign public-key`")
}

// CryptoSigner is not part of the plugin protocol: the caller builds it on SignMessage.
func (k *remoteKey) CryptoSigner(context.Context, func(error)) (crypto.Signer, crypto.SignerOpts, error) {
	return nil, nil, errors.ErrUnsupported
}

func (k *remoteKey) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	public, err := k.client.PublicKey(k.ctx, k.name, rnsign.WithVersion(k.version))
	if err != nil {
		return nil, err
	}
	return public.RSA, nil
}

func (k *remoteKey) SignMessage(message io.Reader, options ...signature.SignOption) ([]byte, error) {
	digest, hash, err := signature.ComputeDigestForSigning(message, k.hash, hashes, options...)
	if err != nil {
		return nil, err
	}
	algorithm := rnsign.Algorithm(fmt.Sprintf("RS%d", 8*hash.Size()))
	return k.client.Sign(k.ctx, k.name, digest, rnsign.WithVersion(k.version), rnsign.WithAlgorithm(algorithm), rnsign.Prehashed())
}

// VerifySignature accepts only the version that PublicKey gives, so that the verdict is the same
// whichever of the two cosign uses.
func (k *remoteKey) VerifySignature(signed, message io.Reader, options ...signature.VerifyOption) error {
	digest, hash, err := signature.ComputeDigestForVerifying(message, k.hash, hashes, options...)
	if err != nil {
		return err
	}
	bytes, err := io.ReadAll(signed)
	if err != nil {
		return err
	}
	public, err := k.client.PublicKey(k.ctx, k.name, rnsign.WithVersion(k.version))
	if err != nil {
		return err
	}
	if rsa.VerifyPKCS1v15(public.RSA, hash, digest, bytes) != nil {
		return fmt.Errorf("key %q version %d did not sign this; the file may have changed, or if another version signed it, name it as rnsign://%s/VERSION",
			k.name, public.Version, k.name)
	}
	return nil
}
