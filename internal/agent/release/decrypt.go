package release

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/bundle/sops"
)

// SOPSKeysSecret, in the agent's namespace, holds age keys. Each of its keys is the Bundle namespace that they are for.
const SOPSKeysSecret = v1alpha1.AgentName + "-sops"

// decrypter opens files with the keys of the Bundle's namespace, and learns what must not be shown.
func (d *deployment) decrypter(ctx context.Context) render.Decrypt {
	readKeys := sync.OnceValues(func() (sops.Keys, error) { return d.readKeys(ctx) })
	return func(file *sops.File) (*sops.Plain, error) {
		keys, err := readKeys()
		if err != nil {
			return nil, err
		}
		plain, err := file.Decrypt(keys)
		if errors.Is(err, sops.ErrNoKey) {
			return nil, fmt.Errorf("%w; put one of those keys in %s, or encrypt it for a key that is there", err, d.keysPlace())
		}
		if err != nil {
			return nil, err
		}
		for _, value := range plain.Values {
			d.secrets.learn(value)
			// A Secret's data is base64, and a server's complaint may quote what that stands for.
			if decoded, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil {
				d.secrets.learn(string(decoded))
			}
		}
		return plain, nil
	}
}

func (d *deployment) keysPlace() string {
	return fmt.Sprintf("the key %s of the cluster's Secret %s/%s", d.Owner.Namespace, d.marks.agentNamespace, SOPSKeysSecret)
}

func (d *deployment) readKeys(ctx context.Context) (keys sops.Keys, err error) {
	secret, err := d.agent.core.Secrets(d.marks.agentNamespace).Get(ctx, SOPSKeysSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && len(secret.Data[d.Owner.Namespace]) == 0 {
		return keys, nil
	}
	if err == nil {
		keys, err = sops.ParseKeys(secret.Data[d.Owner.Namespace])
	}
	if err != nil {
		return keys, fmt.Errorf("read %s: %w", d.keysPlace(), err)
	}
	return keys, nil
}
