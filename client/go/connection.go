package rnsign

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // Makes healthCheckConfig work.
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"rnsign.invalid/rnsign/rnsignv1"
)

const (
	inTurn        = `"loadBalancingConfig": [{"round_robin": {}}]`
	amongHealthy  = `"healthCheckConfig": {"serviceName": "rnsign.v1.Signer"}`
	retryHintName = "grpc-retry-pushback-ms"
)

// A connection is a gRPC channel to all the replicas. Each call of its stub is one try, and fails
// with an *Error.
type connection struct {
	stub              rnsignv1.SignerClient
	channel           *grpc.ClientConn
	timeout, retryFor time.Duration
	hasNames          bool
	wasAnswered       atomic.Bool

	life context.Context // Done once the client is closed.
	end  context.CancelFunc
}

func newConnection(target target, security tlsSource, timeout, retryFor time.Duration) (*connection, error) {
	c := &connection{
		timeout:  cmp.Or(timeout, 5*time.Minute),
		retryFor: cmp.Or(retryFor, 30*time.Second),
		hasNames: target.hasNames,
	}
	credentials, authority := insecure.NewCredentials(), target.authority()
	if security != nil {
		credentials, authority = newHandshaker(security), cmp.Or(security.current().ServerName, authority)
	}
	service := "{" + inTurn + "," + amongHealthy + "}"
	if target.isLone() {
		// With no other replica to turn to, a sick server's own answer says more than its health.
		service = "{" + inTurn + "}"
	}
	channel, err := grpc.NewClient("rnsign:///",
		grpc.WithResolvers(watcher{target, security}),
		grpc.WithContextDialer(dialer{usesTLS: security != nil}.dial),
		grpc.WithTransportCredentials(credentials),
		grpc.WithAuthority(authority),
		grpc.WithDefaultServiceConfig(service),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// A machine that dies says nothing, so its calls are given up when it misses a ping.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		// All keys are listed in one reply.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithUnaryInterceptor(c.try),
	)
	if err != nil {
		return nil, err
	}
	c.channel, c.stub = channel, rnsignv1.NewSignerClient(channel)
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

func (c *connection) try(ctx context.Context, method string, request, reply any,
	channel *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var trailer metadata.MD
	err := invoke(ctx, method, request, reply, channel, append(options, grpc.Trailer(&trailer))...)
	if err == nil {
		c.wasAnswered.Store(true)
		return nil
	}
	if c.life.Err() != nil {
		return closedError()
	}
	outcome := status.Convert(err)
	failure := &Error{Code: outcome.Code(), Message: outcome.Message()}
	if hints := trailer.Get(retryHintName); len(hints) == 1 {
		if milliseconds, err := strconv.ParseUint(hints[0], 10, 32); err == nil {
			failure.RetryAfter = time.Duration(max(milliseconds, 1)) * time.Millisecond
		}
	}
	return failure
}

func (c *connection) close() error {
	c.end()
	if err := c.channel.Close(); status.Code(err) != codes.Canceled { // Canceled: closed before.
		return err
	}
	return nil
}
