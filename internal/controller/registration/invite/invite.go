// Package invite gets from a hub the values with which the agent's chart registers a cluster.
package invite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/protocol"
)

// Request says which token to use, and what to add to its values.
type Request struct {
	// Token is created, with TTL, if it does not exist. With no name it gets a new one.
	Token client.ObjectKey
	TTL   time.Duration
	// APIServerURL replaces the hub's own.
	APIServerURL string
	ClientID     string
	Labels       map[string]string
}

// Invitation is a token and its values.
type Invitation struct {
	Token   *v1alpha1.ClusterRegistrationToken
	Created bool
	// Values is a values file for the agent's chart. It holds a credential.
	Values []byte
}

type values struct {
	protocol.TokenValues
	ClientID string            `json:"clientID,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Get waits up to timeout for the controller to fill the token. It refuses values that could not work, and then
// deletes a token that it created.
func Get(ctx context.Context, hub client.Client, request Request, timeout time.Duration) (*Invitation, error) {
	if err := validation.ValidateLabels(request.Labels, field.NewPath("--label")).ToAggregate(); err != nil {
		return nil, err
	}
	token := &v1alpha1.ClusterRegistrationToken{
		ObjectMeta: metav1.ObjectMeta{Namespace: request.Token.Namespace, Name: request.Token.Name, GenerateName: "token-"},
		Spec:       v1alpha1.ClusterRegistrationTokenSpec{TTL: &metav1.Duration{Duration: request.TTL}},
	}
	err := hub.Create(ctx, token)
	invitation := &Invitation{Token: token, Created: err == nil}
	if client.IgnoreAlreadyExists(err) != nil {
		return nil, fmt.Errorf("create a ClusterRegistrationToken in %s: %w; check -n, and that this cluster is the hub", token.Namespace, err)
	}
	if invitation.Values, err = read(ctx, hub, token, request, timeout); err != nil {
		if invitation.Created {
			_ = hub.Delete(context.WithoutCancel(ctx), token) // It expires otherwise.
		}
		return nil, fmt.Errorf("the ClusterRegistrationToken %s: %w", client.ObjectKeyFromObject(token), err)
	}
	return invitation, nil
}

func read(ctx context.Context, hub client.Client, token *v1alpha1.ClusterRegistrationToken, request Request, timeout time.Duration) ([]byte, error) {
	var ready v1alpha1.Condition
	key := client.ObjectKeyFromObject(token)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		err := hub.Get(ctx, key, token)
		ready = conditions.Get(token.Status.Conditions, v1alpha1.ConditionReady)
		return ready.Type != "", err
	})
	switch {
	case wait.Interrupted(err):
		return nil, fmt.Errorf("it has no Secret after %s; check that fleet-controller runs on the hub", timeout)
	case apierrors.IsNotFound(err):
		return nil, errors.New("it has expired; give a longer --ttl")
	case err != nil:
		return nil, err
	case token.Status.SecretName == "":
		return nil, errors.New(ready.Message)
	case ready.Status != metav1.ConditionTrue && request.APIServerURL == "":
		return nil, errors.New(ready.Message + ", which this command's --api-server-url sets")
	}
	secret, all := &corev1.Secret{}, values{ClientID: request.ClientID, Labels: request.Labels}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: token.Status.SecretName}, secret); err != nil {
		return nil, fmt.Errorf("read its Secret: %w", err)
	}
	if yaml.Unmarshal(secret.Data[protocol.TokenValuesKey], &all.TokenValues) != nil || all.Token == "" {
		return nil, errors.New("its Secret is damaged; delete the token, and run this again")
	}
	all.APIServerURL = cmp.Or(request.APIServerURL, all.APIServerURL)
	return yaml.Marshal(all)
}
