package git

import (
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// packCache keeps the last fetch of each line of history, for the next one to build on. A fetch always lists the
// references first, so nothing is served from here that the server would not serve now.
type packCache struct {
	mu sync.Mutex
	// entries are in the order of their last use.
	entries []cachedFetch
}

type cacheKey struct {
	tenant string
	access accessID
	branch string
}

type cachedFetch struct {
	key     cacheKey
	objects *pack
	commit  plumbing.Hash
}

// get returns a fetch whose pack the caller closes.
func (c *packCache) get(key cacheKey) (cachedFetch, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		if entry.key == key {
			entry.objects.retain()
			return entry, true
		}
	}
	return cachedFetch{}, false
}

// put replaces what is kept for a key, and then drops the oldest entries until all fit the limit.
func (c *packCache) put(fetched cachedFetch, limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.entries, func(entry cachedFetch) bool { return entry.key == fetched.key }); i >= 0 {
		c.drop(i)
	}
	if fetched.objects.weight > limit {
		return
	}
	c.entries = append(c.entries, fetched)
	fetched.objects.retain()
	for _, entry := range c.entries {
		limit -= entry.objects.weight
	}
	for limit < 0 {
		limit += c.entries[0].objects.weight
		c.drop(0)
	}
}

func (c *packCache) drop(i int) {
	_ = c.entries[i].objects.close()
	c.entries = slices.Delete(c.entries, i, i+1)
}
