package agent

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// pinnedRotationKey, in [PinnedKeysConfigMap], holds the number of the last rotation that the keys followed.
	pinnedRotationKey = "rotation"
	rotationRetry     = 5 * time.Second
)

// verifier returns the rules in force, given what the hub says of its keys.
func (s *session) verifier(ctx context.Context) (*trust.Verifier, error) {
	if s.trust.pinsKeys() {
		// An entry that only the new key signed must not overtake the rotation. Any fault shows again below.
		_ = s.trust.followRotations(ctx, s.keys.Data(ctx))
	}
	verifier, err := s.trust.verifier(ctx, s.connection)
	if err != nil || !s.options.Strict {
		return verifier, err
	}
	published := s.keys.Data(ctx)
	if rule, met := verifier.MetBy(published[protocol.SigningKeysKey] + "\n" + published[protocol.NextSigningKeyKey]); met {
		return nil, fmt.Errorf("the agent is strict, but the hub's builder alone can meet its trust %s; "+
			"raise that rule's threshold, or take the builder's key out of it", rule)
	}
	return verifier, nil
}

// keepPinsCurrent follows each rotation at once, so that a retired key stops counting even while nothing is deployed.
func (s *session) keepPinsCurrent(ctx context.Context) error {
	if !s.trust.pinsKeys() {
		return nil
	}
	warn := s.logOnce("cannot follow the rotation of the hub's key")
	for {
		changed := s.keysChanged.next()
		var again <-chan time.Time
		if err := s.trust.followRotations(ctx, s.keys.Data(ctx)); err != nil && ctx.Err() == nil {
			warn(err)
			again = time.After(rotationRetry)
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *trustSource) pinsKeys() bool {
	return t.options.TrustFile == "" && !t.options.SkipVerification
}

// followRotations moves the pinned keys along the statements that the hub has published.
func (t *trustSource) followRotations(ctx context.Context, published map[string]string) error {
	rotations, err := trust.ParseRotations(published[protocol.RotationsKey])
	if len(rotations) == 0 {
		return err
	}
	stored, err := t.pins.Get(ctx, PinnedKeysConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // The keys that will be pinned are the newest.
	}
	if err != nil {
		return err
	}
	before := pinsIn(stored)
	after, err := before.Follow(rotations)
	if err != nil || after == before {
		return err
	}
	stored.Data[protocol.SigningKeysKey], stored.Data[pinnedRotationKey] = after.Keys, strconv.Itoa(after.Rotation)
	if _, err = t.pins.Update(ctx, stored, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
		return t.followRotations(ctx, published)
	}
	if err == nil {
		t.options.Log.Info("pinned the hub's new signing key", "rotation", after.Rotation)
	}
	return err
}

func pinsIn(stored *corev1.ConfigMap) trust.Pins {
	number, _ := strconv.Atoi(stored.Data[pinnedRotationKey]) // It is absent until the first rotation.
	return trust.Pins{Keys: stored.Data[protocol.SigningKeysKey], Rotation: number}
}
