package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

// The Secret's annotations during a rotation.
const (
	// goalAnnotation holds a [Goal]. The builder answers in the other two.
	goalAnnotation     = "fleet.cattle.io/rotation"
	preparedAnnotation = "fleet.cattle.io/rotation-prepared"
	problemAnnotation  = "fleet.cattle.io/rotation-problem"
)

const (
	parallel        = 8
	maxProblemBytes = 2000
)

// Goal is how far a rotation is to go.
type Goal string

// The goals.
const (
	// Prepare stops once both keys have signed all that is in use.
	Prepare Goal = "prepare"
	// Switch goes on to retire the current key.
	Switch Goal = "switch"
	// Force does so even if some artifacts cannot be signed.
	Force Goal = "force"
)

// rotate takes a Secret with a next key towards its goal. The switch is one write, which fails if anyone has changed
// the Secret since it was read.
func (k *Keyring) rotate(ctx context.Context, secret *corev1.Secret) error {
	goal := Goal(secret.Annotations[goalAnnotation])
	switching := goal == Switch || goal == Force
	if !switching && secret.Annotations[preparedAnnotation] != "" {
		return nil
	}
	unsigned, err := k.signInUse(ctx)
	if len(unsigned) > 0 {
		failure := fmt.Errorf("the new key cannot sign all that is in use (%s): %w", text.Count(len(unsigned), "failure"), unsigned[0])
		if goal != Force {
			err = failure
		} else {
			k.Logger.Warn("rotating the key by force", "cause", failure)
		}
	}
	delete(secret.Annotations, problemAnnotation)
	switch {
	case err == nil && switching:
		err = k.promote(secret)
	case err == nil:
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, preparedAnnotation, "true")
	}
	if err != nil {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, problemAnnotation, text.Line(err.Error(), maxProblemBytes))
	}
	if writeErr := k.Hub.Update(ctx, secret); writeErr != nil || err != nil || !switching {
		return errors.Join(writeErr, err)
	}
	k.Logger.Info("rotated the signing key; back its Secret up", "secret", secretKey(k.Namespace).String())
	return k.step(ctx, true)
}

// promote makes the next key the current one, which is gone once it has named it.
func (k *Keyring) promote(secret *corev1.Secret) error {
	rotations, err := trust.ParseRotations(string(secret.Data[protocol.RotationsKey]))
	if err != nil {
		return err
	}
	number := 1
	if len(rotations) > 0 {
		number += rotations[len(rotations)-1].Number
	}
	rotation, err := k.current.NameSuccessor(k.next, number)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(append(rotations, rotation))
	if err != nil {
		return err
	}
	data := secret.Data
	data[currentSlot.private()], data[currentSlot.password()] = data[nextSlot.private()], data[nextSlot.password()]
	data[currentSlot.public()], data[protocol.RotationsKey] = k.next.PublicKey(), encoded
	dropNext(secret)
	return nil
}

func dropNext(secret *corev1.Secret) {
	for _, key := range []string{nextSlot.private(), nextSlot.password(), nextSlot.public()} {
		delete(secret.Data, key)
	}
	for _, key := range []string{goalAnnotation, preparedAnnotation, problemAnnotation} {
		delete(secret.Annotations, key)
	}
}

// signInUse has the next key sign what the current one did, of all that a cluster runs or may be given. It returns
// the failure of each artifact that it could not.
func (k *Keyring) signInUse(ctx context.Context) (unsigned []error, err error) {
	registries, err := k.Registries(ctx)
	if err != nil {
		unsigned = append(unsigned, err)
	}
	refs := k.ring.Recent()
	if refs, err = appendInUse(ctx, k.Hub, refs); err != nil {
		return nil, fmt.Errorf("find the artifacts in use: %w", err)
	}
	slices.SortFunc(refs, func(a, b oci.DigestRef) int { return strings.Compare(a.String(), b.String()) })
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(parallel)
	for _, ref := range slices.Compact(refs) {
		if reach := registries(ref.Repository); reach != nil {
			group.Go(func() error {
				if err := k.next.Succeed(ctx, k.current, reach.Repository(ref.Repository), ref.Digest); err != nil {
					mu.Lock()
					defer mu.Unlock()
					unsigned = append(unsigned, fmt.Errorf("%s: %w", ref, err))
				}
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(unsigned, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return unsigned, nil
}
