package release

import (
	"context"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fleet/fleet/internal/testbed/must"
)

// writtenSecrets keeps what it is sent, with the same time in each.
type writtenSecrets struct {
	corev1client.SecretInterface
	written []*corev1.Secret
}

func (w *writtenSecrets) keep(secret *corev1.Secret) (*corev1.Secret, error) {
	for _, label := range []string{"createdAt", "modifiedAt"} {
		if secret.Labels[label] != "" {
			secret.Labels[label] = "now"
		}
	}
	w.written = append(w.written, secret)
	return secret, nil
}

func (w *writtenSecrets) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	return w.keep(secret)
}

func (w *writtenSecrets) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	return w.keep(secret)
}

func TestARevisionIsStoredAsHelmStoresIt(t *testing.T) {
	var byHelm, byUs writtenSecrets
	for _, storage := range []driver.Driver{driver.NewSecrets(&byHelm), helmSecrets{client: &byUs, compressors: &sync.Pool{}}} {
		for _, revision := range historyOf("pending-install:a deployed:b") {
			revision.Name, revision.Manifest, revision.Labels = "app", "kind: ConfigMap", map[string]string{"team": "shop", "status": "stale"}
			must.OK(t, storage.Create("key", revision))
			must.OK(t, storage.Update("key", revision))
		}
	}
	if diff := cmp.Diff(byHelm.written, byUs.written); diff != "" || len(byUs.written) != 4 {
		t.Errorf("%d Secrets were written: %s", len(byUs.written), diff)
	}
}
