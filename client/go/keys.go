package rnsign

import (
	"context"
	"time"

	"rnsign.invalid/rnsign/rnsignv1"
)

// A State says where a version stands in a rotation. It is empty if the server predates states.
type State string

// A version is in the key's JWK Set in every state.
const (
	Pending    State = "pending"    // Above the active version. It signs for a call that names it.
	Active     State = "active"     // It signs when a call names no version.
	Superseded State = "superseded" // Below the active version. It signs for a call that names it.
	Retired    State = "retired"    // Only its public key is left.
)

var states = map[rnsignv1.VersionState]State{
	rnsignv1.VersionState_VERSION_STATE_PENDING:    Pending,
	rnsignv1.VersionState_VERSION_STATE_ACTIVE:     Active,
	rnsignv1.VersionState_VERSION_STATE_SUPERSEDED: Superseded,
	rnsignv1.VersionState_VERSION_STATE_RETIRED:    Retired,
}

// A Key is a name that the server signs under.
type Key struct {
	Name          string
	Blind         bool // Whether it is for BlindSign, and so for nothing else.
	ActiveVersion uint32
	Bits          int          // Of the active version.
	Algorithms    []Algorithm  // Those that the active version allows.
	Versions      []KeyVersion // Ascending.
}

// A KeyVersion describes one version of a key. A time is zero where there is none. From a server
// that predates states, only Version is set.
type KeyVersion struct {
	Version    uint32
	State      State
	Bits       int
	KeyID      string
	Created    time.Time
	ActiveFrom time.Time // When it becomes or became active by itself.
	Retired    time.Time
}

// Keys lists the keys that are granted to this client, by name.
func (c *Client) Keys(ctx context.Context) ([]Key, error) {
	reply, err := withRetries(ctx, c.connection, func() (*rnsignv1.ListKeysResponse, error) {
		return c.connection.stub.ListKeys(ctx, &rnsignv1.ListKeysRequest{DescribeVersions: true})
	})
	if err != nil {
		return nil, err
	}
	keys := make([]Key, len(reply.Keys))
	for i, key := range reply.Keys {
		keys[i] = Key{
			Name:          key.Name,
			Blind:         key.Purpose == rnsignv1.Purpose_PURPOSE_BLIND,
			ActiveVersion: key.ActiveVersion,
			Bits:          int(key.Bits),
			Algorithms:    algorithmsOf(key),
			Versions:      versionsOf(key),
		}
	}
	return keys, nil
}

func algorithmsOf(key *rnsignv1.Key) (algorithms []Algorithm) {
	for _, wire := range key.Algorithms {
		for _, s := range schemes {
			if s.wire == wire {
				algorithms = append(algorithms, s.name)
			}
		}
	}
	return algorithms
}

func versionsOf(key *rnsignv1.Key) (versions []KeyVersion) {
	if len(key.VersionDetails) == 0 {
		for _, number := range key.Versions {
			versions = append(versions, KeyVersion{Version: number})
		}
	}
	for _, details := range key.VersionDetails {
		versions = append(versions, KeyVersion{
			Version:    details.Version,
			State:      states[details.State],
			Bits:       int(details.Bits),
			KeyID:      details.Kid,
			Created:    timeOf(details.Created),
			ActiveFrom: timeOf(details.ActiveFrom),
			Retired:    timeOf(details.Retired),
		})
	}
	return versions
}

func timeOf(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}
