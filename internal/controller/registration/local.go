package registration

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/registration/install"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	localName = "local"
	// localCheckInterval is how soon a local agent that has lost its state may register again.
	localCheckInterval = time.Minute
)

// Local says how the hub deploys to itself.
type Local struct {
	// Namespace gets the Cluster "local" and the ClusterGroup "default". Without it, nothing is made.
	Namespace string
	// AgentNamespace is where the chart runs that Cluster's agent. Without it, there is no such Cluster.
	AgentNamespace string
	Labels         map[string]string
	// Repo, if set, is followed by the GitRepo "bootstrap". Secret holds its credential.
	Repo, Branch, Secret string
	Paths                []string
}

func (l *Local) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.Namespace, "bootstrap-namespace", "", "`namespace` to create, with the Cluster local and the ClusterGroup default; none if empty")
	flags.StringVar(&l.AgentNamespace, "bootstrap-agent-namespace", "", "`namespace` of the hub's own agent, to register it as local; there is no such Cluster if empty")
	flags.StringToStringVar(&l.Labels, "bootstrap-cluster-label", nil, "`KEY=VALUE` to set on the Cluster local (repeatable)")
	flags.StringVar(&l.Repo, "bootstrap-repo", "", "`URL` for the GitRepo bootstrap in that namespace; none if empty")
	flags.StringVar(&l.Branch, "bootstrap-branch", "", "its `branch`")
	flags.StringSliceVar(&l.Paths, "bootstrap-paths", nil, "its `paths`")
	flags.StringVar(&l.Secret, "bootstrap-secret", "", "`name` of its credential's Secret; one of that name in the controller's namespace is copied")
}

// localReconciler lets the hub's own agent register. The chart runs that agent, so the controller needs no right to.
type localReconciler struct {
	importReconciler
	// config is the controller's own way to the hub, which serves that agent too.
	config *rest.Config
}

func addLocal(mgr manager.Manager, h hub, options Options) error {
	local := options.Local
	if local.Namespace == "" {
		if local.AgentNamespace != "" || local.Repo != "" {
			return errors.New("--bootstrap-agent-namespace and --bootstrap-repo need --bootstrap-namespace")
		}
		return nil
	}
	if err := mgr.Add(&seeder{hub: h, Local: local, systemNamespace: options.SystemNamespace}); err != nil || local.AgentNamespace == "" {
		return err
	}
	isLocal := predicate.NewPredicateFuncs(func(cluster client.Object) bool {
		return cluster.GetNamespace() == local.Namespace && cluster.GetName() == localName
	})
	return builder.ControllerManagedBy(mgr).Named("local-agent").For(&v1alpha1.Cluster{}, builder.WithPredicates(isLocal)).
		Complete(&localReconciler{importReconciler: importReconciler{hub: h, options: options}, config: mgr.GetConfig()})
}

func (r *localReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &v1alpha1.Cluster{}
	if err := r.Get(ctx, request.NamespacedName, cluster); err != nil || cluster.DeletionTimestamp != nil {
		return finish(0, client.IgnoreNotFound(err))
	}
	lease := agentLease(homeName(cluster))
	if r.Get(ctx, client.ObjectKeyFromObject(lease), lease) == nil && incumbent.Held(lease, time.Now()) && !mayReplaceAgent(cluster) {
		return finish(localCheckInterval, nil)
	}
	err := r.invite(ctx, cluster)
	if errors.Is(err, errNoTokenYet) {
		return finish(time.Second/4, nil)
	}
	return finish(localCheckInterval, err)
}

// invite gives the agent a token, which it uses only if it has no credential that works.
func (r *localReconciler) invite(ctx context.Context, cluster *v1alpha1.Cluster) error {
	agent := install.Agent{Namespace: r.options.Local.AgentNamespace, ClientID: clientIDOf(cluster)}
	values, err := r.importValues(ctx, cluster)
	if err != nil {
		return err
	}
	ca := r.config.CAData
	if len(ca) == 0 && r.config.CAFile != "" {
		if ca, err = os.ReadFile(r.config.CAFile); err != nil {
			return fmt.Errorf("read the hub's CA for its own agent: %w", err)
		}
	}
	agent.Hub = values
	agent.Hub.APIServerURL, agent.Hub.APIServerCA = r.config.Host, cmp.Or(string(ca), values.APIServerCA)
	old, err := r.findSecret(ctx, agent.Namespace, protocol.BootstrapSecret)
	if err != nil {
		return err
	}
	if agent.Random = rand.Text(); string(cmp.Or(old, &corev1.Secret{}).Data["token"]) == values.Token {
		agent.Random = string(old.Data[protocol.BootstrapRandomKey])
	}
	request := &v1alpha1.ClusterRegistration{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace},
		Spec:       v1alpha1.ClusterRegistrationSpec{ClientID: agent.ClientID, ClientRandom: agent.Random},
	}
	// A Cluster that Rancher Fleet's agent served moves only when fleet migrate says so.
	holder := cluster.Annotations[claimAnnotation]
	if ours := holder != "" || cluster.Status.Agent.LastSeen == nil; mayReplaceAgent(cluster) || ours && holder != claimOf(request) {
		reserve(cluster, request)
		if err := r.Update(ctx, cluster); err != nil {
			return err
		}
	}
	return r.putSecret(ctx, old, agent.Bootstrap())
}
