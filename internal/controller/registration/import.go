package registration

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/registration/install"
	"github.com/fleet/fleet/internal/kubeconfig"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// installedAnnotation on a Cluster holds an [installation].
	installedAnnotation = "fleet.cattle.io/agent-installed"
	importTokenLife     = 12 * time.Hour
	// importCheckInterval is how soon a change to a kubeconfig's Secret is seen. Secrets are not watched.
	importCheckInterval = 10 * time.Minute
)

// importReconciler installs the agent of each Cluster that has a kubeconfig. It owns every Cluster's Imported
// condition, which says what stands between the Cluster and the agent that it should have.
type importReconciler struct {
	hub
	options Options
}

// installation is what the hub last installed in a cluster.
type installation struct {
	Generation int64  `json:"generation"`
	Namespace  string `json:"namespace"`
	Repository string `json:"repository,omitempty"`
	Image      string `json:"image"`
	// Settings is a digest of all else.
	Settings string `json:"settings"`
}

func (r *importReconciler) addTo(mgr manager.Manager) error {
	// Its own condition must not prompt the next attempt, since a network error never reads the same twice.
	agentChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, _ := e.ObjectOld.(*v1alpha1.Cluster)
		next, _ := e.ObjectNew.(*v1alpha1.Cluster)
		was, is := old.Status.Agent, next.Status.Agent
		return (was.LastSeen == nil) != (is.LastSeen == nil) || was.Offline != is.Offline || was.UpgradeFailure != is.UpgradeFailure
	}}
	changed := predicate.Or[client.Object](agentChanged, predicate.GenerationChangedPredicate{},
		predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	// Workers mostly wait, for clusters that do not answer.
	return builder.ControllerManagedBy(mgr).Named("import").
		For(&v1alpha1.Cluster{}, builder.WithPredicates(changed)).Owns(&v1alpha1.ClusterRegistrationToken{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 32}).Complete(r)
}

func (r *importReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &v1alpha1.Cluster{}
	if err := r.Get(ctx, request.NamespacedName, cluster); err != nil || cluster.DeletionTimestamp != nil {
		return finish(0, client.IgnoreNotFound(err))
	}
	if cluster.Spec.KubeConfigSecret == "" || metav1.HasLabel(cluster.ObjectMeta, v1alpha1.ClusterManagementLabel) {
		return finish(0, r.setCondition(ctx, cluster, cmp.Or(upgradeProblem(cluster), r.tokenClusterProblem(cluster)), false))
	}
	err := r.converge(ctx, cluster)
	if failure, ok := errors.AsType[*install.Error](err); ok {
		err := r.setCondition(ctx, cluster, &failure.Problem, true)
		return finish(retryPause(cluster.Status.Conditions, v1alpha1.ConditionImported), err)
	}
	switch {
	case errors.Is(err, errNoTokenYet):
		return finish(time.Second, nil)
	case err != nil:
		return finish(0, err)
	}
	return finish(importCheckInterval, r.setCondition(ctx, cluster, upgradeProblem(cluster), true))
}

// converge installs the agent, unless it is installed as wanted. What a person should see is an [install.Error].
func (r *importReconciler) converge(ctx context.Context, cluster *v1alpha1.Cluster) error {
	var last installation
	_ = json.Unmarshal([]byte(cluster.Annotations[installedAnnotation]), &last) // Unreadable counts as never installed.
	seen := cluster.Status.Agent.LastSeen != nil
	if last.Namespace == "" && (seen || cluster.Annotations[claimAnnotation] != "") && !mayReplaceAgent(cluster) {
		return install.Errorf(v1alpha1.ReasonAgentExists, "the cluster has an agent that this hub did not install; to replace it, run: %s", allowCommand(cluster))
	}
	secret, err := r.kubeconfigSecret(ctx, cluster)
	if err != nil {
		return err
	}
	agent, err := r.agentFor(cluster, secret)
	if err != nil {
		return err
	}
	next := installation{
		Generation: cluster.Spec.RedeployAgentGeneration, Repository: cluster.Spec.PrivateRepoURL,
		Namespace: agent.Namespace, Image: agent.Image, Settings: agent.Digest(),
	}
	if seen && !mayReplaceAgent(cluster) && last.Generation == next.Generation && last.Repository == next.Repository && last.Namespace == next.Namespace {
		if last.Settings == next.Settings {
			return nil // A new image reaches a running agent when its turn comes.
		}
		agent.Image = cmp.Or(cluster.Status.Agent.Image, agent.Image)
	}
	if _, waiting := r.importToken(ctx, cluster); last == next && !mayReplaceAgent(cluster) && (waiting || r.beats(ctx, cluster)) {
		return nil
	}
	// The cache may not show the last installation yet, and another would restart the agent.
	live := &v1alpha1.Cluster{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(cluster), live); err != nil {
		return err
	}
	if !maps.Equal(live.Annotations, cluster.Annotations) {
		return apierrors.NewConflict(v1alpha1.GroupVersion().WithResource("clusters").GroupResource(), cluster.Name, errors.New("the cache is behind"))
	}
	return r.deploy(ctx, cluster, secret, agent, last, next)
}

func (r *importReconciler) beats(ctx context.Context, cluster *v1alpha1.Cluster) bool {
	lease := agentLease(homeName(cluster))
	return r.Get(ctx, client.ObjectKeyFromObject(lease), lease) == nil
}

func (r *importReconciler) kubeconfigSecret(ctx context.Context, cluster *v1alpha1.Cluster) (*corev1.Secret, error) {
	namespace, name := cmp.Or(cluster.Spec.KubeConfigSecretNamespace, cluster.Namespace), cluster.Spec.KubeConfigSecret
	secret, err := r.findSecret(ctx, namespace, name)
	if err != nil {
		return nil, install.Errorf(v1alpha1.ReasonKubeconfigInvalid, "read the Secret %s/%s: %v; check spec.kubeConfigSecret", namespace, name, err)
	}
	// Whether another tenant has such a Secret is not this one's to learn.
	if namespace != cluster.Namespace && (secret == nil || !sharedWith(secret, cluster.Namespace)) {
		return nil, install.Errorf(v1alpha1.ReasonKubeconfigInvalid, "no Secret %s/%s is shared with the namespace %s; list that in the Secret's annotation %s",
			namespace, name, cluster.Namespace, v1alpha1.SharedWithAnnotation)
	}
	if secret == nil {
		return nil, install.Errorf(v1alpha1.ReasonKubeconfigInvalid, "the Secret %s/%s does not exist; create it, with a kubeconfig under the key %q",
			namespace, name, kubeconfig.SecretKey)
	}
	return secret, nil
}

func sharedWith(secret *corev1.Secret, namespace string) bool {
	return slices.Contains(strings.Fields(strings.ReplaceAll(secret.Annotations[v1alpha1.SharedWithAnnotation], ",", " ")), namespace)
}

// agentFor describes the agent that cluster should have, but for its token and the hub's own CA.
func (r *importReconciler) agentFor(cluster *v1alpha1.Cluster, secret *corev1.Secret) (install.Agent, error) {
	running := cluster.Status.Agent.Namespace
	agent := install.Agent{
		Namespace: cmp.Or(cluster.Spec.AgentNamespace, running, v1alpha1.SystemNamespace),
		Image:     imageFor(cluster, r.options.AgentImage),
		ClientID:  clientIDOf(cluster),
		Settings:  cluster.Spec.AgentSettings,
		Hub: protocol.TokenValues{
			APIServerURL: cmp.Or(strings.TrimSpace(string(secret.Data["apiServerURL"])), r.options.APIServerURL),
			APIServerCA:  string(secret.Data["apiServerCA"]), AgentTLSMode: r.options.AgentTLSMode,
			TokenName: importTokenName(cluster), ClusterNamespace: cluster.Namespace, SystemRegistrationNamespace: r.options.Namespace,
		},
	}
	switch problem := r.options.urlProblem(agent.Hub.APIServerURL); {
	case problem != nil:
		return agent, install.Errorf(problem.Reason, "%s, or the Secret %s/%s such a key apiServerURL", problem.Message, secret.Namespace, secret.Name)
	case agent.Image == "":
		return agent, install.Errorf(v1alpha1.ReasonImportFailed, "the hub has no agent to install; give fleet-controller --agent-image")
	case running != "" && running != agent.Namespace:
		return agent, install.Errorf(v1alpha1.ReasonUnsupportedField,
			"spec.agentNamespace cannot change, since the cluster's releases belong to the agent in %s; set it back", running)
	}
	return agent, nil
}

// deploy writes the agent's objects, and then reserves the Cluster for that agent, should it need to register.
func (r *importReconciler) deploy(ctx context.Context, cluster *v1alpha1.Cluster, secret *corev1.Secret, agent install.Agent, last, next installation) error {
	target, err := install.Connect(secret)
	if err != nil {
		return err
	}
	if err := target.Check(ctx, agent.Namespace, mayReplaceAgent(cluster), allowCommand(cluster)); err != nil {
		return err
	}
	values, err := r.importValues(ctx, cluster)
	if err != nil {
		return err
	}
	agent.Hub.Token, agent.Hub.APIServerCA, agent.Random = values.Token, cmp.Or(agent.Hub.APIServerCA, values.APIServerCA), rand.Text()
	if last.Namespace != "" && last.Namespace != next.Namespace {
		if err := target.Uninstall(ctx, last.Namespace); err != nil {
			return err
		}
	}
	if err := target.Install(ctx, agent); err != nil {
		return err
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	request := &v1alpha1.ClusterRegistration{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace},
		Spec:       v1alpha1.ClusterRegistrationSpec{ClientID: agent.ClientID, ClientRandom: agent.Random},
	}
	patch := client.MergeFrom(cluster.DeepCopy())
	reserve(cluster, request)
	cluster.Annotations[installedAnnotation] = string(encoded)
	return r.Patch(ctx, cluster, patch)
}
