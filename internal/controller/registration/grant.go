package registration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
)

// claimAnnotation on a Cluster identifies the one registration that may have its credential, and is spentClaim once
// that has served.
const (
	claimAnnotation = "fleet.cattle.io/registered-by"
	spentClaim      = "done"
)

// hasHome reports whether cluster's namespace is there to be used.
func (r *requestReconciler) hasHome(ctx context.Context, cluster *v1alpha1.Cluster) bool {
	namespace := &corev1.Namespace{}
	return r.Get(ctx, client.ObjectKey{Name: homeName(cluster)}, namespace) == nil && isHome(namespace, cluster) &&
		namespace.DeletionTimestamp == nil && cluster.DeletionTimestamp == nil
}

// grant binds a registration to its Cluster, and returns the data of the Secret that holds the credential.
func (r *requestReconciler) grant(ctx context.Context, cluster *v1alpha1.Cluster, request *v1alpha1.ClusterRegistration) (map[string][]byte, error) {
	if err := r.claim(ctx, cluster, request); err != nil {
		return nil, err
	}
	account := newServiceAccount(homeName(cluster), v1alpha1.AgentName)
	if err := r.replaceAccount(ctx, account); err != nil {
		return nil, err
	}
	token, expires, err := r.issue(ctx, account, credentialLife)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		protocol.GrantTokenKey:            []byte(token),
		protocol.GrantExpiresKey:          []byte(expires.UTC().Format(time.RFC3339)),
		protocol.GrantNamespaceKey:        []byte(account.Namespace),
		protocol.GrantClusterNameKey:      []byte(cluster.Name),
		protocol.GrantClusterNamespaceKey: []byte(cluster.Namespace),
	}, nil
}

// replaceAccount creates the agent's service account. One that exists is deleted first, which revokes its tokens.
func (r *requestReconciler) replaceAccount(ctx context.Context, account *corev1.ServiceAccount) error {
	err := r.Create(ctx, account.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		if err = r.remove(ctx, account, agentLease(account.Namespace), fallbackSecret(account.Namespace)); err == nil {
			err = r.Create(ctx, account.DeepCopy())
		}
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", r.describe(account), err)
	}
	return r.create(ctx, newBinding(account.Namespace, v1alpha1.AgentName, agentRole, account))
}

// claim makes request the one registration of cluster. A token is shared by many clusters, so it must not be enough
// to take over one that has registered.
func (r *requestReconciler) claim(ctx context.Context, cluster *v1alpha1.Cluster, request *v1alpha1.ClusterRegistration) error {
	holder := cluster.Annotations[claimAnnotation]
	switch {
	case holder == claimOf(request):
		return nil
	case (holder != "" || cluster.Status.Agent.LastSeen != nil) && (!mayReplaceAgent(cluster) || r.superseded(ctx, request)):
		return refusal(fmt.Sprintf("the Cluster %s/%s has an agent already; to replace it with this one, run on the hub: %s",
			cluster.Namespace, cluster.Name, allowCommand(cluster)))
	}
	reserve(cluster, request)
	// Of two registrations that race, the second meets a conflict here.
	return r.Update(ctx, cluster)
}

// superseded reports whether a later registration waits for the same Cluster. That is the one that an operator means.
func (r *requestReconciler) superseded(ctx context.Context, request *v1alpha1.ClusterRegistration) bool {
	var list v1alpha1.ClusterRegistrationList
	return r.List(ctx, &list, client.InNamespace(request.Namespace), client.MatchingFields{clientIDIndex: request.Spec.ClientID}) == nil &&
		slices.ContainsFunc(list.Items, func(other v1alpha1.ClusterRegistration) bool {
			return !other.Status.Granted && request.CreationTimestamp.Before(&other.CreationTimestamp)
		})
}

// reserve marks cluster as request's alone, which spends an operator's permission.
func reserve(cluster *v1alpha1.Cluster, request *v1alpha1.ClusterRegistration) {
	delete(cluster.Annotations, v1alpha1.AllowRegistrationAnnotation)
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, claimAnnotation, claimOf(request))
}

func mayReplaceAgent(cluster *v1alpha1.Cluster) bool {
	return cluster.Annotations[v1alpha1.AllowRegistrationAnnotation] == "true"
}

// allowCommand is what an operator runs to let another agent take the place of cluster's.
func allowCommand(cluster *v1alpha1.Cluster) string {
	return fmt.Sprintf("kubectl -n %s annotate clusters.fleet.cattle.io %s %s=true", cluster.Namespace, cluster.Name, v1alpha1.AllowRegistrationAnnotation)
}

// claimOf identifies a registration without giving away the name of its answer.
func claimOf(request *v1alpha1.ClusterRegistration) string {
	return strings.TrimPrefix(protocol.GrantSecretName(&request.Spec, "claim:"+request.Namespace), "grant-")
}

// clientIDOf gives a Cluster without a client ID one that only an agent installed by the hub is told.
func clientIDOf(cluster *v1alpha1.Cluster) string {
	return cmp.Or(cluster.Spec.ClientID, "cluster-"+string(cluster.UID))
}

func (r *requestReconciler) findOrCreateCluster(ctx context.Context, request *v1alpha1.ClusterRegistration) (*v1alpha1.Cluster, error) {
	clientID := request.Spec.ClientID
	var list v1alpha1.ClusterList
	if err := r.List(ctx, &list, client.InNamespace(request.Namespace), client.MatchingFields{clientIDIndex: clientID}); err != nil {
		return nil, err
	}
	if len(list.Items) > 1 {
		return nil, refusal(fmt.Sprintf("%d Clusters in %s have the clientID %q; give each its own", len(list.Items), request.Namespace, clientID))
	}
	if len(list.Items) == 1 {
		return &list.Items[0], nil
	}

	if request.Spec.Rejoin {
		return nil, refusal(fmt.Sprintf("this agent's Cluster was deleted; uninstall the agent, or to have it back, "+
			"create a Cluster in %s with spec.clientID %q, or give the agent a new token", request.Namespace, clientID))
	}
	cluster := newCluster(request)
	if r.ignoreLabels {
		cluster.Labels = map[string]string{v1alpha1.ClusterLabel: cluster.Name}
	}
	err := r.Create(ctx, cluster)
	if apierrors.IsAlreadyExists(err) {
		existing := &v1alpha1.Cluster{}
		if err = r.live.Get(ctx, client.ObjectKeyFromObject(cluster), existing); err == nil && existing.Spec.ClientID != clientID {
			return nil, refusal(fmt.Sprintf("the name %s is taken by a Cluster with another clientID; create a Cluster with spec.clientID %q", cluster.Name, clientID))
		}
		cluster = existing
	}
	if apierrors.IsInvalid(err) {
		return nil, refusal(err.Error() + "; correct the agent's labels")
	}
	return cluster, err
}

// newCluster returns the Cluster for an agent that has none. Labels that Fleet or Rancher act on are not the agent's to set.
func newCluster(request *v1alpha1.ClusterRegistration) *v1alpha1.Cluster {
	name := "cluster-" + names.KeyHash(request.Spec.ClientID)
	labels := map[string]string{v1alpha1.ClusterLabel: name}
	for key, value := range request.Spec.ClusterLabels {
		if !strings.HasPrefix(key, "fleet.cattle.io/") && !strings.HasPrefix(key, "management.cattle.io/") {
			labels[key] = value
		}
	}
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: request.Namespace, Name: name, Labels: labels,
			Annotations: map[string]string{claimAnnotation: claimOf(request)},
			Finalizers:  []string{v1alpha1.ClusterFinalizer},
		},
		Spec: v1alpha1.ClusterSpec{ClientID: request.Spec.ClientID},
	}
}
