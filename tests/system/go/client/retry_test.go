package client

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"rnsign.invalid/rnsign"
)

// refusing refuses that many requests, with a hint of 5 ms.
func refusing(count int32, code codes.Code) replica {
	var seen atomic.Int32
	return replica{before: func(ctx context.Context, _ [][]byte) error {
		if seen.Add(1) > count {
			return nil
		}
		grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "5"))
		return status.Error(code, "busy")
	}}
}

func signsMany(t *testing.T, client *rnsign.Client, count int) error {
	seen := 0
	for signature, err := range client.SignMany(t.Context(), "k", numbers(count)) {
		if err != nil {
			return err
		}
		if err := verify(first, number(seen), signature); err != nil {
			return err
		}
		seen++
	}
	equal(t, seen, count)
	return nil
}

func TestABusyServer(t *testing.T) {
	t.Parallel()
	to := func(r replica, retryFor time.Duration) *rnsign.Client {
		return connectTo(t, rnsign.Config{RetryFor: retryFor}, newFake(t, r))
	}
	// A single call is told, with the hint.
	equal(t, fails(t, signs(t, to(refusing(1, codes.ResourceExhausted), 0), hello), codes.ResourceExhausted, "busy").RetryAfter, 5*time.Millisecond)
	equal(t, fails(t, signs(t, to(refusing(4, codes.Unavailable), 0), hello), codes.Unavailable, "busy").RetryAfter, 5*time.Millisecond)
	succeeds(t, signs(t, to(refusing(3, codes.Unavailable), 0), hello))

	// A job waits for a queue up to RetryFor, and for a quota without limit.
	succeeds(t, signsMany(t, to(refusing(8, codes.Unavailable), 0), 130))
	fails(t, signsMany(t, to(refusing(1000, codes.Unavailable), 20*time.Millisecond), 130), codes.Unavailable, "busy")
	succeeds(t, signsMany(t, to(refusing(30, codes.ResourceExhausted), 20*time.Millisecond), 130))
}

func TestAQuota(t *testing.T) {
	t.Parallel()
	f, _, _ := serveTLS(t)
	server := f.serve(t, mutualTLS+"quota = 100")
	client := connect(t, rnsign.Config{Address: server.address, TLS: f.tls("billing"), RetryFor: -1})
	began := time.Now()
	succeeds(t, signsMany(t, client, 500))
	equal(t, time.Since(began) > time.Second, true)

	err := errors.Join(together(500, func(i int) error { return signs(t, client, number(i)) })...)
	equal(t, fails(t, err, codes.ResourceExhausted, "quota").RetryAfter > 0, true)
}

func TestNoCallFailsWhenReplicasDie(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	one, other := f.serve(t, ""), f.serve(t, "")
	client := connect(t, rnsign.Config{Address: addressesOf(one, other)})
	var count atomic.Int32
	var isOver atomic.Bool
	finished := background(func() error {
		return errors.Join(together(9, func(i int) (err error) {
			for ; err == nil && !isOver.Load(); count.Add(1) {
				if i == 0 {
					err = signsMany(t, client, 500)
				} else {
					err = signs(t, client, number(i))
				}
			}
			return err
		})...)
	})
	for _, step := range []func(){func() {}, one.kill, func() { other.kill(); f.serveAt(t, one.address, "") }} {
		step()
		goal := count.Load() + 200
		until(t, func() bool { return count.Load() >= goal })
	}
	isOver.Store(true)
	succeeds(t, finished())
}

func TestASickReplicaGetsNoCalls(t *testing.T) {
	t.Parallel()
	sick, well := newFake(t, replica{}), newFake(t, replica{})
	sick.health.Shutdown()
	client := connect(t, rnsign.Config{Address: sick.address + "," + well.address})
	for range 20 {
		succeeds(t, signs(t, client, hello))
	}
	equal(t, len(sick.requests()), 0)
	succeeds(t, signs(t, connect(t, rnsign.Config{Address: sick.address}), hello)) // It has no other.
	sick.health.Resume()
	until(t, func() bool { succeeds(t, signs(t, client, hello)); return len(sick.requests()) > 1 })
}

func TestHowLongACallWaitsForAServer(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	address := "unix:" + f.path("s")
	began := time.Now()
	fails(t, signs(t, connect(t, rnsign.Config{Address: address}), hello), codes.Unavailable, "no such file")
	equal(t, time.Since(began) < 10*time.Second, true)

	server := f.serveAt(t, address, "")
	patient, hasty := server.connect(), connect(t, rnsign.Config{Address: address, RetryFor: time.Second})
	succeeds(t, errors.Join(signs(t, patient, hello), signs(t, hasty, hello)))
	server.kill()
	began = time.Now()
	fails(t, signs(t, hasty, hello), codes.Unavailable, "connection refused")
	equal(t, time.Since(began) >= time.Second && time.Since(began) < 15*time.Second, true)

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	fails(t, errorOf(patient.Sign(ctx, "k", hello)), codes.DeadlineExceeded, "connection refused")
}

func TestAddressesMayBeNames(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(newFake(t, replica{}).address)
	for _, address := range []string{"localhost:" + port, "dns:///localhost:" + port, "localhost:" + port + ", 127.0.0.1:" + port} {
		succeeds(t, signs(t, connect(t, rnsign.Config{Address: address}), hello))
	}
}
