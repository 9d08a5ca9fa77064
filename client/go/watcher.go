package rnsign

import (
	"context"
	"time"

	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/resolver"
)

const (
	watchInterval  = time.Second
	lookUpInterval = 30 * time.Second // While no connection is lost.
	lookUpTimeout  = 10 * time.Second
)

// A watcher tells gRPC which connections to hold, as names and TLS files change.
//
// gRPC's own resolver will not do. It looks a name up at most every 30 seconds, in which all the
// replicas may be replaced, and only a setting for the whole process changes that.
type watcher struct {
	target   target
	security tlsSource // Nil without TLS.
}

func (watcher) Scheme() string { return "rnsign" }

func (w watcher) Build(_ resolver.Target, channel resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	ctx, stop := context.WithCancel(context.Background())
	running := &watch{watcher: w, channel: channel, lost: make(chan struct{}, 1), stop: stop}
	go running.run(ctx)
	return running, nil
}

// A watch lasts until the channel is closed or falls idle.
type watch struct {
	watcher
	channel resolver.ClientConn
	lost    chan struct{} // Holds a value if a connection has failed since the last look-up.
	stop    context.CancelFunc

	sockets  []string
	lookedUp time.Time
}

func (w *watch) ResolveNow(resolver.ResolveNowOptions) {
	select {
	case w.lost <- struct{}{}:
	default:
	}
}

func (w *watch) Close() { w.stop() }

func (w *watch) run(ctx context.Context) {
	for {
		isRenewed := w.security != nil && w.security.renew()
		if isFound := w.needsLookUp() && w.lookUp(ctx); isFound || (isRenewed && w.sockets != nil) {
			w.publish()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
	}
}

func (w *watch) needsLookUp() bool {
	if w.sockets == nil || !w.target.hasNames {
		return w.sockets == nil
	}
	select {
	case <-w.lost:
		return true
	default:
		return time.Since(w.lookedUp) >= lookUpInterval
	}
}

// lookUp keeps the old sockets if it fails, since the replicas may outlive their DNS server.
func (w *watch) lookUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	w.lookedUp = time.Now()
	sockets, err := w.target.lookUp(ctx)
	if err != nil {
		w.channel.ReportError(err)
		return false
	}
	w.sockets = sockets
	return true
}

// publish makes the TLS settings part of each address. After a renewal gRPC therefore sees new
// addresses: it connects afresh, and lets the calls in flight finish on the old connections.
func (w *watch) publish() {
	type tlsKey struct{}
	var settings *attributes.Attributes
	if w.security != nil {
		settings = attributes.New(tlsKey{}, opaque{w.security.current()})
	}
	var state resolver.State
	for _, socket := range w.sockets {
		address := resolver.Address{Addr: socket, Attributes: settings}
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{address}})
	}
	// gRPC refuses only a state with no address, or any state once it is closed.
	_ = w.channel.UpdateState(state)
}

// An opaque value can be compared, and shows nothing in gRPC's logs.
type opaque struct{ value any }

func (opaque) String() string { return "opaque" }
