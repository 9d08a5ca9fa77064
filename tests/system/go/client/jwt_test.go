package client

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign"
	"rnsign.invalid/rnsign/rnsignv1"
)

var claims = map[string]any{"sub": "billing"}

// issue gets a token, and verifies it with the key that its kid names.
func issue(t *testing.T, client *rnsign.Client, options ...rnsign.Option) (*jwt.Token, error) {
	text, err := client.JWT(t.Context(), "k", claims, options...)
	if err != nil {
		return nil, err
	}
	return jwt.Parse(text, func(token *jwt.Token) (any, error) {
		for _, key := range []*rsa.PrivateKey{first, second} {
			if strings.HasSuffix(kidOf(token), fingerprintOf(key)) {
				return key.Public(), nil
			}
		}
		return nil, errors.New("an unknown kid")
	})
}

func kidOf(token *jwt.Token) string { return token.Header["kid"].(string) }

func TestJWT(t *testing.T) {
	t.Parallel()
	client := newFolder(t).serve(t, "").connect()
	for _, algorithm := range algorithms {
		token := must(issue(t, client, rnsign.WithAlgorithm(algorithm)))
		equal(t, fmt.Sprint(token.Header), fmt.Sprintf("map[alg:%s kid:%s typ:JWT]", algorithm, fingerprintOf(first)))
		equal(t, fmt.Sprint(token.Claims), "map[sub:billing]")
	}
	equal(t, must(issue(t, client, rnsign.WithHeader("typ", "at+jwt"), rnsign.Bulk())).Header["typ"], "at+jwt")

	for _, bad := range []any{nil, "text", []byte("{}"), json.RawMessage("[]"), json.RawMessage("{"), func() {}} {
		fails(t, errorOf(client.JWT(t.Context(), "k", bad)), codes.InvalidArgument, "the claims")
	}
	for words, option := range map[string]rnsign.Option{
		`cannot set "kid"`: rnsign.WithHeader("kid", "mine"),
		`cannot set "alg"`: rnsign.WithHeader("alg", "none"),
		"the header":       rnsign.WithHeader("x", func() {}),
		"WithVersion":      rnsign.WithVersion(1),
	} {
		fails(t, errorOf(issue(t, client, option)), codes.InvalidArgument, words)
	}
	fails(t, errorOf(client.JWT(t.Context(), "missing", claims)), codes.NotFound, "missing")
}

func TestJWTFollowsARotationOnReplicasThatReloadInTurn(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	ahead, behind := f.serve(t, ""), f.serve(t, "")
	client := connect(t, rnsign.Config{Address: addressesOf(ahead, behind)})
	var count atomic.Int32
	var isOver atomic.Bool
	issued := background(func() error {
		return errors.Join(together(8, func(int) (err error) {
			for ; err == nil && !isOver.Load(); count.Add(1) {
				_, err = issue(t, client)
			}
			return err
		})...)
	})
	for _, step := range []func(){
		func() { f.putKey("keys/k/2.pem", second) },
		ahead.reload,
		func() { f.rnsign(t, "retire", "--keys", "keys", "k", "1"); ahead.reload() },
		behind.reload,
	} {
		step()
		goal := count.Load() + 200
		until(t, func() bool { return count.Load() >= goal })
	}
	isOver.Store(true)
	succeeds(t, issued())
	equal(t, kidOf(must(issue(t, client))), fingerprintOf(second))
}

// A lone caller's requests go to the replicas in strict turn, which is how a livelock would begin.
func TestJWTWhileReplicasDisagree(t *testing.T) {
	t.Parallel()
	onlyFirst, both := replica{versions: versions(first), active: 1}, versions(first, second)
	rotated, retired := replica{versions: both, active: 2}, replica{versions: both, active: 2, retired: 1}
	for name, replicas := range map[string][]replica{
		"one has not switched":    {{versions: both, active: 1}, rotated},
		"one lacks the version":   {onlyFirst, rotated},
		"one has retired the old": {onlyFirst, retired},
		"one number, two keys":    {onlyFirst, {versions: versions(second), active: 1}},
		"three":                   {onlyFirst, retired, onlyFirst},
		"four":                    {onlyFirst, retired, retired, retired},
		"no fingerprints":         {{versions: versions(first), active: 1, isOld: true}, {versions: both, active: 2, isOld: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var fakes []*fake
			for _, r := range replicas {
				fakes = append(fakes, newFake(t, r))
			}
			client := connectTo(t, rnsign.Config{}, fakes...)
			for i := range 24 {
				succeeds(t, errorOf(issue(t, client)))
				for range i % 4 { // Shifts whose turn it is.
					must(client.PublicKey(t.Context(), "k"))
				}
			}
			succeeds(t, errors.Join(together(50, func(int) error { return errorOf(issue(t, client)) })...))
		})
	}
}

func TestJWTGivesUpAfterRetryFor(t *testing.T) {
	t.Parallel()
	// A key signs that the server never shows.
	server := newFake(t, replica{})
	client := connectTo(t, rnsign.Config{RetryFor: 300 * time.Millisecond}, server)
	third := newKey()
	server.change(func(f *fake) {
		f.replica.after = func(_ [][]byte, reply *rnsignv1.SignBatchResponse) { reply.KeyFingerprint = fingerprintOf(third) }
	})
	began := time.Now()
	fails(t, errorOf(issue(t, client)), codes.Unavailable, `the replicas disagree about key "k" version 1`)
	equal(t, time.Since(began) >= 300*time.Millisecond, true)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	fails(t, errorOf(connectTo(t, rnsign.Config{}, server).JWT(ctx, "k", claims)), codes.DeadlineExceeded, "")
}

func TestJWTFetchesAKeyOnceAndSeesANewKid(t *testing.T) {
	t.Parallel()
	server := newFake(t, replica{})
	client := connectTo(t, rnsign.Config{}, server)
	burst := func() (fetches int) {
		before := server.fetched()
		succeeds(t, errors.Join(together(50, func(int) error { return errorOf(issue(t, client)) })...))
		return server.fetched() - before
	}
	equal(t, burst(), 1)
	server.change(func(f *fake) { f.replica = replica{versions: versions(first, second), active: 2} })
	equal(t, burst(), 1)

	before := len(server.requests())
	equal(t, kidOf(must(issue(t, client))), fingerprintOf(second))
	equal(t, len(server.requests()), before+1)

	server.change(func(f *fake) { f.replica.kidPrefix = "renamed-" })
	time.Sleep(10 * time.Second)
	equal(t, kidOf(must(issue(t, client))), "renamed-"+fingerprintOf(second))
}
