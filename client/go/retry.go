package rnsign

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
)

const (
	longestPause = 500 * time.Millisecond
	// A single call offers itself to this many full queues, which may be different replicas'.
	mostRefusals = 4
	// How long a failure that looks final must last: long enough to have met every replica, or
	// else for a name to be looked up again or a server restarted.
	timeToConfirm, timeToRecover = 100 * time.Millisecond, 2 * time.Second
)

// A retry decides whether a call that has failed is sent again, and when.
//
// A single call waits for a server that is lost, and a busy server's refusal is its caller's to
// see. A batch of a job waits for a busy server too, and for a quota however long that takes.
type retry struct {
	connection *connection
	isJob      bool

	last                        *Error
	pause                       time.Duration
	refusals                    int
	failingSince, hopelessSince time.Time
}

// withRetries makes a single call.
func withRetries[Reply any](ctx context.Context, c *connection, try func() (Reply, error)) (Reply, error) {
	retry := retry{connection: c}
	for {
		reply, err := try()
		if err == nil {
			return reply, nil
		}
		if err := retry.after(ctx, err); err != nil {
			return reply, err
		}
	}
}

// after returns nil when it is time for the next try, or else the error with which the call ends.
func (r *retry) after(ctx context.Context, err error) error {
	failure := asError(err)
	switch hasHint := failure.RetryAfter > 0; {
	case ctx.Err() != nil:
		return r.interrupted(ctx)
	case hasHint && failure.Code == codes.ResourceExhausted:
		if !r.isJob {
			return failure
		}
		r.failingSince = time.Time{}
		return r.sleep(ctx, failure, failure.RetryAfter)
	case hasHint:
		if r.refusals++; !r.isJob && r.refusals == mostRefusals {
			return failure
		}
	case !failure.isServerLost() || r.isHopeless(failure):
		return failure
	}
	return r.backOff(ctx, failure, longestPause)
}

// backOff is like after, for a failure that is known to be worth another try.
func (r *retry) backOff(ctx context.Context, failure *Error, longest time.Duration) error {
	if r.failingSince.IsZero() {
		r.failingSince = time.Now()
	}
	left := r.connection.retryFor - time.Since(r.failingSince)
	if left <= 0 {
		return failure
	}
	r.pause = min(max(2*r.pause, time.Millisecond), longest)
	return r.sleep(ctx, failure, min(max(r.pause, failure.RetryAfter), left))
}

// isHopeless spares a wrong address or wrong TLS settings the whole wait. A job that has begun has
// more to lose, so it waits even for a handshake to work again.
func (r *retry) isHopeless(failure *Error) bool {
	wasAnswered := r.connection.wasAnswered.Load()
	looksFinal := strings.Contains(failure.Message, handshakeFailed) ||
		!wasAnswered && strings.Contains(failure.Message, cannotConnect)
	if r.isJob || !looksFinal {
		r.hopelessSince = time.Time{}
		return false
	}
	if r.hopelessSince.IsZero() {
		r.hopelessSince = time.Now()
	}
	if wasAnswered || r.connection.hasNames {
		return time.Since(r.hopelessSince) >= timeToRecover
	}
	return time.Since(r.hopelessSince) >= timeToConfirm
}

func (r *retry) sleep(ctx context.Context, failure *Error, pause time.Duration) error {
	r.last = failure
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return r.interrupted(ctx)
	case <-r.connection.life.Done():
		return closedError()
	}
}

// interrupted says what the call was waiting for when its context ended.
func (r *retry) interrupted(ctx context.Context) *Error {
	failure := asError(ctx.Err())
	if r.last != nil {
		failure.Message += "; the last try gave: " + r.last.Message
	}
	return failure
}
