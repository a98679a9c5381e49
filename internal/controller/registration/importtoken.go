package registration

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/registration/install"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
)

var errNoTokenYet = errors.New("the import token has no Secret yet")

func importTokenName(cluster *v1alpha1.Cluster) string {
	return names.Concat("import-token", cluster.Name)
}

// importToken returns the token that the hub made for cluster, if there is one.
func (h hub) importToken(ctx context.Context, cluster *v1alpha1.Cluster) (*v1alpha1.ClusterRegistrationToken, bool) {
	token := &v1alpha1.ClusterRegistrationToken{}
	err := h.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: importTokenName(cluster)}, token)
	return token, err == nil && metav1.IsControlledBy(token, cluster) && token.DeletionTimestamp == nil
}

func (h hub) dropImportToken(ctx context.Context, cluster *v1alpha1.Cluster) error {
	if token, found := h.importToken(ctx, cluster); found {
		return h.remove(ctx, token)
	}
	return nil
}

// importValues returns the values of the cluster's token, which it creates if need be.
func (r *importReconciler) importValues(ctx context.Context, cluster *v1alpha1.Cluster) (values protocol.TokenValues, err error) {
	token, found := r.importToken(ctx, cluster)
	if !found && token.UID != "" && token.DeletionTimestamp == nil {
		return values, install.Errorf(v1alpha1.ReasonImportFailed, "the ClusterRegistrationToken %s/%s was not made for this Cluster; delete it", token.Namespace, token.Name)
	}
	if !found {
		token = &v1alpha1.ClusterRegistrationToken{ObjectMeta: managedMeta(cluster.Namespace, importTokenName(cluster))}
		token.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.APIVersion, Kind: "Cluster", Name: cluster.Name, UID: cluster.UID, Controller: new(true)}}
		token.Spec.TTL = &metav1.Duration{Duration: importTokenLife}
		return values, cmp.Or(r.create(ctx, token), errNoTokenYet)
	}
	if ready := conditions.Get(token.Status.Conditions, v1alpha1.ConditionReady); ready.Reason == v1alpha1.ReasonHubWriteFailed {
		return values, install.Errorf(v1alpha1.ReasonImportFailed, "the ClusterRegistrationToken %s/%s: %s", token.Namespace, token.Name, ready.Message)
	}
	secret, err := r.findSecret(ctx, token.Namespace, token.Name)
	if err == nil && (token.Status.SecretName == "" || secret == nil || yaml.Unmarshal(secret.Data[protocol.TokenValuesKey], &values) != nil) {
		err = errNoTokenYet
	}
	return values, err
}
