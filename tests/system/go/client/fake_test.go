package client

import (
	"context"
	"crypto"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"rnsign.invalid/rnsign"
	"rnsign.invalid/rnsign/rnsignv1"
)

// A replica is what a fake server has of its one key.
type replica struct {
	versions        map[uint32]*rsa.PrivateKey
	active, retired uint32
	kidPrefix       string
	isOld           bool // It sends no fingerprints.
	// before sees each request to sign, and may hold it up or refuse it.
	before func(ctx context.Context, digests [][]byte) error
	// after may change the reply to a batch.
	after func(digests [][]byte, reply *rnsignv1.SignBatchResponse)
}

func versions(keys ...*rsa.PrivateKey) map[uint32]*rsa.PrivateKey {
	numbered := map[uint32]*rsa.PrivateKey{}
	for i, key := range keys {
		numbered[uint32(i+1)] = key
	}
	return numbered
}

// A fake is a server that signs with RS256.
type fake struct {
	rnsignv1.UnimplementedSignerServer
	address string
	health  *health.Server

	mutex   sync.Mutex
	replica replica
	sizes   []int // Of each request to sign.
	fetches int
	keys    []*rnsignv1.Key
}

// newFake has first as its only version, unless r has others.
func newFake(t *testing.T, r replica) *fake {
	if r.versions == nil {
		r.versions, r.active = versions(first), 1
	}
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	f := &fake{address: listener.Addr().String(), health: health.NewServer(), replica: r}
	f.health.SetServingStatus("rnsign.v1.Signer", grpc_health_v1.HealthCheckResponse_SERVING)
	rnsignv1.RegisterSignerServer(server, f)
	grpc_health_v1.RegisterHealthServer(server, f.health)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	return f
}

// connectTo gives a client that has reached every one of the fakes.
func connectTo(t *testing.T, config rnsign.Config, fakes ...*fake) *rnsign.Client {
	var addresses []string
	for _, f := range fakes {
		addresses = append(addresses, f.address)
	}
	config.Address = strings.Join(addresses, ",")
	client := connect(t, config)
	for _, f := range fakes {
		until(t, func() bool { must(client.PublicKey(t.Context(), "k")); return f.fetched() > 0 })
	}
	return client
}

func (f *fake) change(change func(*fake)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change(f)
}

func (f *fake) requests() (sizes []int) {
	f.change(func(f *fake) { sizes = slices.Clone(f.sizes) })
	return sizes
}

func (f *fake) fetched() (count int) {
	f.change(func(f *fake) { count = f.fetches })
	return count
}

func (r replica) find(version uint32) (key *rsa.PrivateKey, number uint32, fingerprint string, err error) {
	if version == 0 {
		version = r.active
	}
	if key = r.versions[version]; key == nil {
		return nil, 0, "", status.Error(codes.NotFound, "no such version")
	}
	if !r.isOld {
		fingerprint = fingerprintOf(key)
	}
	return key, version, fingerprint, nil
}

func (f *fake) SignBatch(ctx context.Context, request *rnsignv1.SignBatchRequest) (*rnsignv1.SignBatchResponse, error) {
	var r replica
	f.change(func(f *fake) { r, f.sizes = f.replica, append(f.sizes, len(request.Digests)) })
	if r.before != nil {
		if err := r.before(ctx, request.Digests); err != nil {
			return nil, err
		}
	}
	key, version, fingerprint, err := r.find(request.KeyVersion)
	if err != nil {
		return nil, err
	}
	if version == r.retired {
		return nil, status.Error(codes.FailedPrecondition, "retired")
	}
	reply := &rnsignv1.SignBatchResponse{KeyVersion: version, KeyFingerprint: fingerprint}
	for _, digest := range request.Digests {
		reply.Signatures = append(reply.Signatures, must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest)))
	}
	if r.after != nil {
		r.after(request.Digests, reply)
	}
	return reply, nil
}

func (f *fake) Sign(ctx context.Context, request *rnsignv1.SignRequest) (*rnsignv1.SignResponse, error) {
	reply, err := f.SignBatch(ctx, &rnsignv1.SignBatchRequest{KeyVersion: request.KeyVersion, Digests: [][]byte{request.GetDigest()}})
	if err != nil {
		return nil, err
	}
	if len(reply.Errors) > 0 {
		return nil, status.Error(codes.Code(reply.Errors[0].Code), reply.Errors[0].Message)
	}
	return &rnsignv1.SignResponse{Signature: reply.Signatures[0], KeyVersion: reply.KeyVersion, KeyFingerprint: reply.KeyFingerprint}, nil
}

func (f *fake) GetPublicKey(_ context.Context, request *rnsignv1.GetPublicKeyRequest) (*rnsignv1.GetPublicKeyResponse, error) {
	var r replica
	f.change(func(f *fake) { r, f.fetches = f.replica, f.fetches+1 })
	key, version, fingerprint, err := r.find(request.KeyVersion)
	if err != nil {
		return nil, err
	}
	jwk := must(json.Marshal(jose.JSONWebKey{Key: key.Public(), KeyID: r.kidPrefix + fingerprintOf(key)}))
	return &rnsignv1.GetPublicKeyResponse{KeyVersion: version, KeyFingerprint: fingerprint, Jwk: string(jwk)}, nil
}

func (f *fake) ListKeys(context.Context, *rnsignv1.ListKeysRequest) (reply *rnsignv1.ListKeysResponse, _ error) {
	f.change(func(f *fake) { reply = &rnsignv1.ListKeysResponse{Keys: f.keys} })
	return reply, nil
}

func base64url(bytes []byte) string { return base64.RawURLEncoding.EncodeToString(bytes) }
