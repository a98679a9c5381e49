package status_test

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/report/status"
)

// pagedHub lists its objects in pages, and knows no selectors.
type pagedHub struct {
	client.Reader
	objects []runtime.Object
}

func (h pagedHub) List(_ context.Context, list client.ObjectList, given ...client.ListOption) error {
	var items []runtime.Object
	for _, object := range h.objects {
		if reflect.TypeOf(object).String()+"List" == reflect.TypeOf(list).String() {
			items = append(items, object)
		}
	}
	options := (&client.ListOptions{}).ApplyOptions(given)
	from, _ := strconv.Atoi(options.Continue)
	to := min(from+int(options.Limit), len(items))
	if to < len(items) {
		list.SetContinue(strconv.Itoa(to))
	}
	return meta.SetList(list, items[from:to])
}

// failingFleet has one bundle, which fails on each cluster for a cause of its own.
func failingFleet(clusters int) pagedHub {
	artifact := &v1alpha1.Artifact{Repository: "registry.example.com/web", Digest: "sha256:" + strings.Repeat("1", 64)}
	everywhere := []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}}
	hub := pagedHub{objects: []runtime.Object{&v1alpha1.Bundle{
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "web", Finalizers: []string{v1alpha1.BundleFinalizer}},
		Spec:       v1alpha1.BundleSpec{Artifact: artifact, TargetRestrictions: everywhere},
	}}}
	for i := range clusters {
		name := fmt.Sprintf("c%04d", i)
		home := names.ClusterNamespace("fleet", name)
		hub.objects = append(hub.objects,
			&v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name}},
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: home, Labels: map[string]string{v1alpha1.ManagedLabel: "true"},
				Annotations: map[string]string{v1alpha1.ClusterNamespaceAnnotation: "fleet", v1alpha1.ClusterAnnotation: name},
			}},
			&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: home},
				Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(90))},
			},
			&v1alpha1.ClusterRecord{
				ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "record"},
				Spec:       v1alpha1.ClusterRecordSpec{Entries: []v1alpha1.Entry{{Bundle: "fleet/web", Artifact: artifact.Reference(), Stamp: 1}}},
				Status: v1alpha1.ClusterRecordStatus{Entries: []v1alpha1.EntryStatus{
					{Bundle: "fleet/web", Stamp: 1, State: v1alpha1.StateErrApplied, Message: "no room on " + name + "\x1b[2J"},
				}},
			})
	}
	return hub
}

func TestEveryDeploymentIsListedWithItsOwnCause(t *testing.T) {
	const clusters = 1212
	report, err := status.Query{Subject: status.Bundles, Name: "web", Deployments: true}.Read(t.Context(), failingFleet(clusters))
	if err != nil || len(report.Deployments) != clusters {
		t.Fatalf("the report is %.500v, with the error %v", report, err)
	}
	for i, d := range report.Deployments {
		if name := fmt.Sprintf("c%04d", i); d.Cluster != "fleet/"+name || d.State != v1alpha1.StateErrApplied || !strings.Contains(d.Message, name) {
			t.Fatalf("deployment %d is %+v", i, d)
		}
	}
	var out strings.Builder
	if err := report.WriteText(&out); err != nil || strings.Count(out.String(), "no room on") != clusters || strings.Contains(out.String(), "\x1b") {
		t.Errorf("the tables lack a line, or act on a terminal (%v):\n%.500q", err, out.String())
	}
}

func TestReadyNeedsSomethingAndTheRevision(t *testing.T) {
	ready := status.Health{Name: "shop", State: "Ready"}
	source := func(kind v1alpha1.SourceKind, revision string) status.Report {
		return status.Report{Sources: []status.Source{{Kind: kind, Health: ready, Revision: revision}}}
	}
	for _, test := range []struct {
		report   status.Report
		revision string
		want     bool
	}{
		{status.Report{}, "", false},
		{status.Report{Clusters: []status.Cluster{{Health: ready}, {Health: status.Health{State: "Offline"}}}}, "", false},
		{source(v1alpha1.GitRepoKind, "0123456789"), "0123456", true},
		{source(v1alpha1.GitRepoKind, "0123456789"), "1234567", false},
		{source(v1alpha1.OCIRepoKind, "v1@sha256:ab"), "v1", true},
		{source(v1alpha1.OCIRepoKind, "v1@sha256:ab"), "sha256:ab", true},
		{source(v1alpha1.HelmOpKind, "10.20.300"), "10.20.3", false},
	} {
		if err := test.report.CheckReady(test.revision); (err == nil) != test.want {
			t.Errorf("%+v at %q gives %v", test.report, test.revision, err)
		}
	}
}

func TestAWatchEndsWhenReadyAtItsTimeoutOrWhenCancelled(t *testing.T) {
	ready := &v1alpha1.Cluster{}
	ready.Status.Conditions = []v1alpha1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	for name, test := range map[string]struct {
		hub   pagedHub
		watch status.Watch
		want  string
	}{
		"Ready":            {pagedHub{objects: []runtime.Object{ready}}, status.Watch{Wait: true}, "[shown] <nil>"},
		"a cancelled wait": {pagedHub{}, status.Watch{Wait: true}, "[waiting shown] context canceled"},
		"a cancelled view": {pagedHub{}, status.Watch{ShowEach: true}, "[shown] <nil>"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var events []string
		note := func(event string) {
			events = append(events, event)
			cancel()
		}
		test.watch.Waiting = func(error) { note("waiting") }
		test.watch.Show = func(*status.Report) error { note("shown"); return nil }
		err := status.Query{}.Watch(ctx, test.hub, test.watch)
		if cancel(); fmt.Sprint(events, err) != test.want {
			t.Errorf("%s gives %v and %v, want %s", name, events, err, test.want)
		}
	}
	watch := status.Watch{Wait: true, Timeout: time.Millisecond, Waiting: func(error) {}, Show: func(*status.Report) error { return nil }}
	if err := (status.Query{}).Watch(t.Context(), pagedHub{}, watch); !strings.HasPrefix(fmt.Sprint(err), "not Ready after 1ms: ") {
		t.Errorf("a timeout gives %v", err)
	}
}
