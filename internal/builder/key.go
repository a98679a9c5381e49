package builder

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/protocol"
)

// setupKey gives the builder the key in its Secret, unless it was given one.
func (b *builder) setupKey(ctx context.Context, mgr manager.Manager) error {
	if b.Publisher.Signer != nil {
		return mgr.Add(manager.RunnableFunc(b.publishKey))
	}
	elected := mgr.Elected()
	if b.Share.Shard != "" {
		elected = make(chan struct{}) // Only the main builder publishes and rotates the key.
	}
	keys, err := keyring.Open(ctx, keyring.Options{
		Hub: b.hub, Namespace: b.Namespace, RegistrationNamespace: b.RegistrationNamespace,
		Registries: b.registries, Elected: elected, Logger: b.Logger,
	})
	if err != nil {
		return err
	}
	publisher := *b.Publisher
	publisher.Signer, b.Publisher = keys.Signer(), &publisher
	return mgr.Add(keys)
}

// publishKey puts the public key where agents without trust rules find it. It tries until that works.
func (b *builder) publishKey(ctx context.Context) error {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		keys := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b.RegistrationNamespace, Name: protocol.SigningKeysConfigMap}}
		_, err := controllerutil.CreateOrUpdate(ctx, b.hub, keys, func() error {
			if keys.Data == nil {
				keys.Data = map[string]string{}
			}
			keys.Data[protocol.SigningKeysKey] = string(b.Publisher.Signer.PublicKey())
			return nil
		})
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			b.Logger.Error("cannot publish the public key; trying again", "namespace", b.RegistrationNamespace, "error", err)
		}
		return err == nil, nil
	})
	return nil
}
