package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// wanted returns the Secrets that a cluster's namespace should hold, by name.
func (r *reconciler) wanted(ctx context.Context, home *corev1.Namespace) (map[string]*corev1.Secret, error) {
	var records v1alpha1.ClusterRecordList
	if err := r.hub.List(ctx, &records, client.InNamespace(home.Name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var live []v1alpha1.Entry
	for _, record := range records.Items {
		live = append(live, record.Spec.Entries...)
	}
	live = slices.DeleteFunc(live, func(entry v1alpha1.Entry) bool { return entry.Remove })
	secrets, err := r.copies(ctx, live)
	if err != nil {
		return nil, err
	}
	access, err := r.mirrors(ctx, home)
	if err == nil {
		access.Pulls, err = r.pulls(ctx, live)
	}
	if err != nil || len(access.Pulls)+len(access.Mirrors) == 0 {
		return secrets, err
	}
	encoded, err := json.Marshal(access)
	secrets[protocol.RegistryAccessSecret] = &corev1.Secret{Data: map[string][]byte{protocol.RegistryAccessKey: encoded}}
	return secrets, err
}

func (r *reconciler) copies(ctx context.Context, entries []v1alpha1.Entry) (map[string]*corev1.Secret, error) {
	secrets := map[string]*corev1.Secret{}
	for _, entry := range entries {
		for _, resource := range entry.DownstreamResources {
			wanted := protocol.CopyOf(namespaceOf(entry), resource)
			if wanted.Problem != "" || secrets[wanted.SecretName()] != nil {
				continue
			}
			if err := r.export(ctx, &wanted); err != nil {
				return nil, err
			}
			described, err := json.Marshal(wanted)
			if err != nil {
				return nil, err
			}
			secrets[wanted.SecretName()] = &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{protocol.CopyAnnotation: string(described)}}, Data: wanted.Data,
			}
		}
	}
	return secrets, nil
}

// export fills in a copy's content, or its problem. That does not tell whether an object without the label exists.
func (r *reconciler) export(ctx context.Context, into *protocol.Copy) (err error) {
	key := client.ObjectKey{Namespace: into.Namespace, Name: into.Name}
	if into.Kind == "Secret" {
		var secret corev1.Secret
		err = r.exportable.Get(ctx, key, &secret)
		into.Type, into.Data = secret.Type, secret.Data
	} else {
		var configMap corev1.ConfigMap
		err = r.exportable.Get(ctx, key, &configMap)
		into.Data, into.BinaryKeys = map[string][]byte{}, slices.Sorted(maps.Keys(configMap.BinaryData))
		maps.Copy(into.Data, configMap.BinaryData)
		for name, value := range configMap.Data {
			into.Data[name] = []byte(value)
		}
	}
	if apierrors.IsNotFound(err) {
		into.Problem = fmt.Sprintf("the hub has no %s %s with the label %s=true; create it, or give it that label", into.Kind, key, v1alpha1.ExportableLabel)
	}
	return client.IgnoreNotFound(err)
}

// mirrors returns those of the Cluster that the namespace is for.
func (r *reconciler) mirrors(ctx context.Context, home *corev1.Namespace) (protocol.RegistryAccess, error) {
	var cluster v1alpha1.Cluster
	key := client.ObjectKey{Namespace: home.Annotations[v1alpha1.ClusterNamespaceAnnotation], Name: home.Annotations[v1alpha1.ClusterAnnotation]}
	if err := r.hub.Get(ctx, key, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return protocol.RegistryAccess{}, client.IgnoreNotFound(err)
	}
	access := protocol.RegistryAccess{MirrorsOnly: cluster.Spec.MirrorsOnly}
	for _, mirror := range cluster.Spec.Mirrors {
		login := protocol.Copy{Kind: "Secret", Namespace: cluster.Namespace, Name: mirror.SecretName}
		if login.Name != "" {
			if err := r.export(ctx, &login); err != nil {
				return access, err
			}
			if len(login.Data[corev1.BasicAuthPasswordKey]) == 0 {
				login.Problem = cmp.Or(login.Problem, fmt.Sprintf("the hub's Secret %s/%s has no key password; add it", login.Namespace, login.Name))
			}
		}
		value := func(key string) string { return strings.TrimRight(string(login.Data[key]), "\r\n") }
		access.Mirrors = append(access.Mirrors, protocol.DeliveredMirror{
			RegistryMirror: mirror, Username: value(corev1.BasicAuthUsernameKey), Password: value(corev1.BasicAuthPasswordKey), Problem: login.Problem,
		})
	}
	return access, nil
}

// pulls returns only the ways that some entry needs, so that a cluster gets no credential for another registry.
func (r *reconciler) pulls(ctx context.Context, entries []v1alpha1.Entry) (map[string][]protocol.PullAccess, error) {
	offered, needed := map[string][]protocol.PullAccess{}, map[string][]protocol.PullAccess{}
	for _, entry := range entries {
		namespace := namespaceOf(entry)
		if _, read := offered[namespace]; !read {
			ways, err := r.offers(ctx, namespace)
			if err != nil {
				return nil, err
			}
			offered[namespace] = ways
		}
		if way, found := protocol.PullAccessFor(offered[namespace], entry.Artifact); found && !slices.Contains(needed[namespace], way) {
			needed[namespace] = append(needed[namespace], way)
		}
	}
	for _, ways := range needed {
		slices.SortFunc(ways, func(a, b protocol.PullAccess) int { return strings.Compare(a.Reference, b.Reference) })
	}
	return needed, nil
}

// offers returns what a namespace's registry Secrets hold for agents, in the order of their names.
func (r *reconciler) offers(ctx context.Context, namespace string) (ways []protocol.PullAccess, err error) {
	if namespace == "" { // That would list every namespace's.
		return nil, nil
	}
	var secrets corev1.SecretList
	if err := r.storage.List(ctx, &secrets, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	slices.SortFunc(secrets.Items, func(a, b corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	for i := range secrets.Items {
		storage, err := protocol.ParseOCIStorage(&secrets.Items[i])
		if err != nil {
			storage.Pull = protocol.PullAccess{
				Reference: storage.Pull.Reference, Problem: fmt.Sprintf("the hub's Secret %s/%s: %v", namespace, secrets.Items[i].Name, err),
			}
		}
		if storage.Pull != (protocol.PullAccess{Reference: storage.Pull.Reference}) {
			ways = append(ways, storage.Pull)
		}
	}
	return ways, nil
}
