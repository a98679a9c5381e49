package migrate

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/optimistic"
	"github.com/fleet/fleet/internal/text"
)

// change reads an object afresh, and patches what edit changes.
func (m Mover) change(ctx context.Context, object client.Object, edit func() error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		// Reading into an object would keep the fields that the hub's no longer has.
		key := client.ObjectKeyFromObject(object)
		reflect.ValueOf(object).Elem().SetZero()
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		if err := m.Hub.Get(ctx, key, object); err != nil {
			return err
		}
		before, _ := object.DeepCopyObject().(client.Object)
		if err := edit(); err != nil || equality.Semantic.DeepEqual(before, object) {
			return err
		}
		return m.Hub.Patch(ctx, object, optimistic.MergeFrom(before))
	})
}

func (m Mover) dropFinalizer(ctx context.Context, object client.Object, finalizer string) error {
	if !controllerutil.ContainsFinalizer(object, finalizer) {
		return nil
	}
	fresh, _ := object.DeepCopyObject().(client.Object)
	err := m.change(ctx, fresh, func() error {
		controllerutil.RemoveFinalizer(fresh, finalizer)
		return nil
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("remove the finalizer %s from %s: %w", finalizer, client.ObjectKeyFromObject(object), err)
	}
	return nil
}

// delete spares an object that has taken the name since, as a view does a BundleDeployment's.
func (m Mover) delete(ctx context.Context, object client.Object) error {
	if err := m.Hub.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w; run this again", client.ObjectKeyFromObject(object), err)
	}
	return nil
}

// clearCluster deletes what Rancher Fleet's agent read. The BundleDeployments go last, since they show what is left to do.
func (m Mover) clearCluster(ctx context.Context, cluster *v1alpha1.Cluster, deployments []*deployment) error {
	registrations, errRegistrations := all[*v1alpha1.ClusterRegistration](ctx, m.Hub, &v1alpha1.ClusterRegistrationList{}, client.InNamespace(cluster.Namespace))
	accounts, errAccounts := all[*corev1.ServiceAccount](ctx, m.Hub, &corev1.ServiceAccountList{}, client.InNamespace(home(cluster)))
	secrets, errSecrets := m.secrets(ctx, home(cluster), deploymentValuesType)
	if err := cmp.Or(errRegistrations, errAccounts, errSecrets); err != nil {
		return err
	}
	var doomed []client.Object
	// The old credential goes first, so that an old agent that comes back cannot see its BundleDeployments gone.
	for _, account := range accounts {
		if account.Name != v1alpha1.AgentName && account.Name != "default" {
			doomed = append(doomed, account)
		}
	}
	for _, registration := range registrations {
		if incumbent.Granted(registration) && registration.Status.ClusterName == cluster.Name {
			doomed = append(doomed, registration)
		}
	}
	for _, secret := range secrets {
		doomed = append(doomed, secret)
	}
	for _, object := range doomed {
		if err := m.delete(ctx, object); err != nil {
			return err
		}
	}
	for _, d := range deployments {
		object := &v1alpha1.BundleDeployment{ObjectMeta: d.ObjectMeta}
		if err := m.dropFinalizer(ctx, object, deploymentFinalizer); err != nil {
			return err
		}
		if err := m.delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (m Mover) secrets(ctx context.Context, namespace string, kind corev1.SecretType) ([]*corev1.Secret, error) {
	return all[*corev1.Secret](ctx, m.Hub, &corev1.SecretList{}, client.InNamespace(namespace), client.MatchingFields{"type": string(kind)})
}

// clearHub deletes what Rancher Fleet's clusters shared, unless one of them is left.
func (m Mover) clearHub(ctx context.Context) error {
	left, err := deploymentsIn(ctx, m.Hub, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		m.say("Rancher Fleet's Contents stay for its last %s, such as %s/%s", text.Count(len(left), "BundleDeployment"), left[0].Namespace, left[0].Name)
		return nil
	}
	schedules, err := all[*v1alpha1.Schedule](ctx, m.Hub, &v1alpha1.ScheduleList{})
	if err != nil {
		return err
	}
	for _, schedule := range schedules {
		if err := m.dropFinalizer(ctx, schedule, scheduleFinalizer); err != nil {
			return err
		}
	}
	doomed, err := m.sharedLeftovers(ctx)
	if err != nil {
		return err
	}
	for _, object := range doomed {
		if err := m.dropFinalizer(ctx, object, contentFinalizer); err != nil {
			return err
		}
		if err := m.delete(ctx, object); err != nil {
			return err
		}
	}
	m.say("no cluster is left on Rancher Fleet")
	return nil
}

// sharedLeftovers returns the Bundles of Rancher Fleet's agents, the values Secrets that no Bundle needs, and the Contents.
func (m Mover) sharedLeftovers(ctx context.Context) ([]client.Object, error) {
	bundles, errBundles := all[*v1alpha1.Bundle](ctx, m.Hub, &v1alpha1.BundleList{})
	secrets, errSecrets := m.secrets(ctx, metav1.NamespaceAll, bundleValuesType)
	contents, errContents := all[client.Object](ctx, m.Hub, &v1alpha1.ContentList{})
	var leftovers []client.Object
	needed := map[client.ObjectKey]bool{}
	for _, b := range bundles {
		// One that only has such a name is someone's own.
		if targets := b.Spec.Targets; incumbent.DeploysAgent(b) && len(targets) == 1 && b.Name == names.Concat(v1alpha1.AgentName, targets[0].ClusterName) {
			leftovers = append(leftovers, b)
		} else if b.Spec.ValuesHash != "" {
			needed[client.ObjectKeyFromObject(b)] = true
			m.say("the Bundle %s keeps its values Secret, since its source has not been built; see fleet status", client.ObjectKeyFromObject(b))
		}
	}
	for _, secret := range secrets {
		if !needed[client.ObjectKeyFromObject(secret)] {
			leftovers = append(leftovers, secret)
		}
	}
	return append(leftovers, contents...), cmp.Or(errBundles, errSecrets, errContents)
}
