package mirror

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestOnlyAHeartbeatThatComesInTimeIsNoChange(t *testing.T) {
	beat := func(second int64) client.Object {
		spec := coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Unix(second, 0))), LeaseDurationSeconds: new(int32(60))}
		return &coordinationv1.Lease{Spec: spec}
	}
	f := &feed{mirror: New(t.Context(), nil, ""), objects: map[string]client.Object{}}
	for _, step := range []struct {
		name             string
		object           client.Object
		deleted, changed bool
	}{
		{"the first beat", beat(0), false, true},
		{"one in time", beat(20), false, false},
		{"a return", beat(500), false, true},
		{"a deletion", beat(510), true, true},
		{"another kind", &v1alpha1.Cluster{}, false, true},
		{"its update", &v1alpha1.Cluster{}, false, true},
	} {
		f.apply(step.object, step.deleted)
		changed := len(f.mirror.Changed()) > 0
		if changed {
			<-f.mirror.Changed()
		}
		if changed != step.changed {
			t.Errorf("%s counts as a change: %t", step.name, changed)
		}
	}
}
