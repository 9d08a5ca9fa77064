package rnsign

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"rnsign.invalid/rnsign/rnsignv1"
)

const (
	leastBatch, mostBatch = 64, 2048
	mostBatchesInFlight   = 8
	quickReply            = 200 * time.Millisecond
)

// SignMany yields a signature for each message, in order, all by one key and version even if the
// key is rotated meanwhile. A failure is yielded once, with a nil signature, and ends the sequence.
//
// It keeps several batches in flight, as bulk work, and waits for a server that is lost or busy. It
// reads at most 16,384 messages ahead, so messages may be endless, and may reuse one buffer.
//
// It takes [WithAlgorithm], [WithVersion], [WithFingerprint] and [Prehashed].
func (c *Client) SignMany(ctx context.Context, key string, messages iter.Seq[[]byte], options ...Option) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p, err := c.newPipeline(ctx, key, options)
		if err == nil {
			p.yield = yield
			err = p.run(ctx, messages)
		}
		if err != nil && err != errStopped {
			yield(nil, err)
		}
	}
}

// errStopped means that the caller wants no more signatures.
var errStopped = errors.New("stopped")

// A pipeline's batches start small and grow while replies are quick. Fewer are sent after a refusal.
type pipeline struct {
	connection *connection
	settings   settings
	yield      func([]byte, error) bool

	inFlight          []*batch // Oldest first.
	window, batchSize int
	delivered         int
}

type batch struct {
	digests [][]byte

	done    chan struct{} // Closed once the first try has set what follows.
	results []Result
	origin  origin
	err     error
	took    time.Duration
}

func (c *Client) newPipeline(ctx context.Context, key string, options []Option) (*pipeline, error) {
	s, err := settle("SignMany", key, options, optionAlgorithm, optionVersion, optionFingerprint, optionPrehashed)
	if err != nil {
		return nil, err
	}
	public, err := c.publicKey(ctx, s)
	if err != nil {
		return nil, err
	}
	s.version, s.fingerprint = public.Version, cmp.Or(s.fingerprint, public.Fingerprint)
	s.priority = rnsignv1.Priority_PRIORITY_BULK
	return &pipeline{connection: c.connection, settings: s, window: 2, batchSize: leastBatch}, nil
}

func (p *pipeline) run(ctx context.Context, messages iter.Seq[[]byte]) error {
	var digests [][]byte
	var badMessage error
	for message := range messages {
		digest, err := p.settings.digestOf(message)
		if err != nil {
			badMessage = err
			break
		}
		if digests = append(digests, digest); len(digests) < p.batchSize {
			continue
		}
		p.start(ctx, digests)
		digests = nil
		for len(p.inFlight) >= p.window {
			if err := p.deliverOldest(ctx); err != nil {
				return err
			}
		}
	}
	if len(digests) > 0 {
		p.start(ctx, digests)
	}
	for len(p.inFlight) > 0 {
		if err := p.deliverOldest(ctx); err != nil {
			return err
		}
	}
	if badMessage != nil {
		return p.atNextItem(badMessage)
	}
	return nil
}

func (p *pipeline) start(ctx context.Context, digests [][]byte) {
	b := &batch{digests: digests, done: make(chan struct{})}
	p.inFlight = append(p.inFlight, b)
	go func() {
		defer close(b.done)
		p.send(ctx, b)
	}()
}

func (p *pipeline) send(ctx context.Context, b *batch) {
	began := time.Now()
	b.results, b.origin, b.err = p.connection.signBatch(ctx, p.settings.route, b.digests)
	b.took = time.Since(began)
}

// deliverOldest is alone in sending a batch again, so later ones never take the oldest one's turn.
func (p *pipeline) deliverOldest(ctx context.Context) error {
	b := p.inFlight[0]
	p.inFlight = p.inFlight[1:]
	<-b.done
	if b.err == nil {
		p.window = min(p.window+1, mostBatchesInFlight)
		if b.took < quickReply {
			p.batchSize = min(2*len(b.digests), mostBatch)
		}
	}
	for retry := (retry{connection: p.connection, isJob: true}); b.err != nil; p.send(ctx, b) {
		p.window = max(p.window/2, 1)
		if err := retry.after(ctx, b.err); err != nil {
			return err
		}
	}

	if err := b.origin.check(p.settings.key, p.settings.fingerprint); err != nil {
		return err
	}
	for _, result := range b.results {
		if result.Err != nil {
			return p.atNextItem(result.Err)
		}
		if !p.yield(result.Signature, nil) {
			return errStopped
		}
		p.delivered++
	}
	return nil
}

func (p *pipeline) atNextItem(err error) error {
	failure := asError(err)
	return errorf(failure.Code, "item %d: %s", p.delivered, failure.Message)
}
