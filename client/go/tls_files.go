package rnsign

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// TLS names PEM files, which the client looks at once a second. When they have changed, new calls
// use a new connection. If the new files are unsound, the client keeps the old ones and warns
// through [log/slog].
type TLS struct {
	CA         string // The CAs of the servers' certificates. By default, the system's.
	Cert, Key  string // The client's certificate and its key: both or neither.
	ServerName string // The name in the servers' certificates. By default, the first address's host.
}

// A tlsSource gives the settings for each new connection.
type tlsSource interface {
	current() *tls.Config
	// renew looks for new settings, and reports whether current has changed.
	renew() bool
}

type fixedTLS struct{ config *tls.Config }

func (f fixedTLS) current() *tls.Config { return f.config }
func (fixedTLS) renew() bool            { return false }

type tlsLabels struct{ ca, cert, key string }

// tlsContents is what the files held at one moment.
type tlsContents struct{ ca, cert, key string }

// tlsFiles is the tlsSource that follows files.
type tlsFiles struct {
	paths       TLS
	labels      tlsLabels
	isRenewable bool // A pipe can be read only once.
	config      atomic.Pointer[tls.Config]

	mutex         sync.Mutex // Guards what follows.
	contents      tlsContents
	lastComplaint string
}

func loadTLSFiles(paths TLS, labels tlsLabels) (tlsSource, error) {
	if (paths.Cert == "") != (paths.Key == "") {
		return nil, fmt.Errorf("%s and %s must be set together", labels.cert, labels.key)
	}
	f := &tlsFiles{paths: paths, labels: labels, isRenewable: true}
	for _, path := range []*string{&f.paths.CA, &f.paths.Cert, &f.paths.Key} {
		if *path == "" {
			continue
		}
		// The program may change its folder. Links are not followed, as a renewal may change them.
		if absolute, err := filepath.Abs(*path); err == nil {
			*path = absolute
		}
		if info, err := os.Stat(*path); err == nil && !info.Mode().IsRegular() {
			f.isRenewable = false
		}
	}
	var err error
	if f.contents, err = f.read(); err != nil {
		return nil, err
	}
	config, _, err := f.parse(f.contents)
	if err != nil {
		return nil, err
	}
	f.config.Store(config)
	return f, nil
}

func (f *tlsFiles) current() *tls.Config { return f.config.Load() }

func (f *tlsFiles) renew() bool {
	if !f.isRenewable {
		return false
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	isNew, err := f.reload()
	if err == nil {
		f.lastComplaint = ""
	} else if err.Error() != f.lastComplaint {
		f.lastComplaint = err.Error()
		slog.Warn("rnsign: keeping the old TLS certificates", "error", err)
	}
	return isNew
}

func (f *tlsFiles) reload() (isNew bool, err error) {
	contents, err := f.read()
	if err != nil || contents == f.contents {
		return false, err
	}
	config, authorities, err := f.parse(contents)
	if err != nil {
		return false, err
	}
	if f.paths.CA != "" && !slices.ContainsFunc(authorities, isValidNow) {
		return false, fmt.Errorf("%s: every CA in %s has expired or is not yet valid", f.labels.ca, f.paths.CA)
	}
	if f.paths.Cert != "" {
		leaf, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
		if err != nil || !isValidNow(leaf) {
			return false, fmt.Errorf("%s: %s has expired or is not yet valid", f.labels.cert, f.paths.Cert)
		}
	}
	f.contents = contents
	f.config.Store(config)
	return true, nil
}

func (f *tlsFiles) read() (tlsContents, error) {
	ca, caErr := readPEM(f.labels.ca, f.paths.CA)
	cert, certErr := readPEM(f.labels.cert, f.paths.Cert)
	key, keyErr := readPEM(f.labels.key, f.paths.Key)
	return tlsContents{ca, cert, key}, errors.Join(caErr, certErr, keyErr)
}

func (f *tlsFiles) parse(contents tlsContents) (config *tls.Config, authorities []*x509.Certificate, err error) {
	config = &tls.Config{ServerName: f.paths.ServerName}
	if f.paths.CA != "" {
		config.RootCAs = x509.NewCertPool()
		// A bundle may hold old CAs that Go cannot parse, and the others are still good.
		for _, der := range certificatesIn(contents.ca) {
			if authority, err := x509.ParseCertificate(der); err == nil {
				config.RootCAs.AddCert(authority)
				authorities = append(authorities, authority)
			}
		}
		if authorities == nil {
			return nil, nil, fmt.Errorf("%s: %s holds no certificate", f.labels.ca, f.paths.CA)
		}
	}
	if f.paths.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(contents.cert), []byte(contents.key))
		if err != nil {
			return nil, nil, fmt.Errorf("%s and %s: %s and %s are not a certificate and its unencrypted key: %w",
				f.labels.cert, f.labels.key, f.paths.Cert, f.paths.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
		// Go would withhold one from a CA that the server does not list, and so hide that cause.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &pair, nil
		}
	}
	return config, authorities, nil
}

// readPEM refuses a file that is half written, of which a parser would take the first blocks.
func readPEM(label, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", label, err)
	}
	begun, ended := bytes.Count(text, []byte("-----BEGIN")), bytes.Count(text, []byte("-----END"))
	if begun == 0 || begun != ended {
		return "", fmt.Errorf("%s: %s is cut short, or is not PEM", label, path)
	}
	return string(text), nil
}

func certificatesIn(text string) (ders [][]byte) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			ders = append(ders, block.Bytes)
		}
	}
	return ders
}

func isValidNow(certificate *x509.Certificate) bool {
	now := time.Now()
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}
