// The Go client as its users see it: against rnsignd, which must be on the PATH, and against fake
// servers for what rnsignd cannot be made to do on cue.
package client

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"rnsign.invalid/rnsign"
)

var (
	first, second = newKey(), newKey()
	hello         = []byte("hello")
	algorithms    = []rnsign.Algorithm{rnsign.RS256, rnsign.RS384, rnsign.RS512, rnsign.PS256, rnsign.PS384, rnsign.PS512}
)

func newKey() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fingerprintOf(key *rsa.PrivateKey) string {
	return base64url(must((&jose.JSONWebKey{Key: key.Public()}).Thumbprint(crypto.SHA256)))
}

// connect gives a client that is closed when the test ends.
func connect(t testing.TB, config rnsign.Config) *rnsign.Client {
	t.Helper()
	config.IgnoreEnvironment = true
	client, err := rnsign.NewClient(config)
	succeeds(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails gives the error, which must have that code and mention those words.
func fails(t testing.TB, err error, code codes.Code, words string) *rnsign.Error {
	t.Helper()
	failure, ok := errors.AsType[*rnsign.Error](err)
	if !ok || failure.Code != code || status.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v and %q", err, code, words)
	}
	return failure
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func until(t testing.TB, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("it did not happen in time")
		}
	}
}

// verify checks an RS256 signature.
func verify(key *rsa.PrivateKey, message, signature []byte) error {
	digest := sha256.Sum256(message)
	return rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature)
}

// signs gets a signature from the key "k", which must be first's.
func signs(t testing.TB, client *rnsign.Client, message []byte) error {
	signature, err := client.Sign(t.Context(), "k", message)
	if err != nil {
		return err
	}
	return verify(first, message, signature)
}

func number(i int) []byte { return fmt.Append(nil, i) }

// numbers reuses one buffer.
func numbers(count int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		buffer := make([]byte, 0, 20)
		for i := 0; i < count && yield(fmt.Append(buffer, i)); i++ {
		}
	}
}

// together runs work in count goroutines, and gives what each returned.
func together(count int, work func(int) error) []error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { errs[i] = work(i) })
	}
	running.Wait()
	return errs
}

// background starts work, and gives a function that waits for its error.
func background(work func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return func() error { return <-result }
}
