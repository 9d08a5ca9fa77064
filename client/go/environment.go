package rnsign

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// What an error calls each of the TLS files.
var (
	tlsFields    = tlsLabels{"TLS.CA", "TLS.Cert", "TLS.Key"}
	tlsVariables = tlsLabels{"RNSIGN_TLS_CA", "RNSIGN_TLS_CERT", "RNSIGN_TLS_KEY"}
)

func (c Config) getenv(name string) string {
	if c.IgnoreEnvironment {
		return ""
	}
	return os.Getenv(name)
}

// target gives the program's address, or else the environment's.
func (c Config) target() (target, error) {
	label, address := "Config.Address", c.Address
	if address == "" {
		label, address = "RNSIGN_SERVER", c.getenv("RNSIGN_SERVER")
	}
	if address == "" && c.IgnoreEnvironment {
		return target{}, errors.New("Config.Address is empty")
	}
	if address == "" {
		return target{}, errors.New("there is no server address: give one, or set RNSIGN_SERVER")
	}
	parsed, err := parseTarget(address)
	if err != nil {
		return target{}, fmt.Errorf("%s: %w", label, err)
	}
	return parsed, nil
}

// security gives the program's TLS settings, or else the environment's, or nil for no TLS.
func (c Config) security() (tlsSource, error) {
	switch {
	case c.TLS != nil && c.TLSConfig != nil:
		return nil, errors.New("Config.TLS and Config.TLSConfig are both set; choose one")
	case c.TLSConfig != nil:
		return fixedTLS{c.TLSConfig.Clone()}, nil
	case c.TLS != nil:
		return loadTLSFiles(*c.TLS, tlsFields)
	}

	files := TLS{
		CA:         c.getenv(tlsVariables.ca),
		Cert:       c.getenv(tlsVariables.cert),
		Key:        c.getenv(tlsVariables.key),
		ServerName: c.getenv("RNSIGN_TLS_SERVER_NAME"),
	}
	switch value := c.getenv("RNSIGN_TLS"); strings.ToLower(value) {
	case "1", "true":
	case "", "0", "false":
		if files == (TLS{}) {
			return nil, nil
		}
	default:
		return nil, fmt.Errorf("RNSIGN_TLS is %q; use 1, true, 0 or false", value)
	}
	return loadTLSFiles(files, tlsVariables)
}
