package registration

import (
	"context"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/defaultaccount"
	"github.com/fleet/fleet/internal/incumbent"
)

// seeder writes, once at each start, the objects that [Local] describes. They belong to no Helm release, so an
// uninstall leaves them, and it deletes none.
type seeder struct {
	hub
	Local
	systemNamespace string
}

// Start implements manager.Runnable.
func (s *seeder) Start(ctx context.Context) error {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		err := s.seed(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			slog.Error("cannot write what the bootstrap settings ask for; trying again", "namespace", s.Namespace, "cause", err)
		}
		return err == nil, nil
	})
	return nil
}

func (s *seeder) seed(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	made, err := controllerutil.CreateOrUpdate(ctx, s, namespace, nil)
	if made == controllerutil.OperationResultCreated {
		err = defaultaccount.Lock(ctx, s, s.Namespace)
	}
	if err == nil && s.AgentNamespace != "" {
		err = s.seedCluster(ctx)
	}
	if err == nil && s.Repo != "" {
		err = s.seedRepo(ctx)
	}
	return err
}

func (s *seeder) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func (s *seeder) seedCluster(ctx context.Context) error {
	labels := map[string]string{"name": localName}
	group := &v1alpha1.ClusterGroup{ObjectMeta: s.named("default")}
	group.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	if _, err := controllerutil.CreateOrUpdate(ctx, s, group, nil); err != nil {
		return err
	}
	cluster := &v1alpha1.Cluster{ObjectMeta: s.named(localName)}
	_, err := controllerutil.CreateOrUpdate(ctx, s, cluster, func() error {
		if cluster.Labels == nil {
			cluster.Labels = maps.Clone(labels)
		}
		maps.Copy(cluster.Labels, s.Labels)
		// Rancher Fleet's has a kubeconfig, but the chart installs this agent.
		if cluster.Spec.KubeConfigSecret != "" && !metav1.HasLabel(cluster.ObjectMeta, v1alpha1.ClusterManagementLabel) {
			cluster.Labels[v1alpha1.ClusterManagementLabel] = incumbent.ManagedByChart
		}
		return nil
	})
	return err
}

func (s *seeder) seedRepo(ctx context.Context) error {
	if err := s.copySecret(ctx); err != nil {
		return err
	}
	repo := &v1alpha1.GitRepo{ObjectMeta: s.named("bootstrap")}
	_, err := controllerutil.CreateOrUpdate(ctx, s, repo, func() error {
		repo.Spec.Repo, repo.Spec.Branch, repo.Spec.Paths, repo.Spec.ClientSecretName = s.Repo, s.Branch, s.Paths, s.Secret
		return nil
	})
	return err
}

// copySecret serves whoever made the credential before the install, when only the system namespace could exist.
// A Secret that someone else put in the bootstrap namespace stays as it is.
func (s *seeder) copySecret(ctx context.Context) error {
	if s.Secret == "" {
		return nil
	}
	var original corev1.Secret
	if err := s.Get(ctx, client.ObjectKey{Namespace: s.systemNamespace, Name: s.Secret}, &original); err != nil {
		return client.IgnoreNotFound(err)
	}
	old, err := s.findSecret(ctx, s.Namespace, s.Secret)
	if err != nil || old != nil && !metav1.HasLabel(old.ObjectMeta, v1alpha1.ManagedLabel) {
		return err
	}
	// A Secret's type cannot change.
	if old != nil && old.Type != original.Type {
		if err := s.Delete(ctx, old); err != nil {
			return err
		}
		old = nil
	}
	return s.putSecret(ctx, old, &corev1.Secret{ObjectMeta: managedMeta(s.Namespace, s.Secret), Type: original.Type, Data: original.Data})
}
