package client

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign"
	"rnsign.invalid/rnsign/rnsignv1"
)

func TestSign(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.putKey("keys/k/2.pem", second)
	client, ctx := f.serve(t, "").connect(), t.Context()
	for _, algorithm := range algorithms {
		signature := must(client.Sign(ctx, "k", hello, rnsign.WithAlgorithm(algorithm)))
		succeeds(t, jwt.GetSigningMethod(string(algorithm)).Verify("hello", signature, second.Public()))
	}
	digest := sha256.Sum256(hello)
	succeeds(t, verify(first, hello, must(client.Sign(ctx, "k", digest[:], rnsign.Prehashed(), rnsign.Bulk(),
		rnsign.WithVersion(1), rnsign.WithFingerprint(fingerprintOf(first))))))

	refusal := func(key string, option rnsign.Option) error { return errorOf(client.Sign(ctx, key, hello, option)) }
	fails(t, refusal("missing", rnsign.Bulk()), codes.NotFound, "missing")
	fails(t, refusal("k", rnsign.WithVersion(3)), codes.NotFound, "3")
	fails(t, refusal("k", rnsign.WithAlgorithm("ES256")), codes.InvalidArgument, `"ES256" is not one of`)
	fails(t, refusal("k", rnsign.Prehashed()), codes.InvalidArgument, "32 bytes, not 5")
	fails(t, refusal("k", rnsign.WithHeader("typ", "x")), codes.InvalidArgument, `Sign does not take the option "WithHeader"`)
	fails(t, refusal("k", rnsign.WithFingerprint(fingerprintOf(first))), codes.FailedPrecondition, "is now another key")
}

func TestSignManyKeepsOrderAndVersion(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	server, count := f.serve(t, ""), 0
	for signature, err := range server.connect().SignMany(t.Context(), "k", numbers(3001)) {
		succeeds(t, err)
		succeeds(t, verify(first, number(count), signature))
		if count++; count == 1 {
			f.putKey("keys/k/2.pem", second)
			server.reload()
		}
	}
	equal(t, count, 3001)
}

func TestSignManyEndsAtItsFirstFailure(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	server := f.serve(t, "")
	client := server.connect()
	outcome := func(sequence func(func([]byte, error) bool), each func([]byte)) (count int, last error) {
		for signature, err := range sequence {
			succeeds(t, last)
			if last = err; err == nil {
				each(signature)
				count++
			}
		}
		return count, last
	}

	digests := slices.Repeat([][]byte{make([]byte, 32)}, 200)
	digests[150] = hello
	count, err := outcome(client.SignMany(t.Context(), "k", slices.Values(digests), rnsign.Prehashed()), func([]byte) {})
	fails(t, err, codes.InvalidArgument, "item 150")
	equal(t, count, 150)

	count, err = outcome(client.SignMany(t.Context(), "missing", numbers(0)), nil)
	fails(t, err, codes.NotFound, "missing")

	for _, err := range client.SignMany(t.Context(), "k", numbers(math.MaxInt)) {
		succeeds(t, err)
		break
	}

	seen := 0
	_, err = outcome(client.SignMany(t.Context(), "k", numbers(math.MaxInt)), func(signature []byte) {
		succeeds(t, verify(first, number(seen), signature))
		if seen++; seen == 1 {
			f.putKey("keys/k/1.pem", second)
			server.reload()
		}
	})
	fails(t, err, codes.FailedPrecondition, "is now another key")
}

func TestAReplyThatDoesNotMatchGivesNoSignature(t *testing.T) {
	t.Parallel()
	for _, damage := range []func(*rnsignv1.SignBatchResponse){
		func(r *rnsignv1.SignBatchResponse) { r.Signatures = r.Signatures[1:] },
		func(r *rnsignv1.SignBatchResponse) { r.Signatures[1] = nil },
		func(r *rnsignv1.SignBatchResponse) { r.Errors = []*rnsignv1.ItemError{{Index: 3, Code: 3}} },
	} {
		server := newFake(t, replica{after: func(_ [][]byte, r *rnsignv1.SignBatchResponse) { damage(r) }})
		yielded := 0
		for _, err := range connectTo(t, rnsign.Config{}, server).SignMany(t.Context(), "k", numbers(3)) {
			fails(t, err, codes.Internal, "does not match")
			yielded++
		}
		equal(t, yielded, 1)
	}
}

func TestBlindSign(t *testing.T) {
	t.Parallel()
	client := newFolder(t).serve(t, "[keys.k]\npurpose = \"blind\"").connect()
	blinded := [][]byte{big.NewInt(2).FillBytes(make([]byte, 256)), hello}
	results := must(client.BlindSign(t.Context(), "k", blinded, rnsign.WithVersion(1)))
	equal(t, new(big.Int).Exp(new(big.Int).SetBytes(results[0].Signature), big.NewInt(65537), first.N).String(), "2")
	fails(t, results[1].Err, codes.InvalidArgument, "")
	fails(t, errorOf(client.BlindSign(t.Context(), "k", blinded, rnsign.WithFingerprint("other"))), codes.FailedPrecondition, "another key")

	equal(t, must(client.Keys(t.Context()))[0].Blind, true)
	equal(t, bytes.Contains(must(client.PublicKey(t.Context(), "k")).TokenKey, first.N.Bytes()), true)
}

func TestVersionsAreDescribed(t *testing.T) {
	t.Parallel()
	f, ca := newFolder(t), newAuthority("ca", ecKey())
	leaf := ca.issue(template("k"), second.Public())
	f.putKey("keys/k/2.pem", newKey())
	f.putKey("keys/k/3.pem", second)
	f.putCertificates("keys/k/3.crt", leaf, ca.certificate)
	f.rnsign(t, "retire", "--keys", "keys", "k", "1")
	f.rnsign(t, "rotate", "--keys", "keys", "k", "--activate-in", "24h")
	client := f.serve(t, "[keys.k]\nalgorithms = [\"PS256\"]").connect()

	active := must(client.PublicKey(t.Context(), "k"))
	equal(t, active.RSA.Equal(second.Public()), true)
	equal(t, active.Version, 3)
	equal(t, active.State, rnsign.Active)
	equal(t, active.KeyID, fingerprintOf(second))
	equal(t, active.Fingerprint, fingerprintOf(second))
	equal(t, strings.Count(string(active.JWKS), `"kid"`), 4)
	equal(t, reflect.DeepEqual(active.Certificates, [][]byte{leaf.Raw, ca.certificate.Raw}), true)
	succeeds(t, must(x509.ParseCertificate(active.Certificates[0])).CheckSignatureFrom(ca.certificate))

	retired := must(client.PublicKey(t.Context(), "k", rnsign.WithVersion(1)))
	equal(t, retired.RSA.Equal(first.Public()) && retired.State == rnsign.Retired && retired.Certificates == nil, true)
	fails(t, errorOf(client.Signer(t.Context(), "k", rnsign.WithVersion(1))), codes.FailedPrecondition, "retired")

	key := must(client.Keys(t.Context()))[0]
	if key.Name != "k" || key.Blind || key.ActiveVersion != 3 || key.Bits != 2048 || len(key.Versions) != 4 ||
		!slices.Equal(key.Algorithms, []rnsign.Algorithm{rnsign.PS256}) {
		t.Fatalf("got %+v", key)
	}
	for i, state := range []rnsign.State{rnsign.Retired, rnsign.Superseded, rnsign.Active, rnsign.Pending} {
		version := key.Versions[i]
		if version.Version != uint32(i+1) || version.State != state || version.Bits != 2048 ||
			time.Since(version.Created).Abs() > time.Hour || version.Retired.IsZero() != (i > 0) {
			t.Errorf("got %+v", version)
		}
	}
	equal(t, key.Versions[0].KeyID, fingerprintOf(first))
	equal(t, time.Until(key.Versions[3].ActiveFrom).Round(time.Hour), 24*time.Hour)
}

func TestALongListFromAnOldServer(t *testing.T) {
	t.Parallel()
	server := newFake(t, replica{})
	key := &rnsignv1.Key{Name: strings.Repeat("k", 255), Versions: []uint32{1, 2}}
	server.change(func(f *fake) { f.keys = slices.Repeat([]*rnsignv1.Key{key}, 20_000) }) // Over 4 MiB.
	keys := must(connectTo(t, rnsign.Config{}, server).Keys(t.Context()))
	equal(t, len(keys), 20_000)
	equal(t, slices.Equal(keys[0].Versions, []rnsign.KeyVersion{{Version: 1}, {Version: 2}}), true)
}
