package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
)

// grantPolls is how many looks for the answer follow a registration, each after twice the pause, before silence
// counts as trouble.
const grantPolls = 7

// Connect returns a connection whose credential the hub accepts, registering first if there is none. It keeps trying
// until ctx ends, and the process may be killed at any point of it.
func Connect(ctx context.Context, store Store, log *slog.Logger) (*Connection, error) {
	r := &registrar{store: store, log: log}
	var connection *Connection
	err := (&trouble{log: log, step: "connect to the hub"}).retry(ctx, func(ctx context.Context) (err error) {
		connection, err = r.connect(ctx)
		return err
	})
	return connection, err
}

type registrar struct {
	store Store
	log   *slog.Logger
	// answered names the registration that had an answer at the last look. Any other is made again, in case it is lost.
	answered string
}

// Probe tells whether this program could take over from a running agent: whether it can read the state, and the hub
// accepts the credential, if there is one. It writes nothing.
func Probe(ctx context.Context, store Store) error {
	bootstrap, state, err := store.Load(ctx)
	if err != nil || state.Credential == nil {
		return err
	}
	return probe(ctx, state.Credential.under(bootstrap))
}

func probe(ctx context.Context, credential Credential) error {
	connection, err := open(ctx, credential, nil, nil)
	if err == nil {
		connection.Close()
	}
	return err
}

// connect tries the stored credential before each look at a registration: a hub that is starting may refuse a good one.
func (r *registrar) connect(ctx context.Context) (*Connection, error) {
	bootstrap, state, err := r.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Credential != nil {
		connection, err := r.resume(ctx, state.Credential.under(bootstrap))
		if !apierrors.IsUnauthorized(err) {
			return connection, err
		}
	}
	credential, err := r.register(ctx, bootstrap, state)
	if err != nil && state.Credential != nil {
		return nil, fmt.Errorf("the hub refuses the credential of the Cluster %s, and registering again has not worked: %w",
			state.Credential.Cluster, err)
	}
	if err != nil {
		return nil, err
	}
	r.log.Info("registered", "cluster", credential.Cluster)
	return r.resume(ctx, *credential)
}

// resume connects with a credential. If its token has expired, the fallback gets a new one.
func (r *registrar) resume(ctx context.Context, credential Credential) (*Connection, error) {
	connection, err := open(ctx, credential, r.store, r.log)
	if !apierrors.IsUnauthorized(err) || credential.Fallback == "" {
		return connection, err
	}
	credential.Token = credential.Fallback
	if connection, err = open(ctx, credential, r.store, r.log); err != nil {
		return nil, err
	}
	if err := connection.renew(ctx); err != nil {
		connection.Close()
		return nil, fmt.Errorf("replace the expired token: %w", err)
	}
	return connection, nil
}

// open returns a connection if the hub knows the credential's token.
func open(ctx context.Context, credential Credential, store Store, log *slog.Logger) (*Connection, error) {
	connection, err := newConnection(credential, store, log)
	if err != nil {
		return nil, err
	}
	switch lease, err := connection.leases.Get(ctx, v1alpha1.AgentName, metav1.GetOptions{}); {
	case err == nil:
		connection.lease = lease
		connection.takeOrders(lease)
	case apierrors.IsNotFound(err):
		connection.lease = &coordinationv1.Lease{}
	// Forbidden proves that the token is known. The role that goes with it may not have reached every API server yet.
	case !apierrors.IsForbidden(err):
		connection.Close()
		return nil, unreachable(credential.APIServerURL, err)
	}
	return connection, nil
}

// register saves the random before it asks, and the credential before it is used, so a restart resumes either.
func (r *registrar) register(ctx context.Context, bootstrap *Bootstrap, state State) (*Credential, error) {
	if err := checkBootstrap(bootstrap); err != nil {
		return nil, err
	}
	if state.ClientRandom == "" && bootstrap.ClientRandom == "" {
		state.ClientRandom = rand.Text() + rand.Text()
		if err := r.store.Save(ctx, state); err != nil {
			return nil, err
		}
	}
	spec := v1alpha1.ClusterRegistrationSpec{
		ClientID: bootstrap.ClientID, ClientRandom: cmp.Or(bootstrap.ClientRandom, state.ClientRandom), ClusterLabels: bootstrap.Labels,
	}
	access := cmp.Or(state.Credential, &Credential{}).under(bootstrap)
	tokenDigest := fmt.Sprintf("%.12x", sha256.Sum256([]byte(bootstrap.Token)))
	if spec.Rejoin = access.RegisteredWith == tokenDigest; spec.Rejoin || len(spec.ClusterLabels) > 0 {
		// A token cannot change a registration, so corrected labels or a new token must make another.
		spec.ClientRandom += fmt.Sprintf("-%.4x", sha256.Sum256(fmt.Append(nil, spec.Rejoin, spec.ClusterLabels)))
	}
	access.Token, access.Fallback, access.RegisteredWith = bootstrap.Token, "", tokenDigest
	access.Registration, access.RegistrationNamespace = "agent-"+names.KeyHash(protocol.GrantSecretName(&spec, "")), bootstrap.SystemRegistrationNamespace
	grant, err := r.exchange(ctx, access, bootstrap, spec)
	if err != nil {
		return nil, err
	}
	credential, err := readGrant(grant, access, time.Now())
	if err != nil {
		return nil, err
	}
	return credential, r.store.Save(ctx, State{Credential: credential})
}

// exchange makes the registration unless it has an answer, and returns the data of the Secret that answers it.
func (r *registrar) exchange(ctx context.Context, access Credential, bootstrap *Bootstrap, spec v1alpha1.ClusterRegistrationSpec) (map[string][]byte, error) {
	hub, err := newConnection(access, nil, nil)
	if err != nil {
		return nil, err
	}
	defer hub.Close()
	name, secrets := access.Registration, hub.core.Secrets(bootstrap.SystemRegistrationNamespace)
	look := func() (*corev1.Secret, error) {
		return secrets.Get(ctx, protocol.GrantSecretName(&spec, bootstrap.ClusterNamespace), metav1.GetOptions{})
	}
	if r.answered == name {
		if grant, err := look(); err == nil {
			return grant.Data, nil
		}
	}
	if err := hub.createRegistration(ctx, bootstrap.ClusterNamespace, name, spec); err != nil {
		return nil, tokenTrouble(bootstrap, err)
	}
	for poll := range grantPolls {
		if err := sleep(ctx, firstPause<<poll); err != nil {
			return nil, err
		}
		grant, err := look()
		if err == nil {
			r.answered = name
			return grant.Data, nil
		}
		if !apierrors.IsNotFound(err) {
			return nil, tokenTrouble(bootstrap, err)
		}
	}
	return nil, fmt.Errorf("the ClusterRegistration %s/%s has no answer; check that fleet-controller runs on the hub",
		bootstrap.ClusterNamespace, name)
}

func (c *Connection) createRegistration(ctx context.Context, namespace, name string, spec v1alpha1.ClusterRegistrationSpec) error {
	client, err := dynamic.NewForConfigAndClient(c.config, c.client)
	if err != nil {
		return err
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.ClusterRegistration{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: "ClusterRegistration"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{v1alpha1.RegistrationFinalizer}},
		Spec:       spec,
	})
	if err != nil {
		return err
	}
	_, err = client.Resource(v1alpha1.GroupVersion().WithResource("clusterregistrations")).Namespace(namespace).
		Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func checkBootstrap(bootstrap *Bootstrap) error {
	const next = "install the fleet-agent chart with the values in a ClusterRegistrationToken's Secret"
	switch {
	case bootstrap == nil:
		return fmt.Errorf("the Secret %s is missing; %s", BootstrapSecret, next)
	case bootstrap.APIServerURL == "":
		return fmt.Errorf("the Secret %s has no apiServerURL; %s", BootstrapSecret, next)
	case bootstrap.Token == "":
		return fmt.Errorf("the Secret %s has no token; %s", BootstrapSecret, next)
	case bootstrap.ClusterNamespace == "":
		return fmt.Errorf("the Secret %s has no clusterNamespace; %s", BootstrapSecret, next)
	}
	return nil
}

// readGrant completes credential, which says how to reach the hub, with the answer to a registration.
func readGrant(grant map[string][]byte, credential Credential, now time.Time) (_ *Credential, err error) {
	if refusal := grant[protocol.GrantRefusalKey]; refusal != nil {
		return nil, fmt.Errorf("the hub refuses the registration: %s", refusal)
	}
	credential.Namespace, credential.Token = string(grant[protocol.GrantNamespaceKey]), string(grant[protocol.GrantTokenKey])
	credential.Cluster = string(grant[protocol.GrantClusterNamespaceKey]) + "/" + string(grant[protocol.GrantClusterNameKey])
	credential.Issued = now.UTC().Truncate(time.Second)
	credential.Expires, err = time.Parse(time.RFC3339, string(grant[protocol.GrantExpiresKey]))
	if err != nil || credential.Token == "" || credential.Namespace == "" {
		return nil, errors.New("the hub's answer lacks a token, its expiry or a namespace; give the agent the hub's version of Fleet")
	}
	return &credential, nil
}

func tokenTrouble(bootstrap *Bootstrap, err error) error {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the hub refuses the ClusterRegistrationToken %s/%s, which may have expired: %w; "+
			"upgrade the fleet-agent chart with the values of a new token", bootstrap.ClusterNamespace, bootstrap.TokenName, err)
	}
	if apierrors.IsInvalid(err) {
		return fmt.Errorf("%w; correct the fleet-agent chart's values", err)
	}
	return unreachable(bootstrap.APIServerURL, err)
}

func unreachable(url string, err error) error {
	return fmt.Errorf("reach the hub at %s: %w; check the network, and the values apiServerURL and apiServerCA", url, err)
}
