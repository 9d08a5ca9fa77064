// Package rnsign gets RSA signatures from rnsignd, a server that keeps the private keys.
//
// A program makes one [Client] and shares it among its goroutines, whose calls then travel as
// batches. [Client.JWT] issues tokens and follows a key's rotation. [Client.Signer] gives a
// [crypto.Signer] for libraries that expect a local key.
package rnsign

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"
)

// Config says how to reach the server. Its zero value takes all of that from the environment.
type Config struct {
	// Address is HOST:PORT, several of those with commas between, or unix:PATH. Calls are spread
	// over all the healthy replicas that it stands for. If it is empty, RNSIGN_SERVER is used.
	Address string

	// TLS names PEM files, which are read again when they change. TLSConfig is for a program that
	// manages its own certificates. At most one may be set.
	//
	// If neither is, RNSIGN_TLS_CA, RNSIGN_TLS_CERT, RNSIGN_TLS_KEY and RNSIGN_TLS_SERVER_NAME
	// stand for the fields of TLS, and RNSIGN_TLS=1 for a TLS with no fields. If none of those is
	// set either, the connection is not encrypted.
	TLS       *TLS
	TLSConfig *tls.Config

	// IgnoreEnvironment keeps the client from reading any RNSIGN_ variable.
	IgnoreEnvironment bool

	// Timeout limits each try of a call, whatever its context allows. Zero means 5 minutes.
	Timeout time.Duration

	// RetryFor is how long a call waits for a server that is lost. Zero means 30 seconds, and a
	// negative value that no call waits.
	RetryFor time.Duration

	// DisableMerging gives each call a request, and so a line in the audit log, of its own.
	DisableMerging bool
}

// A Client calls one server, or its replicas in turn. It is safe for concurrent use.
//
// A call that fails returns an [*Error].
type Client struct {
	connection *connection
	merger     *merger // Nil if merging is disabled.
	tokenKeys  *keyCache
}

// NewClient checks the configuration and reads the TLS files. The first call connects.
func NewClient(config Config) (*Client, error) {
	connection, err := open(config)
	if err != nil {
		return nil, fmt.Errorf("rnsign: %w", err)
	}
	client := &Client{connection: connection, tokenKeys: newKeyCache(connection)}
	if !config.DisableMerging {
		client.merger = newMerger(connection)
	}
	return client, nil
}

// Close ends the calls that are under way, and fails all later ones, with the code Canceled.
func (c *Client) Close() error {
	return c.connection.close()
}

func open(config Config) (*connection, error) {
	if config.Timeout < 0 {
		return nil, errors.New("Config.Timeout is negative")
	}
	target, err := config.target()
	if err != nil {
		return nil, err
	}
	security, err := config.security()
	if err != nil {
		return nil, err
	}
	return newConnection(target, security, config.Timeout, config.RetryFor)
}
