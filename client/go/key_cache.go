package rnsign

import (
	"context"
	"sync"
	"time"
)

const (
	// A reload can change a version's kid and nothing else, which no reply to Sign would show.
	keyLifetime = 10 * time.Second
	// A fetch that takes longer may be stuck on a dead replica, and no new caller waits for it.
	fetchPatience = time.Second
)

// A keyCache holds the public keys that tokens' headers need, and fetches each once for all callers.
type keyCache struct {
	connection *connection

	mutex   sync.Mutex // Also guards fetch.expires.
	fetches map[versionName]*fetch
}

// A versionName with version 0 stands for the active version.
type versionName struct {
	key     string
	version uint32
}

type fetch struct {
	name    versionName
	expires time.Time

	done   chan struct{} // Closed once what follows is set.
	public *PublicKey
	err    error
}

func newKeyCache(c *connection) *keyCache {
	return &keyCache{connection: c, fetches: map[versionName]*fetch{}}
}

// active gives the version that was last seen to be active. It makes at most one try.
func (c *keyCache) active(ctx context.Context, key string) (*PublicKey, error) {
	return c.join(versionName{key, 0}).wait(ctx)
}

// signerOf gives the key that made a reply, which it takes to be the active one from now on. It
// makes at most one try, and gives nil if a replica has another key under that version's number.
func (c *keyCache) signerOf(ctx context.Context, key string, reply origin) (*PublicKey, error) {
	f := c.join(versionName{key, reply.version})
	public, err := f.wait(ctx)
	if err != nil {
		return nil, err
	}
	if !public.made(reply) {
		c.forget(f)
		return nil, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.fetches[versionName{key, 0}] = f
	return public, nil
}

// join gives a fetch that is fresh or under way, and starts one if there is none.
func (c *keyCache) join(name versionName) *fetch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f, now := c.fetches[name], time.Now()
	if f == nil || now.After(f.expires) {
		f = &fetch{name: name, expires: now.Add(fetchPatience), done: make(chan struct{})}
		c.fetches[name] = f
		go c.run(f)
	}
	return f
}

// run uses no caller's context, as others may be waiting too.
func (c *keyCache) run(f *fetch) {
	defer close(f.done)
	began := time.Now()
	if f.public, f.err = c.connection.getPublicKey(context.Background(), f.name.key, f.name.version); f.err != nil {
		c.forget(f)
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f.expires = began.Add(keyLifetime)
	time.AfterFunc(keyLifetime, func() { c.forget(f) })
}

func (c *keyCache) forget(f *fetch) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, name := range []versionName{f.name, {f.name.key, 0}} {
		if c.fetches[name] == f {
			delete(c.fetches, name)
		}
	}
}

func (f *fetch) wait(ctx context.Context) (*PublicKey, error) {
	select {
	case <-f.done:
		if f.err != nil {
			own := *asError(f.err)
			return nil, &own
		}
		return f.public, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
