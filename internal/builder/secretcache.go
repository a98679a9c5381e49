package builder

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
)

// The builder may get a Secret by its name, but not list or watch Secrets, which would show it the agents'
// credentials. So it keeps a Secret for a while, and keeps looking at those that a source has read.
const (
	secretAge   = time.Minute
	secretRound = time.Second
	// secretsPerRound bounds the reads of each round: so many for what is failing, and so many for what is not.
	secretsPerRound = 20
)

type secretCache struct {
	mu    sync.Mutex
	kept  map[client.ObjectKey]keptSecret
	users map[objectID]secretUser
	// looked holds when each Secret last had its turn in a round.
	looked map[client.ObjectKey]time.Time
}

type keptSecret struct {
	secret *corev1.Secret
	// absent is the hub's answer if there is no such Secret.
	absent error
	read   time.Time
}

type objectID struct {
	kind string
	key  client.ObjectKey
}

// secretUser is an object that is to be woken when a Secret that it has read changes.
type secretUser struct {
	generation int64
	read       secretVersions
	failing    bool
	wake       func(client.ObjectKey)
}

// secretVersions holds the version of each Secret that a poll has read, which is empty for one that is absent.
type secretVersions map[client.ObjectKey]string

type secretVersionsKey struct{}

// recordingSecrets returns a context under which [builder.cachedSecret] fills in the versions.
func recordingSecrets(ctx context.Context) (context.Context, secretVersions) {
	versions := secretVersions{}
	return context.WithValue(ctx, secretVersionsKey{}, versions), versions
}

// cachedSecret returns a Secret as it was at most maxAge ago. The caller must not change it.
func (b *builder) cachedSecret(ctx context.Context, key client.ObjectKey, maxAge time.Duration) (*corev1.Secret, error) {
	c := &b.secrets
	c.mu.Lock()
	kept := c.kept[key]
	c.mu.Unlock()
	if time.Since(kept.read) >= maxAge {
		kept = keptSecret{secret: &corev1.Secret{}, read: time.Now()}
		if kept.absent = b.hub.Get(ctx, key, kept.secret); kept.absent != nil && !apierrors.IsNotFound(kept.absent) {
			return nil, kept.absent
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept.read.After(c.kept[key].read) {
		c.kept[key] = kept
	}
	if versions, ok := ctx.Value(secretVersionsKey{}).(secretVersions); ok {
		versions[key] = kept.secret.ResourceVersion
	}
	if kept.absent != nil {
		return nil, kept.absent
	}
	return kept.secret, nil
}

// secretMayCure reports whether a failure can lie in a credential, a host key or a CA.
func secretMayCure(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonInvalidSecret, v1alpha1.ReasonAuthenticationFailed, v1alpha1.ReasonRepositoryNotFound,
		v1alpha1.ReasonTLSFailed, v1alpha1.ReasonHostKeyRejected,
	}, reason)
}

// await adds to what is known of an object, since a poll that builds nothing reads fewer Secrets than the build did.
func (c *secretCache) await(id objectID, user secretUser) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier, ok := c.users[id]; ok && earlier.generation == user.generation {
		for key, version := range user.read {
			// The object may have come upon the change by itself, without putting it to the server.
			if old, ok := earlier.read[key]; ok && old != version {
				user.wake(id.key)
			}
			earlier.read[key] = version
		}
		user.read = earlier.read
	}
	c.users[id] = user
}

func (c *secretCache) forget(id objectID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.users, id)
}

// watchSecrets runs until ctx ends.
func (b *builder) watchSecrets(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(secretRound):
		}
		now := secretVersions{}
		for _, key := range b.secrets.due() {
			_, _ = b.cachedSecret(context.WithValue(ctx, secretVersionsKey{}, now), key, 0) // On an error it is left out.
		}
		b.secrets.wakeOvertaken(now)
	}
}

// due returns the Secrets to look at, and forgets those that are too old to use. What works without a Secret does not
// wait for one.
func (c *secretCache) due() (keys []client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.kept, func(_ client.ObjectKey, kept keptSecret) bool { return time.Since(kept.read) >= secretAge })
	urgent := map[client.ObjectKey]bool{}
	for _, user := range c.users {
		for key, version := range user.read {
			if user.failing || version != "" {
				urgent[key] = urgent[key] || user.failing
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
func (c *secretCache) wakeOvertaken(now secretVersions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, user := range c.users {
		for key, version := range user.read {
			if current, ok := now[key]; ok && current != version {
				user.read[key] = current
				user.wake(id.key)
			}
		}
	}
}
