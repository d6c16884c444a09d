// Package keycache holds clients' evaluation keys inside an enclave, bounded in
// count, bytes and time. A client whose keys were dropped uploads them again.
package keycache

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/argos/argos/transcript"
)

// A Cache drops the least recently used keys first. It is safe for concurrent use.
type Cache[K any] struct {
	maxBytes int64
	idle     time.Duration

	mu      sync.Mutex
	bytes   int64
	entries *simplelru.LRU[transcript.Digest, *entry[K]]
}

type entry[K any] struct {
	keys  K
	bytes int64
	timer *time.Timer
}

// New returns a cache of at most count sets of keys and maxBytes bytes, which
// drops a set that has not been used for idle.
func New[K any](count int, maxBytes int64, idle time.Duration) *Cache[K] {
	c := &Cache[K]{maxBytes: maxBytes, idle: idle}
	// NewLRU fails only on a count below 1.
	c.entries, _ = simplelru.NewLRU(max(count, 1), func(_ transcript.Digest, e *entry[K]) {
		e.timer.Stop()
		c.bytes -= e.bytes
	})
	return c
}

// Put stores keys that take the given memory. The enclave itself must have
// computed digest from the bytes that it decoded them from. The newest set is
// kept even if it alone is over the limit.
func (c *Cache[K]) Put(digest transcript.Digest, keys K, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(digest)
	timer := time.AfterFunc(c.idle, func() { c.expire(digest) })
	c.entries.Add(digest, &entry[K]{keys: keys, bytes: bytes, timer: timer})
	c.bytes += bytes
	for c.bytes > c.maxBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

func (c *Cache[K]) expire(digest transcript.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(digest)
}

// Get returns the keys stored under digest.
func (c *Cache[K]) Get(digest transcript.Digest) (keys K, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(digest)
	if !ok {
		return keys, false
	}
	e.timer.Reset(c.idle)
	return e.keys, true
}
