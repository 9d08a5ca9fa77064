package rnsign

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
)

// gRPC hands on only the text of a connection's error, so these words mark what went wrong.
const (
	cannotConnect   = "cannot connect"
	handshakeFailed = "the TLS handshake failed"
)

// A dialer connects directly, whatever proxy the environment names.
type dialer struct{ usesTLS bool }

func (d dialer) dial(ctx context.Context, socket string) (net.Conn, error) {
	network := "tcp"
	if path, ok := strings.CutPrefix(socket, unixPrefix); ok {
		network, socket = "unix", path
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, socket)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cannotConnect, err)
	}
	if d.usesTLS {
		return conn, nil
	}
	return &newConn{Conn: conn, explain: func(err error) error {
		return fmt.Errorf("%s: %s hung up, as it would if it expects TLS: %v", cannotConnect, socket, err)
	}}, nil
}

// A handshaker makes each handshake with the TLS settings of the moment.
type handshaker struct {
	credentials.TransportCredentials // For all but the handshake.
	source                           tlsSource
}

func newHandshaker(source tlsSource) handshaker {
	return handshaker{credentials.NewTLS(source.current()), source}
}

func (h handshaker) Clone() credentials.TransportCredentials { return newHandshaker(h.source) }

func (h handshaker) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := credentials.NewTLS(h.source.current()).ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, explainHandshake(err)
	}
	// In TLS 1.3 the server judges the client's certificate after the client's handshake has ended.
	return &newConn{Conn: conn, explain: explainHandshake}, info, nil
}

// explainHandshake tells a refusal, which is likely to last, from a connection that broke.
func explainHandshake(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: the server's certificate is not accepted: %v", handshakeFailed, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s: the server does not use TLS: %v", handshakeFailed, err)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%s: the server refuses this client or its certificate: %v", handshakeFailed, alert.Err)
	}
	return fmt.Errorf("%s: the server hung up during the TLS handshake: %v", cannotConnect, err)
}

// A newConn explains the errors that come before the server's first byte of HTTP/2.
type newConn struct {
	net.Conn
	explain   func(error) error
	isGreeted atomic.Bool
}

func (c *newConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.isGreeted.Store(true)
	} else if err != nil && !c.isGreeted.Load() {
		err = c.explain(err)
	}
	return n, err
}

func (c *newConn) Write(buffer []byte) (int, error) {
	n, err := c.Conn.Write(buffer)
	if err != nil && !c.isGreeted.Load() {
		// The connection is broken, but the server's reason may be waiting to be read.
		if _, reason := c.Read(make([]byte, 1)); reason != nil {
			err = reason
		}
	}
	return n, err
}
