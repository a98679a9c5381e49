package secrets

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The builder may get a Secret by its name, but not list or watch Secrets, which would show it the agents'
// credentials. So it keeps a Secret for a while, and keeps looking at those that a source has read.
const (
	// MaxAge is how long a Secret is kept.
	MaxAge      = time.Minute
	secretRound = time.Second
	// secretsPerRound bounds the reads of each round: so many for what is failing, and so many for what is not.
	secretsPerRound = 20
)

type secretCache struct {
	mu    sync.Mutex
	kept  map[client.ObjectKey]keptSecret
	users map[userID]User
	// looked holds when each Secret last had its turn in a round.
	looked map[client.ObjectKey]time.Time
}

type keptSecret struct {
	secret *corev1.Secret
	// absent is the hub's answer if there is no such Secret.
	absent error
	read   time.Time
}

type userID struct {
	kind string
	key  client.ObjectKey
}

// User is an object that is to be woken when a Secret that it has read changes.
type User struct {
	Generation int64
	Read       Versions
	// Failing has its Secrets looked at sooner, and those that are absent too.
	Failing bool
	Wake    func(client.ObjectKey)
}

// Versions holds the version of each Secret that a poll has read, which is empty for one that is absent.
type Versions map[client.ObjectKey]string

type secretVersionsKey struct{}

// Recording returns a context under which a [Reader] fills in the versions.
func Recording(ctx context.Context) (context.Context, Versions) {
	versions := Versions{}
	return context.WithValue(ctx, secretVersionsKey{}, versions), versions
}

// get returns a Secret as it was at most maxAge ago. The caller must not change it.
func (r *Reader) get(ctx context.Context, key client.ObjectKey, maxAge time.Duration) (*corev1.Secret, error) {
	c := &r.cache
	c.mu.Lock()
	kept := c.kept[key]
	c.mu.Unlock()
	if time.Since(kept.read) >= maxAge {
		kept = keptSecret{secret: &corev1.Secret{}, read: time.Now()}
		if kept.absent = r.hub.Get(ctx, key, kept.secret); kept.absent != nil && !apierrors.IsNotFound(kept.absent) {
			return nil, kept.absent
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept.read.After(c.kept[key].read) {
		c.kept[key] = kept
	}
	if versions, ok := ctx.Value(secretVersionsKey{}).(Versions); ok {
		versions[key] = kept.secret.ResourceVersion
	}
	if kept.absent != nil {
		return nil, kept.absent
	}
	return kept.secret, nil
}

// Await adds to what is known of an object, since a poll that builds nothing reads fewer Secrets than the build did.
func (r *Reader) Await(kind string, object client.ObjectKey, user User) {
	c, id := &r.cache, userID{kind, object}
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier, ok := c.users[id]; ok && earlier.Generation == user.Generation {
		for key, version := range user.Read {
			// The object may have come upon the change by itself, without putting it to the server.
			if old, ok := earlier.Read[key]; ok && old != version {
				user.Wake(id.key)
			}
			earlier.Read[key] = version
		}
		user.Read = earlier.Read
	}
	c.users[id] = user
}

// Forget is for an object that is gone.
func (r *Reader) Forget(kind string, object client.ObjectKey) {
	c, id := &r.cache, userID{kind, object}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.users, id)
}

// Watch wakes the users of Secrets that change, until ctx ends.
func (r *Reader) Watch(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(secretRound):
		}
		now := Versions{}
		for _, key := range r.cache.due() {
			_, _ = r.get(context.WithValue(ctx, secretVersionsKey{}, now), key, 0) // On an error it is left out.
		}
		r.cache.wakeOvertaken(now)
	}
}

// due returns the Secrets to look at, and forgets those that are too old to use. What works without a Secret does not
// wait for one.
func (c *secretCache) due() (keys []client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.kept, func(_ client.ObjectKey, kept keptSecret) bool { return time.Since(kept.read) >= MaxAge })
	urgent := map[client.ObjectKey]bool{}
	for _, user := range c.users {
		for key, version := range user.Read {
			if user.Failing || version != "" {
				urgent[key] = urgent[key] || user.Failing
			}
		}
	}
	longestUnseen := func(a, b client.ObjectKey) int { return c.looked[a].Compare(c.looked[b]) }
	looked, taken := make(map[client.ObjectKey]time.Time, len(urgent)), map[bool]int{}
	for _, key := range slices.SortedFunc(maps.Keys(urgent), longestUnseen) {
		looked[key] = c.looked[key]
		if taken[urgent[key]]++; taken[urgent[key]] <= secretsPerRound {
			keys, looked[key] = append(keys, key), time.Now()
		}
	}
	c.looked = looked
	return keys
}

// wakeOvertaken wakes, once, the objects that read other versions than these.
func (c *secretCache) wakeOvertaken(now Versions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, user := range c.users {
		for key, version := range user.Read {
			if current, ok := now[key]; ok && current != version {
				user.Read[key] = current
				user.Wake(id.key)
			}
		}
	}
}
