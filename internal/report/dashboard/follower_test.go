package dashboard

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/testbed/must"
)

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// disturb changes an object as people, agents or the controller might.
func disturb(random *rand.Rand, object client.Object) {
	// Few times, so that a Lease's and a Cluster's often agree.
	at := time.Unix(1798178400+random.Int64N(2), 0)
	envs := []string{"dev", "test", "prod", "none"}
	switch object := object.(type) {
	case *coordinationv1.Lease:
		object.Spec.RenewTime = new(metav1.NewMicroTime(at))
	case *v1alpha1.Cluster:
		if random.IntN(3) == 0 {
			object.Labels["env"], object.Spec.Paused = anyOf(random, envs...), random.IntN(4) == 0
			object.Generation++
		} else {
			object.Status.Agent.Offline, object.Status.Agent.LastSeen = random.IntN(3) > 0, new(metav1.NewTime(at))
		}
	case *v1alpha1.ClusterRecord:
		i := random.IntN(len(object.Spec.Entries))
		object.Status.Entries[i].State = anyOf(random, v1alpha1.StateReady, v1alpha1.StateErrApplied, v1alpha1.StateNotReady, v1alpha1.StateRemoved)
		object.Spec.Entries[i].Remove = random.IntN(8) == 0
	case *v1alpha1.ClusterGroup:
		object.Spec.Selector = withLabel("env", anyOf(random, envs...)).ClusterSelector
		object.Generation++
	case *v1alpha1.GitRepo:
		object.Status.Build.Revision = anyOf(random, "", "abc")
	case *v1alpha1.Bundle:
		switch object.Generation++; random.IntN(6) {
		case 0:
			object.Spec.Targets[0].Criteria = anyOf(random, withLabel("env", anyOf(random, envs...)), v1alpha1.Criteria{ClusterGroup: "some"})
		case 1:
			object.Spec.Artifact.Digest = "sha256:" + hashOf(anyOf(random, object.Name, "old"))
		case 2:
			object.Spec.DependsOn = anyOf(random, nil, []v1alpha1.Dependency{{Name: anyOf(random, "payments", "shop-web")}})
		case 3:
			object.Spec.Paused = !object.Spec.Paused
		default:
			object.Generation--
			object.Status.Rollout.Stable = anyOf(random, "", object.Status.Rollout.Target)
		}
	}
}

// The dashboard's cells come from a model that lives on, and those of fleet explain from a new one.
func TestAFollowerAlwaysAgreesWithAFreshSnapshot(t *testing.T) {
	for seed := range uint64(10) {
		random, f := rand.New(rand.NewPCG(seed, 0)), makeUpFleet("follow", 6, 6)
		all := slices.Concat(f.objects, []client.Object{&v1alpha1.ClusterGroup{ObjectMeta: f.meta("some", nil)}})
		missing := map[int]bool{}
		var follower snapshot.Follower
		for step := range 60 {
			var changes []string
			for range 1 + random.IntN(3) {
				i := random.IntN(len(all))
				all[i] = all[i].DeepCopyObject().(client.Object)
				all[i].SetResourceVersion(strconv.Itoa(step + 1))
				disturb(random, all[i])
				missing[i] = random.IntN(8) == 0
				changes = append(changes, fmt.Sprintf("%T %s, missing: %t", all[i], client.ObjectKeyFromObject(all[i]), missing[i]))
			}
			hub := &memoryHub{}
			for i, object := range all {
				if !missing[i] {
					hub.objects = append(hub.objects, object)
				}
			}
			want, err := snapshot.Read(t.Context(), hub)
			must.OK(t, err)
			got, err := follower.Read(t.Context(), hub)
			must.OK(t, err)
			if !reflect.DeepEqual(want, got) {
				t.Fatalf("seed %d, step %d, after %q (-fresh +follower):\n%s", seed, step, changes, cmp.Diff(want, got))
			}
		}
	}
}
