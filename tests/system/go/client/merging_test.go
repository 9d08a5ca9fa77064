package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"rnsign.invalid/rnsign"
	"rnsign.invalid/rnsign/rnsignv1"
)

// slowly keeps requests in flight, so that later calls gather.
func slowly(context.Context, [][]byte) error {
	time.Sleep(20 * time.Millisecond)
	return nil
}

func isDigestOf(i int, digest []byte) bool {
	want := sha256.Sum256(number(i))
	return bytes.Equal(digest, want[:])
}

func TestConcurrentCallsShareRequests(t *testing.T) {
	t.Parallel()
	for _, isDisabled := range []bool{false, true} {
		server := newFake(t, replica{before: slowly})
		client := connectTo(t, rnsign.Config{DisableMerging: isDisabled}, server)
		succeeds(t, errors.Join(together(200, func(i int) error { return signs(t, client, number(i)) })...))
		sizes := server.requests()
		if isDisabled && len(sizes) != 200 || !isDisabled && (len(sizes) > 100 || slices.Max(sizes) > 32) {
			t.Errorf("the requests had %v items", sizes)
		}
	}
}

func TestALoneCallLeavesAtOnce(t *testing.T) {
	t.Parallel()
	client := connectTo(t, rnsign.Config{}, newFake(t, replica{before: func(context.Context, [][]byte) error {
		return status.Error(codes.NotFound, "")
	}}))
	quickest := time.Hour
	for range 500 {
		began := time.Now()
		fails(t, signs(t, client, hello), codes.NotFound, "")
		quickest = min(quickest, time.Since(began))
	}
	if quickest >= time.Millisecond {
		t.Errorf("the quickest call took %v", quickest)
	}
}

func TestCallsOfEveryKindGetTheirOwnSignatures(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.putKey("keys/k/2.pem", second)
	client, keys := f.serve(t, "").connect(), versions(first, second)
	succeeds(t, errors.Join(together(3000, func(i int) error {
		algorithm, version := algorithms[i/2%6], uint32(1+i%2)
		signature, err := client.Sign(t.Context(), "k", number(i), rnsign.WithAlgorithm(algorithm), rnsign.WithVersion(version))
		if err != nil {
			return err
		}
		return jwt.GetSigningMethod(string(algorithm)).Verify(string(number(i)), signature, keys[version].Public())
	})...))
}

func TestACancelledCallEndsAlone(t *testing.T) {
	t.Parallel()
	// The server holds every request, and gives up the first of each batch's calls.
	var cancels [100]context.CancelFunc
	var contexts [100]context.Context
	for i := range contexts {
		contexts[i], cancels[i] = context.WithCancel(t.Context())
	}
	var arrived, batches, ended atomic.Int32
	release := make(chan struct{})
	server := newFake(t, replica{before: func(_ context.Context, digests [][]byte) error {
		for i, cancel := range cancels {
			if len(digests) > 1 && isDigestOf(i, digests[0]) {
				batches.Add(1)
				cancel()
			}
		}
		arrived.Add(int32(len(digests)))
		<-release
		return nil
	}})
	client := connectTo(t, rnsign.Config{}, server)
	finished := background(func() error {
		return errors.Join(together(100, func(i int) error {
			signature, err := client.Sign(contexts[i], "k", number(i))
			if contexts[i].Err() != nil && errors.Is(err, context.Canceled) {
				ended.Add(1)
				return nil
			}
			return errors.Join(err, verify(first, number(i), signature))
		})...)
	})
	until(t, func() bool { return arrived.Load() == 100 && ended.Load() == batches.Load() })
	close(release)
	succeeds(t, finished())
	equal(t, batches.Load() > 0, true)
	equal(t, arrived.Load(), 100) // None was sent again.
}

func TestARequestEndsWithItsLastCall(t *testing.T) {
	t.Parallel()
	var open atomic.Int32
	server := newFake(t, replica{before: func(ctx context.Context, digests [][]byte) error {
		open.Add(int32(len(digests)))
		<-ctx.Done()
		open.Add(-int32(len(digests)))
		return ctx.Err()
	}})
	client := connectTo(t, rnsign.Config{}, server)
	ctx, cancel := context.WithCancel(t.Context())
	go together(50, func(i int) error { return errorOf(client.Sign(ctx, "k", number(i))) })
	until(t, func() bool { return open.Load() == 50 }) // Stuck requests hold no call back.
	cancel()
	until(t, func() bool { return open.Load() == 0 })

	before := len(server.requests())
	fails(t, errorOf(client.Sign(ctx, "k", hello)), codes.Canceled, "")
	equal(t, len(server.requests()), before)

	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	equal(t, errors.Is(errorOf(client.Sign(ctx, "k", hello)), context.DeadlineExceeded), true)
	hasty := connect(t, rnsign.Config{Address: server.address, Timeout: 50 * time.Millisecond})
	fails(t, signs(t, hasty, hello), codes.DeadlineExceeded, "")

	until(t, func() bool { return open.Load() == 0 })
	go func() {
		for open.Load() < 3 {
			time.Sleep(time.Millisecond)
		}
		client.Close()
	}()
	for _, err := range together(500, func(i int) error { return signs(t, client, number(i)) }) {
		fails(t, err, codes.Canceled, "the client is closed")
	}
	fails(t, errorOf(client.JWT(t.Context(), "k", claims)), codes.Canceled, "the client is closed")
	succeeds(t, client.Close())
}

func TestAnItemFailsAlone(t *testing.T) {
	t.Parallel()
	failSeventy := func(digests [][]byte, reply *rnsignv1.SignBatchResponse) {
		for i, digest := range digests {
			if isDigestOf(70, digest) {
				reply.Signatures[i] = nil
				reply.Errors = []*rnsignv1.ItemError{{Index: uint32(i), Code: int32(codes.Internal), Message: "seventy"}}
			}
		}
	}
	client := connectTo(t, rnsign.Config{}, newFake(t, replica{before: slowly, after: failSeventy}))
	errs := together(100, func(i int) error { return signs(t, client, number(i)) })
	fails(t, errs[70], codes.Internal, "seventy")
	succeeds(t, errors.Join(slices.Delete(errs, 70, 71)...))
}

func TestTheCallsOfARefusedBatchGoAlone(t *testing.T) {
	t.Parallel()
	server := newFake(t, replica{before: func(ctx context.Context, digests [][]byte) error {
		if len(digests) > 1 {
			return status.Error(codes.ResourceExhausted, "room for one")
		}
		return slowly(ctx, digests)
	}})
	client := connectTo(t, rnsign.Config{}, server)
	succeeds(t, errors.Join(together(100, func(i int) error { return signs(t, client, number(i)) })...))
	equal(t, slices.Max(server.requests()) > 1, true)
}

// Run it with: go test -run NONE -bench . ./client
func BenchmarkSign(b *testing.B) {
	address := newFolder(b).serve(b, "").address
	for _, run := range []struct {
		name       string
		goroutines int
		isAlone    bool
	}{{"1/merged", 1, false}, {"1/alone", 1, true}, {"256/merged", 256, false}, {"256/alone", 256, true}} {
		b.Run(run.name, func(b *testing.B) {
			client := connect(b, rnsign.Config{Address: address, DisableMerging: run.isAlone})
			var started atomic.Int64
			succeeds(b, errors.Join(together(run.goroutines, func(int) (err error) {
				for err == nil && started.Add(1) <= int64(b.N) {
					_, err = client.Sign(b.Context(), "k", hello)
				}
				return err
			})...))
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "signatures/s")
		})
	}
}
