package controlplane_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestHubEnforcesRBACAndSurvivesARestart(t *testing.T) {
	ctx := t.Context()
	plane, err := controlplane.Start(ctx, controlplane.Options{ControllerManager: true})
	must.OK(t, err)
	defer plane.Stop()
	hub := plane.Hub()
	err = hub.Apply(ctx, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterGroup, metadata: {name: all}}
`)
	must.OK(t, err)
	groups := v1alpha1.GroupVersion().WithResource("clustergroups")

	nobody, err := hub.ServiceAccountConfig(ctx, "default", "nobody")
	must.OK(t, err)
	_, err = dynamic.NewForConfigOrDie(nobody).Resource(groups).List(ctx, metav1.ListOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a service account with no role lists ClusterGroups: got %v, want Forbidden", err)
	}

	must.OK(t, hub.APIServer.Restart(ctx))
	wait.For(t, "the ClusterGroup to be served again", func() error {
		_, err := dynamic.NewForConfigOrDie(hub.Config()).Resource(groups).Namespace("default").Get(ctx, "all", metav1.GetOptions{})
		return err
	})
}
