package rnsign

import (
	"bytes"
	"slices"

	"rnsign.invalid/rnsign/rnsignv1"
)

// An Option changes one call. Each method lists those that it takes, and refuses the others.
type Option struct {
	name  optionName
	apply func(*settings)
}

type optionName string

const (
	optionAlgorithm   optionName = "WithAlgorithm"
	optionVersion     optionName = "WithVersion"
	optionFingerprint optionName = "WithFingerprint"
	optionHeader      optionName = "WithHeader"
	optionPrehashed   optionName = "Prehashed"
	optionBulk        optionName = "Bulk"
)

// WithAlgorithm chooses the algorithm. The default is [RS256].
func WithAlgorithm(algorithm Algorithm) Option {
	return Option{optionAlgorithm, func(s *settings) { s.algorithm = algorithm }}
}

// WithVersion chooses a version of the key. The default, 0, is the active one.
func WithVersion(version uint32) Option {
	return Option{optionVersion, func(s *settings) { s.version = version }}
}

// WithFingerprint makes the call fail with FailedPrecondition if any other key answers. One version
// number stands for two keys if its file is replaced, or if replicas differ.
func WithFingerprint(fingerprint string) Option {
	return Option{optionFingerprint, func(s *settings) { s.fingerprint = fingerprint }}
}

// WithHeader sets a field of a token's header, such as "typ". It cannot set "alg", "kid" or "b64".
func WithHeader(name string, value any) Option {
	return Option{optionHeader, func(s *settings) {
		if s.header == nil {
			s.header = map[string]any{}
		}
		s.header[name] = value
	}}
}

// Prehashed says that each message is already a digest of the algorithm's hash.
func Prehashed() Option {
	return Option{optionPrehashed, func(s *settings) { s.isPrehashed = true }}
}

// Bulk lets urgent calls go first on the server. It suits single calls that are made in quantity.
func Bulk() Option {
	return Option{optionBulk, func(s *settings) { s.priority = rnsignv1.Priority_PRIORITY_BULK }}
}

// A route is all of a request to sign but its digests. Calls that agree on it can share a request.
type route struct {
	key      string
	version  uint32
	scheme   scheme
	priority rnsignv1.Priority
}

// settings is the sum of a call's options.
type settings struct {
	route
	algorithm   Algorithm
	fingerprint string
	header      map[string]any
	isPrehashed bool
}

func settle(method, key string, options []Option, allowed ...optionName) (settings, error) {
	s := settings{route: route{key: key, priority: rnsignv1.Priority_PRIORITY_LATENCY}, algorithm: RS256}
	for _, option := range options {
		if !slices.Contains(allowed, option.name) {
			return s, invalid("%s does not take the option %q", method, option.name)
		}
		option.apply(&s)
	}
	var err error
	s.scheme, err = s.algorithm.scheme()
	return s, err
}

// digestOf gives bytes of its own, since a request may outlive a call that is cancelled.
func (s *settings) digestOf(message []byte) ([]byte, error) {
	if !s.isPrehashed {
		return s.scheme.digest(message), nil
	}
	if hash := s.scheme.hash; len(message) != hash.Size() {
		return nil, invalid("a digest of %v has %d bytes, not %d", hash, hash.Size(), len(message))
	}
	return bytes.Clone(message), nil
}
