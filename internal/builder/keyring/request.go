package keyring

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/text"
)

const awaitInterval = 200 * time.Millisecond

// Operator asks the builder for a rotation, by way of its Secret.
type Operator struct {
	Hub client.Client
	// Namespace is the builder's.
	Namespace string
}

func (o Operator) read(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := o.Hub.Get(ctx, secretKey(o.Namespace), secret)
	if apierrors.IsNotFound(err) || err == nil && secret.Data[currentSlot.private()] == nil {
		return nil, fmt.Errorf("there is no Secret %s with a key; if fleet-builder runs with --key, put that key in such a Secret, "+
			"as cosign.key and cosign.password, and start it without", secretKey(o.Namespace))
	}
	return secret, err
}

func (o Operator) change(ctx context.Context, edit func(*corev1.Secret) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := o.read(ctx)
		if err == nil {
			err = edit(secret)
		}
		if err != nil {
			return err
		}
		return o.Hub.Update(ctx, secret)
	})
}

// Begin starts a rotation, or gives the one under way another goal. It returns the new public key.
func (o Operator) Begin(ctx context.Context, goal Goal) (public []byte, err error) {
	err = o.change(ctx, func(secret *corev1.Secret) error {
		if goal == Switch && secret.Annotations[preparedAnnotation] == "" {
			if err := o.checkAllFollow(ctx); err != nil {
				return err
			}
		}
		if secret.Data[nextSlot.public()] == nil {
			if err := nextSlot.generate(secret.Data); err != nil {
				return err
			}
		}
		public = secret.Data[nextSlot.public()]
		delete(secret.Annotations, problemAnnotation)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, goalAnnotation, string(goal))
		return nil
	})
	return public, err
}

// checkAllFollow keeps a rotation from leaving behind the clusters whose rules the hub cannot change, and those that
// get the new key's signatures only from a mirror.
func (o Operator) checkAllFollow(ctx context.Context) error {
	var ruled, mirrored []string
	err := listing.Each(ctx, o.Hub, &v1alpha1.ClusterList{}, func(cluster *v1alpha1.Cluster) {
		switch name := client.ObjectKeyFromObject(cluster).String(); {
		case cluster.Status.Agent.OwnTrustRules:
			ruled = append(ruled, name)
		case cluster.Spec.MirrorsOnly:
			mirrored = append(mirrored, name)
		}
	})
	switch {
	case err != nil:
		return err
	case len(ruled) > 0:
		return fmt.Errorf(`no rotation changes the trust rules of %s; run "fleet key rotate --prepare", add the key that it prints `+
			`to the rules that name the builder's, and then run this again`, text.Some(ruled))
	case len(mirrored) > 0:
		return fmt.Errorf(`the mirrors of %s would lack the new key's signatures; run "fleet key rotate --prepare", `+
			`bring the mirrors up to date, and then run this again`, text.Some(mirrored))
	}
	return nil
}

// Cancel drops the next key, if there is one.
func (o Operator) Cancel(ctx context.Context) error {
	return o.change(ctx, func(secret *corev1.Secret) error {
		if secret.Data[nextSlot.private()] == nil {
			return errors.New("no rotation is under way, so there is nothing to cancel")
		}
		dropNext(secret)
		return nil
	})
}

// Await returns once the rotation to a public key has reached the goal. It tells each new problem of the builder's.
func (o Operator) Await(ctx context.Context, goal Goal, public []byte, tell func(problem string)) error {
	var problem string
	err := wait.PollUntilContextCancel(ctx, awaitInterval, true, func(ctx context.Context) (bool, error) {
		secret, err := o.read(ctx)
		switch {
		case err != nil:
			return false, err
		case string(secret.Data[currentSlot.public()]) == string(public):
			return true, nil
		case string(secret.Data[nextSlot.public()]) != string(public):
			return false, errors.New("someone has cancelled the rotation")
		}
		if now := secret.Annotations[problemAnnotation]; now != "" && now != problem {
			problem = now
			tell(problem)
		}
		return goal == Prepare && secret.Annotations[preparedAnnotation] != "", nil
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case problem != "":
		return fmt.Errorf("the builder has not finished, and keeps trying: %s. Correct that, or give --force or --cancel", problem)
	}
	return errors.New("the builder has not finished; check that fleet-builder runs, and without --key, and run this again to wait longer")
}
