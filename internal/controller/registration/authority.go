package registration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/fleet/fleet/internal/protocol"
)

const (
	caCheckInterval = 2 * time.Second
	// maxCABytes lets an agent keep the old bundle and the new one in one Secret.
	maxCABytes = 450 << 10
)

// authority follows the file that holds the hub's CA, and publishes it for running agents.
type authority struct {
	hub
	file, namespace string
	// changed fires when the file has changed.
	changed chan event.TypedGenericEvent[struct{}]

	bundle atomic.Pointer[string]
	// published is the digest of what agents can fetch, and nil until that is known.
	published atomic.Pointer[string]
}

func newAuthority(h hub, options Options) (*authority, error) {
	a := &authority{hub: h, file: options.APIServerCAFile, namespace: options.Namespace, changed: make(chan event.TypedGenericEvent[struct{}], 1)}
	a.bundle.Store(new(""))
	if a.file == "" {
		a.published.Store(new(""))
		return a, nil
	}
	_, err := a.read()
	return a, err
}

func (a *authority) current() string { return *a.bundle.Load() }

// read takes up the file, unless it is unfit.
func (a *authority) read() (changed bool, err error) {
	data, err := os.ReadFile(a.file)
	if err == nil && len(data) > 0 && string(data) == a.current() {
		return false, nil
	}
	if err == nil {
		err = checkCA(data)
	}
	if err != nil {
		return false, fmt.Errorf("--api-server-ca-file: %w", err)
	}
	a.bundle.Store(new(string(data)))
	return true, nil
}

func checkCA(data []byte) error {
	if len(data) > maxCABytes {
		return fmt.Errorf("it is larger than %d KiB; leave out the authorities that the hub does not use", maxCABytes>>10)
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("it holds a %q, which every agent would be given; keep the certificates alone", block.Type)
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(data) {
		return errors.New("it holds no PEM certificate")
	}
	return nil
}

// Start implements manager.Runnable.
func (a *authority) Start(ctx context.Context) error {
	if a.file == "" {
		return nil
	}
	ticker := time.NewTicker(caCheckInterval)
	defer ticker.Stop()
	for logged := ""; ; {
		if err := a.refresh(ctx); err == nil {
			logged = ""
		} else if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			slog.Warn("agents keep the hub's last CA", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (a *authority) refresh(ctx context.Context) error {
	changed, err := a.read()
	if changed {
		a.published.Store(nil)
		select {
		case a.changed <- event.TypedGenericEvent[struct{}]{}:
		default:
		}
	}
	if a.published.Load() == nil {
		err = errors.Join(err, a.publish(ctx, a.current()))
	}
	return err
}

func (a *authority) publish(ctx context.Context, bundle string) error {
	stored := &corev1.ConfigMap{ObjectMeta: managedMeta(a.namespace, protocol.HubCAConfigMap)}
	err := a.live.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	same := stored.Data[protocol.HubCAKey] == bundle
	stored.Data = map[string]string{protocol.HubCAKey: bundle}
	switch {
	case apierrors.IsNotFound(err):
		err = a.Create(ctx, stored)
	case err == nil && !same:
		err = a.Update(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", a.describe(stored), err)
	}
	a.published.Store(new(protocol.CADigest(bundle)))
	return nil
}
