// Package keyring keeps the builder's signing key in a Secret on the hub, and rotates it.
//
// A rotation starts when the Secret gains a next key. From then on the builder signs with both, and has the next key
// sign all that is in use. The current key then names its successor in a numbered statement, and is discarded. Agents
// that pinned a key follow the statements, however many they missed.
package keyring

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	defaultInterval = 3 * time.Second
	// retryFactor lengthens the pause after a failure, since an attempt may read every artifact's signatures.
	retryFactor = 10
)

// slot is a key's place in the Secret.
type slot string

const (
	currentSlot slot = "cosign"
	nextSlot    slot = "next"
)

func (s slot) private() string  { return string(s) + ".key" }
func (s slot) password() string { return string(s) + ".password" }
func (s slot) public() string   { return string(s) + ".pub" }

// generate fills the slot. The key has no password, which could only be kept beside it.
func (s slot) generate(data map[string][]byte) error {
	pair, err := signing.GenerateKey(nil)
	data[s.private()], data[s.password()], data[s.public()] = pair.Private, []byte{}, pair.Public
	return err
}

// Options configure a Keyring.
type Options struct {
	// Hub must not read from a cache.
	Hub client.Client
	// Namespace holds the Secret, and RegistrationNamespace the ConfigMap of public keys.
	Namespace, RegistrationNamespace string
	// Registries is asked once for each attempt at a rotation. With an error, it returns those that it could find.
	Registries func(context.Context) (Registries, error)
	// Elected is closed once this builder leads. Until then it only reads.
	Elected <-chan struct{}
	// Interval is the time between looks at the Secret. The default is 3 seconds.
	Interval time.Duration
	Logger   *slog.Logger
}

// Registries returns the client with which the builder publishes to a repository, or nil if it does not publish there.
type Registries func(oci.Repository) *registry.Client

// Keyring signs with what the Secret holds.
type Keyring struct {
	Options
	ring *signing.Ring
	// current and next are the keys of data. next may be nil.
	current, next *signing.Signer
	data          map[string][]byte
	published     map[string]string
}

// Open reads the Secret, and first makes it if the hub has never had a key.
func Open(ctx context.Context, options Options) (*Keyring, error) {
	k := &Keyring{Options: options}
	k.Interval = cmp.Or(k.Interval, defaultInterval)
	secret, err := k.read(ctx)
	if apierrors.IsNotFound(err) {
		secret, err = k.create(ctx)
	}
	if err == nil {
		err = k.load(secret)
	}
	if err != nil {
		return nil, fmt.Errorf("the signing key's Secret %s: %w", secretKey(k.Namespace), err)
	}
	k.ring = signing.NewRing(k.current)
	k.ring.Set(k.current, k.next)
	return k, nil
}

// Signer returns a signer that follows the Secret.
func (k *Keyring) Signer() *signing.Signer { return k.ring.Signer() }

func secretKey(namespace string) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: protocol.SigningKeySecret}
}

func (k *Keyring) read(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, k.Hub.Get(ctx, secretKey(k.Namespace), secret)
}

func (k *Keyring) publicKeys() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: k.RegistrationNamespace, Name: protocol.SigningKeysConfigMap}}
}

func (k *Keyring) create(ctx context.Context) (*corev1.Secret, error) {
	public := k.publicKeys()
	if err := k.Hub.Get(ctx, client.ObjectKeyFromObject(public), public); err == nil {
		// A builder that started with this one may just have made both.
		if secret, err := k.read(ctx); !apierrors.IsNotFound(err) {
			return secret, err
		}
		return nil, fmt.Errorf("it is missing, and agents may have pinned the key in the ConfigMap %s/%s; restore the Secret, give --key, "+
			"or delete that ConfigMap to start over with a key that those agents will refuse", public.Namespace, public.Name)
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: protocol.SigningKeySecret}, Data: map[string][]byte{}}
	if err := currentSlot.generate(secret.Data); err != nil {
		return nil, err
	}
	err := k.Hub.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		return k.read(ctx)
	}
	if err == nil {
		k.Logger.Info("generated a signing key; back its Secret up", "secret", secretKey(k.Namespace).String())
	}
	return secret, err
}

// load opens the Secret's keys, if they have changed. One that stays keeps its Signer, and so that Signer's locks.
func (k *Keyring) load(secret *corev1.Secret) error {
	open := func(s slot) (*signing.Signer, error) {
		for held, signer := range map[slot]*signing.Signer{currentSlot: k.current, nextSlot: k.next} {
			if signer != nil && bytes.Equal(k.data[held.private()], secret.Data[s.private()]) {
				return signer, nil
			}
		}
		signer, err := signing.LoadKey(secret.Data[s.private()], secret.Data[s.password()])
		if err != nil {
			return nil, fmt.Errorf("%s, with the password in %s: %w", s.private(), s.password(), err)
		}
		return signer, nil
	}
	var next *signing.Signer
	current, err := open(currentSlot)
	if err == nil && secret.Data[nextSlot.private()] != nil {
		next, err = open(nextSlot)
	}
	if err == nil {
		k.current, k.next, k.data = current, next, maps.Clone(secret.Data)
	}
	return err
}

// NeedLeaderElection is false, so that a builder that stands by has the newest key when it takes over.
func (k *Keyring) NeedLeaderElection() bool { return false }

// Start follows the Secret until ctx ends. While it is missing or damaged, the keys stay as they are.
func (k *Keyring) Start(ctx context.Context) error {
	var logged string
	for elected := k.Elected; ; {
		pause := k.Interval
		if err := k.step(ctx, elected == nil); err == nil || apierrors.IsConflict(err) || ctx.Err() != nil {
			logged = ""
		} else if pause *= retryFactor; err.Error() != logged {
			logged = err.Error()
			k.Logger.Error("cannot follow the signing key's Secret; trying again", "secret", secretKey(k.Namespace).String(), "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-elected:
			elected = nil
		case <-time.After(pause):
		}
	}
}

func (k *Keyring) step(ctx context.Context, leading bool) error {
	secret, err := k.read(ctx)
	if err == nil {
		err = k.load(secret)
	}
	// Agents must be able to learn of a key before it is the only one that signs.
	if err == nil && leading {
		err = k.publish(ctx)
	}
	if err != nil {
		return err
	}
	if k.ring.Set(k.current, k.next); !leading || k.next == nil {
		return nil
	}
	return k.rotate(ctx, secret)
}

func (k *Keyring) publish(ctx context.Context) error {
	data := map[string]string{protocol.SigningKeysKey: string(k.current.PublicKey())}
	if k.next != nil {
		data[protocol.NextSigningKeyKey] = string(k.next.PublicKey())
	}
	if rotations := k.data[protocol.RotationsKey]; rotations != nil {
		data[protocol.RotationsKey] = string(rotations)
	}
	if maps.Equal(data, k.published) {
		return nil
	}
	public := k.publicKeys()
	if _, err := controllerutil.CreateOrUpdate(ctx, k.Hub, public, func() error { public.Data = data; return nil }); err != nil {
		return fmt.Errorf("publish the public key: %w", err)
	}
	k.published = data
	return nil
}
