// Google's Go library for Cloud KMS, against the server that test_go.py names in KMS_ADDRESS. Its
// key "k" has two versions, and "pss" allows only PS256.
package kms

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"hash/crc32"
	"os"
	"slices"
	"testing"

	kms "cloud.google.com/go/kms/apiv1"
	"cloud.google.com/go/kms/apiv1/kmspb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const ring = "projects/p/locations/l/keyRings/r"

// connect hands the library a finished connection, so it looks for no credentials.
func connect(t *testing.T) *kms.KeyManagementClient {
	address := os.Getenv("KMS_ADDRESS")
	if address == "" {
		t.Fatal("KMS_ADDRESS is not set")
	}
	connection := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	client := must(kms.NewKeyManagementClient(t.Context(), option.WithGRPCConn(connection), option.WithoutAuthentication()))
	t.Cleanup(func() { client.Close() })
	return client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checksum(data []byte) int64 {
	return int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func TestSignaturesVerifyAndChecksumsMatch(t *testing.T) {
	client, digest := connect(t), sha256.Sum256([]byte("hello"))
	for _, version := range []string{"k/cryptoKeyVersions/1", "k/cryptoKeyVersions/2", "pss/cryptoKeyVersions/1"} {
		name := ring + "/cryptoKeys/" + version
		public := must(client.GetPublicKey(t.Context(), &kmspb.GetPublicKeyRequest{Name: name}))
		signed := must(client.AsymmetricSign(t.Context(), &kmspb.AsymmetricSignRequest{
			Name:         name,
			Digest:       &kmspb.Digest{Digest: &kmspb.Digest_Sha256{Sha256: digest[:]}},
			DigestCrc32C: wrapperspb.Int64(checksum(digest[:])),
		}))
		if public.PemCrc32C.GetValue() != checksum([]byte(public.Pem)) || signed.Name != name ||
			!signed.VerifiedDigestCrc32C || signed.SignatureCrc32C.GetValue() != checksum(signed.Signature) {
			t.Errorf("%s: a checksum or the name is wrong in %v or %v", version, public, signed)
		}

		block, _ := pem.Decode([]byte(public.Pem))
		key := must(x509.ParsePKIXPublicKey(block.Bytes)).(*rsa.PublicKey)
		algorithm := kmspb.CryptoKeyVersion_RSA_SIGN_PKCS1_2048_SHA256
		err := rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signed.Signature)
		if version[0] == 'p' {
			algorithm = kmspb.CryptoKeyVersion_RSA_SIGN_PSS_2048_SHA256
			err = rsa.VerifyPSS(key, crypto.SHA256, digest[:], signed.Signature, &rsa.PSSOptions{SaltLength: 32})
		}
		if err != nil || public.Algorithm != algorithm {
			t.Errorf("%s, as %v: %v", version, public.Algorithm, err)
		}
	}
}

func TestKeysAndVersionsAreListedInPages(t *testing.T) {
	client, k := connect(t), ring+"/cryptoKeys/k"
	var names []string
	for key, err := range client.ListCryptoKeys(t.Context(), &kmspb.ListCryptoKeysRequest{Parent: ring, PageSize: 1}).All() {
		names = append(names, must(key, err).Name)
	}
	newestFirst := &kmspb.ListCryptoKeyVersionsRequest{Parent: k, PageSize: 1, Filter: "state=ENABLED", OrderBy: "name desc"}
	for version, err := range client.ListCryptoKeyVersions(t.Context(), newestFirst).All() {
		names = append(names, must(version, err).Name)
	}
	if want := []string{k, ring + "/cryptoKeys/pss", k + "/cryptoKeyVersions/2", k + "/cryptoKeyVersions/1"}; !slices.Equal(names, want) {
		t.Fatalf("got %q, want %q", names, want)
	}

	key := must(client.GetCryptoKey(t.Context(), &kmspb.GetCryptoKeyRequest{Name: k}))
	version := must(client.GetCryptoKeyVersion(t.Context(), &kmspb.GetCryptoKeyVersionRequest{Name: names[2]}))
	if key.Purpose != kmspb.CryptoKey_ASYMMETRIC_SIGN || version.State != kmspb.CryptoKeyVersion_ENABLED {
		t.Errorf("got %v and %v", key, version)
	}
}

func TestErrorsHaveGooglesCodes(t *testing.T) {
	client := connect(t)
	for want, request := range map[codes.Code]*kmspb.AsymmetricSignRequest{
		codes.NotFound:        {Name: ring + "/cryptoKeys/k/cryptoKeyVersions/3", Data: []byte("hello")},
		codes.InvalidArgument: {Name: ring + "/cryptoKeys/k/cryptoKeyVersions/1", Data: []byte("hello"), DataCrc32C: wrapperspb.Int64(1)},
	} {
		if _, err := client.AsymmetricSign(t.Context(), request); status.Code(err) != want {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
