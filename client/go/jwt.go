package rnsign

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"time"

	"google.golang.org/grpc/codes"
)

const (
	// While replicas disagree, a step is repeated this often, and so meets several of them, before
	// the call starts over. Starting over at once could bring each step to the wrong replica for ever.
	triesOfOneStep = 8
	// Another replica may agree at once, so there is little to wait for.
	longestPauseToAgree = 20 * time.Millisecond
)

// JWT gives a JSON Web Token that is signed by the key's active version, and has that version's
// "kid". It follows a rotation, even while replicas disagree about it.
//
// The claims are anything that [json.Marshal] makes an object of. None is added.
//
// It takes [WithAlgorithm], [WithHeader] and [Bulk].
func (c *Client) JWT(ctx context.Context, key string, claims any, options ...Option) (string, error) {
	s, err := settle("JWT", key, options, optionAlgorithm, optionHeader, optionBulk)
	if err != nil {
		return "", err
	}
	t, err := newToken(c, s, claims)
	if err != nil {
		return "", err
	}
	retry := retry{connection: c.connection}
	for {
		text, err := t.advance(ctx)
		if text != "" {
			return text, nil
		}
		if disagreed, ok := err.(disagreement); ok {
			t.countDisagreement()
			err = retry.backOff(ctx, disagreed.failure, longestPauseToAgree)
		} else if err != nil {
			err = retry.after(ctx, err)
		}
		if err != nil {
			return "", err
		}
	}
}

// A token is signed in up to three steps, because its kid is among the bytes to be signed and only
// the reply says which version is active:
//
//  1. Put in the kid that was last seen, and have the active version sign. Nearly always they match.
//  2. If they do not, discard the signature, and fetch the kid of the version that made it.
//  3. Put that in, and have that version sign, by its number.
type token struct {
	client  *Client
	route   route
	header  map[string]any
	payload string

	actual        *origin    // Set by step 1.
	actualKey     *PublicKey // Set by step 2.
	disagreements int        // In this step.
}

// A disagreement is a failure of step 2 or 3 that another replica, or a fresh start, may not have.
type disagreement struct{ failure *Error }

func (d disagreement) Error() string { return d.failure.Error() }

func newToken(c *Client, s settings, claims any) (*token, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return nil, invalid("the claims cannot be made JSON: %v", err)
	}
	if payload[0] != '{' {
		return nil, invalid("the claims must be a JSON object, and this %T does not give one", claims)
	}
	for _, name := range []string{"alg", "kid", "b64"} {
		if _, isSet := s.header[name]; isSet {
			return nil, invalid("WithHeader cannot set %q, which depends on how the token is signed", name)
		}
	}
	header := map[string]any{"alg": s.algorithm, "typ": "JWT"}
	maps.Copy(header, s.header)
	return &token{client: c, route: s.route, header: header, payload: base64url(payload)}, nil
}

// advance tries the next step, and gives the token if that was the last.
func (t *token) advance(ctx context.Context) (string, error) {
	switch keys := t.client.tokenKeys; {
	case t.actual == nil:
		expected, err := keys.active(ctx, t.route.key)
		if err != nil {
			return "", err
		}
		text, actual, err := t.sign(ctx, expected, 0)
		if text == "" && err == nil {
			t.actual = &actual
		}
		return text, err

	case t.actualKey == nil:
		public, err := keys.signerOf(ctx, t.route.key, *t.actual)
		if public == nil {
			return "", t.blameReplicas(err)
		}
		t.actualKey, t.disagreements = public, 0
		return "", nil

	default:
		text, _, err := t.sign(ctx, t.actualKey, t.actual.version)
		if text == "" {
			return "", t.blameReplicas(err)
		}
		return text, nil
	}
}

// sign gives no token if any key signs but the expected one.
func (t *token) sign(ctx context.Context, expected *PublicKey, version uint32) (string, origin, error) {
	t.header["kid"] = expected.KeyID
	header, err := json.Marshal(t.header)
	if err != nil {
		return "", origin{}, invalid("the header cannot be made JSON: %v", err)
	}
	text, route := base64url(header)+"."+t.payload, t.route
	route.version = version
	reply, err := t.client.trySign(ctx, route, route.scheme.digest([]byte(text)))
	if err != nil || !expected.made(reply.origin) {
		return "", reply.origin, err
	}
	return text + "." + base64url(reply.signature), reply.origin, nil
}

// blameReplicas finds the disagreements among the failures of steps 2 and 3: a replica lacks the
// version, has retired it, or, if err is nil, has another key under its number.
func (t *token) blameReplicas(err error) error {
	cause := "it stands for more than one key"
	if err != nil {
		failure := asError(err)
		if failure.Code != codes.NotFound && failure.Code != codes.FailedPrecondition {
			return err
		}
		cause = failure.Message
	}
	return disagreement{errorf(codes.Unavailable, "the replicas disagree about key %q version %d: %s",
		t.route.key, t.actual.version, cause)}
}

func (t *token) countDisagreement() {
	if t.disagreements++; t.disagreements == triesOfOneStep {
		t.actual, t.actualKey, t.disagreements = nil, nil, 0
	}
}

func base64url(bytes []byte) string {
	return base64.RawURLEncoding.EncodeToString(bytes)
}
