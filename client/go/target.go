package rnsign

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const unixPrefix = "unix:"

// A target is a parsed Config.Address.
type target struct {
	addresses []string // Each is HOST:PORT, or the only one is unix:PATH.
	hasNames  bool     // Whether some HOST has to be looked up.
	dns       *net.Resolver
}

// parseTarget also takes gRPC's form dns://[SERVER]/HOST:PORT, as the other clients do.
func parseTarget(text string) (target, error) {
	if path, ok := strings.CutPrefix(text, unixPrefix); ok {
		if path = strings.TrimPrefix(path, "//"); path == "" {
			return target{}, fmt.Errorf("%q has no path", text)
		}
		return target{addresses: []string{unixPrefix + path}}, nil
	}

	t := target{dns: net.DefaultResolver}
	if rest, ok := strings.CutPrefix(text, "dns://"); ok {
		var server string
		if server, text, _ = strings.Cut(rest, "/"); server != "" {
			t.dns = resolverAt(server)
		}
	}
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		host, port, err := net.SplitHostPort(address)
		if err != nil || host == "" || strings.HasPrefix(address, unixPrefix) {
			return target{}, fmt.Errorf("the address %q is not HOST:PORT", address)
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return target{}, fmt.Errorf("the port of %q is not a number from 1 to 65535", address)
		}
		if _, err := netip.ParseAddr(host); err != nil {
			t.hasNames = true
		}
		t.addresses = append(t.addresses, address)
	}
	return t, nil
}

func resolverAt(server string) *net.Resolver {
	if _, _, err := net.SplitHostPort(server); err != nil {
		server = net.JoinHostPort(strings.Trim(server, "[]"), "53")
	}
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}
	return &net.Resolver{PreferGo: true, Dial: dial}
}

// isLone reports whether there is one fixed server, and so no other replica to turn to.
func (t target) isLone() bool {
	return len(t.addresses) == 1 && !t.hasNames
}

// authority gives the name that the servers' certificates must have, unless TLS names another.
func (t target) authority() string {
	if strings.HasPrefix(t.addresses[0], unixPrefix) {
		return "localhost"
	}
	return t.addresses[0]
}

// lookUp gives the sockets that the target stands for now. A name that is not found is passed
// over, like a replica that is down, unless none is found.
func (t target) lookUp(ctx context.Context) ([]string, error) {
	if !t.hasNames {
		return t.addresses, nil
	}
	sockets, errs := make([][]string, len(t.addresses)), make([]error, len(t.addresses))
	var lookups sync.WaitGroup
	for i, address := range t.addresses {
		lookups.Go(func() {
			host, port, _ := net.SplitHostPort(address)
			sockets[i], errs[i] = t.dns.LookupHost(ctx, host)
			for j, ip := range sockets[i] {
				sockets[i][j] = net.JoinHostPort(ip, port)
			}
		})
	}
	lookups.Wait()
	found := slices.Concat(sockets...)
	if len(found) == 0 {
		return nil, fmt.Errorf("%s: %w", cannotConnect, errs[0])
	}
	return found, nil
}
