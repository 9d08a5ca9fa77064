package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign"
)

// Only the caller "billing" has a grant.
const mutualTLS = `tls_cert = "server.crt"
tls_key = "server.key"
tls_client_ca = "ca.crt"
[callers.billing]
common_name = "billing"
keys = ["*"]
`

func serveTLS(t *testing.T) (folder, authority, *daemon) {
	f, ca := newFolder(t), newAuthority("ca", ecKey())
	f.putCertificates("ca.crt", ca.certificate)
	ca.issueFiles(f, "server", template("server"))
	ca.issueFiles(f, "billing", template("billing"))
	return f, ca, f.serve(t, mutualTLS)
}

func (f folder) tls(name string) *rnsign.TLS {
	return &rnsign.TLS{CA: f.path("ca.crt"), Cert: f.path(name + ".crt"), Key: f.path(name + ".key")}
}

func expired(name string) *x509.Certificate {
	certificate := template(name)
	certificate.NotAfter = time.Now().Add(-time.Hour)
	return certificate
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	f, ca, server := serveTLS(t)
	named := f.tls("billing")
	named.ServerName = "server.test"
	own := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "server.test",
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(named.Cert, named.Key))}}
	own.RootCAs.AddCert(ca.certificate)
	for _, config := range []rnsign.Config{{TLS: f.tls("billing")}, {TLS: named}, {TLSConfig: own}} {
		config.Address = server.address
		succeeds(t, signs(t, connect(t, config), hello))
	}
}

func TestAFailedHandshakeIsExplainedAtOnce(t *testing.T) {
	t.Parallel()
	f, ca, server := serveTLS(t)
	stranger := newAuthority("stranger", ecKey())
	stranger.issueFiles(f, "foreign", template("billing"))
	f.putCertificates("stranger.crt", stranger.certificate)
	ca.issueFiles(f, "expired", expired("billing"))

	for words, config := range map[string]rnsign.Config{
		"signed by unknown authority":            {TLS: &rnsign.TLS{CA: f.path("stranger.crt")}},
		"valid for server.test, not other.test":  {TLS: &rnsign.TLS{CA: f.path("ca.crt"), ServerName: "other.test"}},
		"its certificate: tls: certificate requ": {TLS: &rnsign.TLS{CA: f.path("ca.crt")}},
		"its certificate: tls: unknown cert":     {TLS: f.tls("foreign")},
		"its certificate: tls: expired cert":     {TLS: f.tls("expired")},
		"if it expects TLS":                      {},
		"the server does not use TLS":            {TLS: f.tls("billing"), Address: newFolder(t).serve(t, "").address},
	} {
		t.Run(words, func(t *testing.T) {
			if config.Address == "" {
				config.Address = server.address
			}
			began := time.Now()
			fails(t, signs(t, connect(t, config), hello), codes.Unavailable, words)
			equal(t, time.Since(began) < 15*time.Second, true)
		})
	}
}

// It changes the default logger, so it runs alone.
func TestRenewedFilesAreUsedAndUnsoundOnesAreNot(t *testing.T) {
	f, ca, server := serveTLS(t)
	log := must(os.Create(f.path("client.log")))
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	ca.issueFiles(f, "own", template("stranger"))
	client := connect(t, rnsign.Config{Address: server.address, TLS: f.tls("own"), RetryFor: -1})
	fails(t, signs(t, client, hello), codes.PermissionDenied, "")
	ca.issueFiles(f, "own", template("billing"))
	until(t, func() bool { return signs(t, client, hello) == nil })

	// With no retries, a call that a renewal cut off would show.
	var isOver atomic.Bool
	finished := background(func() error {
		return errors.Join(together(4, func(int) (err error) {
			for err == nil && !isOver.Load() {
				err = signs(t, client, hello)
			}
			return err
		})...)
	})
	ca.issueFiles(f, "own", template("billing"))
	time.Sleep(1500 * time.Millisecond)
	isOver.Store(true)
	succeeds(t, finished())

	for _, step := range []struct {
		words  string
		damage func()
	}{
		{"own.crt is cut short", func() { f.put("own.crt", f.read("own.crt")[:200]) }},
		{"own.crt has expired", func() { ca.issueFiles(f, "own", expired("billing")) }},
		{"does not match", func() { f.putKey("own.key", ecKey()) }},
	} {
		must(0, log.Truncate(0))
		step.damage()
		until(t, func() bool { return strings.Contains(string(f.read("client.log")), step.words) })
		succeeds(t, signs(t, client, hello))
	}
}
