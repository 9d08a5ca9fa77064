package rnsign

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign/rnsignv1"
)

const (
	// The server keeps queue room for urgent requests of up to 32 items.
	mostUrgentItems, mostBulkItems = 32, 256
	// Calls gather while this many requests are in flight: one being signed, and one on its way.
	window = 2
	// A full batch has nothing to gather. It waits only so that a burst of thousands of goroutines
	// does not overflow the server's queue. All routes share that queue, and so this window.
	windowWhenFull = 8
	// Requests that are unanswered for this long may be stuck, and no longer hold any call back.
	longestHold = 50 * time.Millisecond
)

// A merger lets concurrent calls share requests. A call leaves at once unless others on its route
// are in flight. Otherwise it gathers with those that come after it.
type merger struct {
	connection *connection
	hold       time.Duration

	mutex sync.Mutex      // Also guards every lane, call.place, call.request and request.open.
	lanes map[route]*lane // Only those with calls.
}

// A lane has the calls of one route.
type lane struct {
	route      route
	waiting    list.List  // Of *call, oldest first.
	inFlight   []*request // Oldest first.
	holdsUntil time.Time
	timer      *time.Timer // For holdsUntil.
}

// A call is one try at one digest.
type call struct {
	digest   []byte
	deadline time.Time
	outcome  chan outcome // With room for the one value, as its caller may have gone.

	place   *list.Element // Until it leaves.
	request *request      // Once it has left.
}

type outcome struct {
	signed
	err         error
	mustGoAlone bool
}

// A request has calls that travel together. It has a context of its own, so that no caller's can
// end it for the others.
type request struct {
	calls  []*call
	open   int // The calls that are still waited for.
	cancel context.CancelFunc
}

func newMerger(c *connection) *merger {
	return &merger{connection: c, hold: min(longestHold, c.timeout/10), lanes: map[route]*lane{}}
}

// sign makes one try.
func (m *merger) sign(ctx context.Context, r route, digest []byte) (signed, error) {
	if err := ctx.Err(); err != nil {
		return signed{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.connection.timeout)
	defer cancel()
	c := &call{digest: digest, outcome: make(chan outcome, 1)}
	c.deadline, _ = ctx.Deadline()

	l := m.enter(r, c)
	select {
	case outcome := <-c.outcome:
		if outcome.mustGoAlone {
			return m.connection.signOne(ctx, r, digest)
		}
		return outcome.signed, outcome.err
	case <-ctx.Done():
		m.abandon(l, c)
		return signed{}, ctx.Err()
	}
}

func (m *merger) enter(r route, c *call) *lane {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	l := m.lanes[r]
	if l == nil {
		l = &lane{route: r}
		m.lanes[r] = l
	}
	c.place = l.waiting.PushBack(c)
	m.advance(l)
	return l
}

// abandon keeps a call from being sent, or cancels its request if no other call needs that.
func (m *merger) abandon(l *lane, c *call) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if c.request == nil {
		l.waiting.Remove(c.place)
		m.advance(l)
	} else if c.request.open--; c.request.open == 0 {
		c.request.cancel()
	}
}

// advance sends all that may leave now. It needs the mutex.
func (m *merger) advance(l *lane) {
	most := mostBulkItems
	if l.route.priority == rnsignv1.Priority_PRIORITY_LATENCY {
		most = mostUrgentItems
	}
	for l.waiting.Len() > 0 {
		isFull, limit := l.waiting.Len() >= most, window
		if isFull {
			limit = max(window, windowWhenFull/len(m.lanes))
		}
		if len(l.inFlight) >= limit {
			if wait := time.Until(l.holdsUntil); wait > 0 {
				m.advanceAfter(l, wait)
				return
			}
			if isFull {
				l.inFlight = l.inFlight[1:] // Only one, as the server may just be slow.
			} else {
				l.inFlight = nil
			}
		}
		m.dispatch(l, min(l.waiting.Len(), most))
	}
	if len(l.inFlight) == 0 && m.lanes[l.route] == l {
		delete(m.lanes, l.route)
	}
}

func (m *merger) advanceAfter(l *lane, wait time.Duration) {
	if l.timer != nil {
		return // It is due no later, and then looks again.
	}
	l.timer = time.AfterFunc(wait, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		l.timer = nil
		m.advance(l)
	})
}

// dispatch sends the oldest calls as one request. It needs the mutex.
func (m *merger) dispatch(l *lane, count int) {
	r := &request{calls: make([]*call, count), open: count}
	var deadline time.Time
	for i := range r.calls {
		c := l.waiting.Remove(l.waiting.Front()).(*call)
		r.calls[i], c.request = c, r
		if c.deadline.After(deadline) {
			deadline = c.deadline
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	r.cancel = cancel
	l.inFlight = append(l.inFlight, r)
	l.holdsUntil = time.Now().Add(m.hold)

	go func() {
		defer cancel()
		outcomes := m.send(ctx, l.route, r.calls)
		m.finish(l, r) // First, so that a caller's next call does not find its last one in flight.
		for i, c := range r.calls {
			c.outcome <- outcomes[i]
		}
	}()
}

func (m *merger) finish(l *lane, r *request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	l.inFlight = slices.DeleteFunc(l.inFlight, func(other *request) bool { return other == r })
	m.advance(l)
}

func (m *merger) send(ctx context.Context, r route, calls []*call) []outcome {
	if len(calls) == 1 {
		reply, err := m.connection.signOne(ctx, r, calls[0].digest)
		return []outcome{{signed: reply, err: err}}
	}
	digests := make([][]byte, len(calls))
	for i, c := range calls {
		digests[i] = c.digest
	}
	results, origin, err := m.connection.signBatch(ctx, r, digests)
	outcomes := make([]outcome, len(calls))
	for i := range outcomes {
		if err == nil {
			outcomes[i] = outcome{signed: signed{results[i].Signature, origin}, err: results[i].Err}
		} else if failure := *asError(err); failure.isServerLost() || failure.Code == codes.DeadlineExceeded {
			outcomes[i].err = &failure
		} else {
			// The batch may be to blame, as when a quota has room for only some of its items.
			outcomes[i].mustGoAlone = true
		}
	}
	return outcomes
}
