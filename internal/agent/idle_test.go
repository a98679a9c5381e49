package agent_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

var idleBeats = flag.Int("idle-beats", 6, "how many heartbeats, of half a second each, the idle agent is watched for")

func (s *site) behindLease(config *rest.Config, runner manager.Runnable) manager.Runnable {
	var options daemon.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	// A busy machine must not cost it the Lease.
	must.OK(s, flags.Parse([]string{"--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=5m", "--leader-elect-retry-period=1s"}))
	options.Namespace, options.HealthAddr = s.options.Namespace, ""
	mgr, err := options.NewManager(config, "leader", manager.Options{})
	must.OK(s, err)
	must.OK(s, mgr.Add(runner))
	return mgr
}

func TestIdleAgentWithAHundredReleasesOnlyBeatsAndKeepsItsLease(t *testing.T) {
	s := newSite(t)
	s.elect = true
	s.start()
	artifact := s.publishAs(trusted, "$NS", chart("correctDrift: {enabled: true}", configMap("{{ .Release.Name }}", "v: one")))
	var all []v1alpha1.Entry
	for i := range 100 {
		all = append(all, v1alpha1.Entry{Bundle: fmt.Sprintf("%s/app%d", s.ns, i), Artifact: artifact, Stamp: 1})
	}
	for entries := range slices.Chunk(all, v1alpha1.MaxRecordEntries) {
		must.OK(s, admin.Create(t.Context(), &v1alpha1.ClusterRecord{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.ns + "-hub", GenerateName: "record-"}, Spec: v1alpha1.ClusterRecordSpec{Entries: entries},
		}))
	}
	survey := func() (ready int, versions string) {
		var records v1alpha1.ClusterRecordList
		must.OK(s, admin.List(t.Context(), &records, client.InNamespace(s.ns+"-hub")))
		for _, record := range records.Items {
			versions += " " + record.ResourceVersion
			ready += len(slices.DeleteFunc(record.Status.Entries, func(line v1alpha1.EntryStatus) bool { return line.State != v1alpha1.StateReady }))
		}
		return ready, versions
	}
	for _, goal := range []int{25, 50, 75, 100} {
		wait.For(t, fmt.Sprint(goal, " releases"), func() error {
			if ready, _ := survey(); ready < goal {
				return fmt.Errorf("%d are Ready", ready)
			}
			return nil
		})
	}
	s.takeWrites()
	_, before := survey()
	requests, logged := len(s.registry.Requests()), s.logged()
	for range *idleBeats {
		s.nextBeat()
	}
	wait.For(t, "the leader's Lease to be renewed", func() error {
		writes := slices.Compact(s.takeWrites())
		if len(writes) == 0 {
			return errors.New("nothing was written")
		}
		if !slices.Equal(writes, []string{s.expand("PUT /apis/coordination.k8s.io/v1/namespaces/$NS-system/leases/leader")}) {
			t.Errorf("the agent wrote to its cluster: %v", writes)
		}
		return nil
	})
	if _, after := survey(); after != before {
		t.Errorf("the records went from the versions%s to%s", before, after)
	}
	if got := s.registry.Requests()[requests:]; len(got) > 0 {
		t.Errorf("the registry was asked: %v", got)
	}
	if more := s.logged()[len(logged):]; more != "" {
		t.Errorf("the agent logged: %s", more)
	}
}
