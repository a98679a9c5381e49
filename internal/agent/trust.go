package agent

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
)

// PinnedKeysConfigMap, in the agent's namespace, holds the hub's keys as the agent first saw them.
const PinnedKeysConfigMap = v1alpha1.AgentName + "-pinned-keys"

// trustSource finds the rules in force. They are read for each use, so that an edit in the cluster needs no restart.
type trustSource struct {
	options Options
	pins    corev1client.ConfigMapInterface
}

func (t *trustSource) verifier(ctx context.Context, connection *hub.Connection) (*trust.Verifier, error) {
	switch {
	case t.options.SkipVerification:
		return trust.Insecure(), nil
	case t.options.TrustFile != "":
		return t.fromFile()
	}
	pinned, err := t.pins.Get(ctx, PinnedKeysConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return t.pin(ctx, connection)
	}
	var verifier *trust.Verifier
	if err == nil {
		verifier, err = verifierOfKeys(pinned.Data[protocol.SigningKeysKey])
	}
	if err != nil {
		return nil, fmt.Errorf("read the ConfigMap %s/%s: %w; correct it, or delete it to pin the hub's keys again",
			t.options.Namespace, PinnedKeysConfigMap, err)
	}
	return verifier, nil
}

func (t *trustSource) fromFile() (verifier *trust.Verifier, err error) {
	var policy trust.Policy
	data, err := os.ReadFile(t.options.TrustFile)
	if err == nil {
		policy, err = trust.ParsePolicy(data)
	}
	if err == nil {
		verifier, err = trust.NewVerifier(policy)
	}
	if err != nil {
		return nil, fmt.Errorf("read the trust rules in %s: %w; correct them in the agent's cluster", t.options.TrustFile, err)
	}
	return verifier, nil
}

// mayConfine is false only if the rules are known to confine no bundle of the namespace to a service account.
func (t *trustSource) mayConfine(namespace string) bool {
	if t.options.TrustFile == "" {
		return false
	}
	verifier, err := t.fromFile()
	return err != nil || verifier.Confines(trust.Namespace(namespace))
}

// pin stores the hub's keys before it trusts them. Whoever stores first decides.
func (t *trustSource) pin(ctx context.Context, connection *hub.Connection) (*trust.Verifier, error) {
	var verifier *trust.Verifier
	keys, err := connection.SigningKeys(ctx)
	if err == nil {
		verifier, err = verifierOfKeys(keys)
	}
	if err != nil {
		return nil, fmt.Errorf("the agent has no trust rules, and no keys to pin: %w; start fleet-builder on the hub, "+
			"or give the agent's chart trust rules", err)
	}
	_, err = t.pins.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: PinnedKeysConfigMap},
		Data:       map[string]string{protocol.SigningKeysKey: keys},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return t.verifier(ctx, connection)
	}
	if err != nil {
		return nil, fmt.Errorf("pin the hub's keys in the ConfigMap %s/%s: %w; check the agent's permissions",
			t.options.Namespace, PinnedKeysConfigMap, err)
	}
	t.options.Log.Info("pinned the hub's signing keys", "configMap", t.options.Namespace+"/"+PinnedKeysConfigMap)
	return verifier, nil
}

// pinEarly pins at registration, since a first entry may come much later, from a hub that has changed hands.
func (t *trustSource) pinEarly(ctx context.Context, connection *hub.Connection) error {
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 5 * time.Minute}
	return backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_, err := t.verifier(ctx, connection)
		return err == nil, nil
	})
}

func verifierOfKeys(pem string) (*trust.Verifier, error) {
	policy, err := trust.PolicyFromKeys([]byte(pem))
	if err != nil {
		return nil, err
	}
	return trust.NewVerifier(policy)
}
