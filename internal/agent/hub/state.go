// Package hub owns the agent's side of the hub: registering, keeping the credential fresh, the heartbeat, watching
// the cluster's records and answering them. It deploys nothing, so a simulated agent can run it unchanged.
package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// The Secrets in the agent's namespace.
const (
	// BootstrapSecret holds the values that the agent's chart was installed with.
	BootstrapSecret = protocol.BootstrapSecret
	// StateSecret holds a [State]. Only the agent writes it.
	StateSecret = v1alpha1.AgentName

	stateKey     = "state"
	stateVersion = 1
)

// Bootstrap tells an agent where and as what to register.
type Bootstrap struct {
	protocol.TokenValues
	ClientID string
	Labels   map[string]string
	// InsecureSkipTLSVerify accepts any certificate of the hub.
	InsecureSkipTLSVerify bool
	// ClientRandom is set if the hub installed the agent, and expects it to register with that.
	ClientRandom string
}

// State is what an agent remembers across restarts.
type State struct {
	// ClientRandom is the secret of a registration that has not been answered yet.
	ClientRandom string      `json:"clientRandom,omitempty"`
	Credential   *Credential `json:"credential,omitempty"`
}

// Credential lets an agent into its own namespace on the hub.
type Credential struct {
	APIServerURL string `json:"apiServerURL"`
	// APIServerCA is the chart's, until the hub announces one that its certificate passes.
	APIServerCA string `json:"apiServerCA,omitempty"`
	// NextCA is one that the hub has announced but does not use yet. It is accepted too.
	NextCA string `json:"nextCA,omitempty"`
	// ChartCA is the digest of the chart's CA as last seen, by which a new one is told from an outdated one.
	ChartCA               string           `json:"chartCA,omitempty"`
	TLSMode               protocol.TLSMode `json:"tlsMode,omitempty"`
	InsecureSkipTLSVerify bool             `json:"insecureSkipTLSVerify,omitempty"`
	// RegistrationNamespace holds the hub's public keys.
	RegistrationNamespace string `json:"registrationNamespace"`
	// Namespace holds the cluster's records.
	Namespace string `json:"namespace"`
	// Cluster is the Cluster as NAMESPACE/NAME.
	Cluster string    `json:"cluster"`
	Token   string    `json:"token"`
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires"`
	// Fallback is a token that does not expire. It serves only to get a new Token.
	Fallback string `json:"fallback,omitempty"`
	// Registration names the ClusterRegistration that it came by, and RegisteredWith is the digest of that one's token.
	Registration   string `json:"registration,omitempty"`
	RegisteredWith string `json:"registeredWith,omitempty"`
}

// under returns the credential as the chart's values have it, so that a hub can move or change its CA.
func (c Credential) under(bootstrap *Bootstrap) Credential {
	if bootstrap == nil || bootstrap.APIServerURL == "" {
		return c
	}
	if digest := protocol.CADigest(bootstrap.APIServerCA); digest != c.ChartCA || bootstrap.APIServerURL != c.APIServerURL {
		c.APIServerCA, c.NextCA, c.ChartCA = bootstrap.APIServerCA, "", digest
	}
	c.APIServerURL, c.TLSMode, c.InsecureSkipTLSVerify = bootstrap.APIServerURL, bootstrap.AgentTLSMode, bootstrap.InsecureSkipTLSVerify
	return c
}

// Store is an agent's memory in its own cluster.
type Store interface {
	// Load returns a nil Bootstrap if there is none, and a zero State if none was saved.
	Load(ctx context.Context) (*Bootstrap, State, error)
	Save(ctx context.Context, state State) error
}

// SecretStore is the [Store] of a real agent: [BootstrapSecret] and [StateSecret].
type SecretStore struct {
	Client    corev1client.CoreV1Interface
	Namespace string
	// Strict refuses a [BootstrapSecret] that a hub wrote.
	Strict bool
}

type storedState struct {
	Version int `json:"version"`
	State
}

// Load implements [Store].
func (s SecretStore) Load(ctx context.Context) (*Bootstrap, State, error) {
	state, err := s.loadState(ctx)
	if err != nil {
		return nil, State{}, fmt.Errorf("read the Secret %s/%s: %w", s.Namespace, StateSecret, err)
	}
	bootstrap, err := s.loadBootstrap(ctx)
	if err != nil {
		return nil, State{}, fmt.Errorf("read the Secret %s/%s: %w", s.Namespace, BootstrapSecret, err)
	}
	return bootstrap, state, nil
}

func (s SecretStore) loadState(ctx context.Context) (State, error) {
	data, err := s.data(ctx, StateSecret)
	if err != nil || data[stateKey] == nil {
		return State{}, err
	}
	var stored storedState
	if err := json.Unmarshal(data[stateKey], &stored); err != nil {
		return State{}, errors.New("its state is damaged; delete the Secret to register again")
	}
	if stored.Version != stateVersion {
		return State{}, fmt.Errorf("its state has version %d, and this agent reads version %d; upgrade the agent",
			stored.Version, stateVersion)
	}
	return stored.State, nil
}

func (s SecretStore) loadBootstrap(ctx context.Context) (*Bootstrap, error) {
	data, err := s.data(ctx, BootstrapSecret)
	if err != nil || data == nil {
		return nil, err
	}
	if s.Strict && len(data[protocol.BootstrapRandomKey]) > 0 {
		return nil, errors.New("a hub wrote it, and a strict agent refuses manager-initiated registration; " +
			"remove the Cluster's kubeConfigSecret, and install the fleet-agent chart with a token")
	}
	bootstrap, err := parseBootstrap(data)
	if err != nil || bootstrap.ClientID != "" {
		return bootstrap, err
	}
	system, err := s.Client.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("it has no clientID, and the UID of kube-system cannot stand in: %w", err)
	}
	bootstrap.ClientID = string(system.UID)
	return bootstrap, nil
}

func parseBootstrap(data map[string][]byte) (*Bootstrap, error) {
	value := func(key string) string { return strings.TrimSpace(string(data[key])) }
	bootstrap := &Bootstrap{
		TokenValues: protocol.TokenValues{
			APIServerURL:                value("apiServerURL"),
			APIServerCA:                 value("apiServerCA"),
			Token:                       value("token"),
			TokenName:                   value("tokenName"),
			ClusterNamespace:            value("clusterNamespace"),
			SystemRegistrationNamespace: value("systemRegistrationNamespace"),
			AgentTLSMode:                protocol.TLSMode(value("agentTLSMode")),
		},
		ClientID:              value("clientID"),
		InsecureSkipTLSVerify: value("insecureSkipTLSVerify") == "true",
		ClientRandom:          value(protocol.BootstrapRandomKey),
	}
	if bootstrap.SystemRegistrationNamespace == "" {
		bootstrap.SystemRegistrationNamespace = v1alpha1.RegistrationNamespace
	}
	if err := yaml.Unmarshal(data["labels"], &bootstrap.Labels); err != nil {
		return nil, fmt.Errorf("its labels are not a map of strings: %w", err)
	}
	return bootstrap, nil
}

func (s SecretStore) data(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := s.Client.Secrets(s.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return secret.Data, nil
}

// Save implements [Store]. It keeps the Secret's other keys, which are Rancher Fleet's.
func (s SecretStore) Save(ctx context.Context, state State) error {
	data, err := json.Marshal(storedState{Version: stateVersion, State: state})
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: StateSecret}, Data: map[string][]byte{stateKey: data}}
	if _, err := patchOrCreate(ctx, s.Client.Secrets(s.Namespace), secret); err != nil {
		return fmt.Errorf("write the Secret %s/%s: %w", s.Namespace, StateSecret, err)
	}
	return nil
}
