package model_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
)

var (
	simulations = flag.Uint64("simulations", 1000, "how many rollout histories to simulate")
	firstSeed   = flag.Uint64("first-seed", 0, "the seed of the first of them, to repeat one or to share out a long run")
)

// The simulation drives one bundle's rollout through commits, failures, joins, relabels, offline spells, delayed writes
// and restarts. A referee, which shares no code with the planner, judges each grant as it is planned.
func TestSimulatedRolloutsKeepTheirPromises(t *testing.T) {
	var grants, rejections, fouls int
	for seed := *firstSeed; seed < *firstSeed+*simulations; seed++ {
		s := simulate(t, seed, noFault)
		if s.foul != "" {
			t.Errorf("seed %d: %s", seed, s.foul)
			if fouls++; fouls == 5 {
				return
			}
		}
		grants, rejections = grants+s.grants, rejections+len(s.rejected)
	}
	t.Logf("%d runs, %d grants, %d rollbacks", *simulations, grants, rejections)
	if rejections == 0 && *simulations >= 100 {
		t.Error("no run had a rollback")
	}
}

type fault string

// Each fault is named as the referee names the promise that it breaks.
const (
	noFault        fault = ""
	budgetTooLarge fault = "maxUnavailable is exceeded"
	soakSkipped    fault = "a partition starts early"
	amnesia        fault = "a rejected digest returns"
	lostWakeUp     fault = "the rollout does not settle"
)

func TestTheSimulationCatchesFaultsPlantedInItsInputs(t *testing.T) {
	for _, planted := range []fault{budgetTooLarge, soakSkipped, amnesia, lostWakeUp} {
		caught := false
		for seed := uint64(0); seed < 300 && !caught; seed++ {
			caught = strings.HasPrefix(simulate(t, seed, planted).foul, string(planted))
		}
		if !caught {
			t.Errorf("never caught: %s", planted)
		}
	}
}

const (
	rings = 3
	soak  = time.Minute
)

type simulation struct {
	*hub
	referee
	random  *rand.Rand
	planted fault
	commits int
	// inFlight holds each cluster's write that has been planned but has not landed.
	inFlight map[string]*v1alpha1.ClusterRecord
	offline  map[string]bool
}

func simulate(t *testing.T, seed uint64, planted fault) *simulation {
	s := &simulation{
		hub: newHub(t), random: rand.New(rand.NewPCG(seed, 0)), planted: planted,
		inFlight: map[string]*v1alpha1.ClusterRecord{}, offline: map[string]bool{},
	}
	s.referee = referee{limit: 1 + s.random.IntN(3), approval: s.random.IntN(2) == 0, rejected: map[string]bool{}, approved: map[string]bool{}}
	s.maxViews = 0
	s.onWrite = func(cluster string, record *v1alpha1.ClusterRecord) {
		s.judge(cluster, record)
		s.inFlight[cluster] = record
	}
	for i := range 3 + s.random.IntN(5) {
		s.join(fmt.Sprint("c", i))
	}
	s.build("web", "0", everywhere)
	s.reboot()
	s.calm()
	for range 60 {
		s.step()
	}

	s.calm()
	// Clusters that are broken for other causes may leave a rollback no budget for healthy ones.
	for name := range s.clusters {
		s.expect(!s.rejected[s.digest(name)] || s.ready(name) && s.unavailable() >= s.limit, "%s: %s keeps the rejected %s", lostWakeUp, name, s.digest(name))
	}
	last := s.push(false)
	s.give(last)
	s.calm()
	for name := range s.clusters {
		s.expect(s.digest(name) == last && s.ready(name), "%s: %s ends on %s, not on %s", lostWakeUp, name, s.digest(name), last)
	}
	return s
}

func (s *simulation) step() {
	cluster := fmt.Sprint("c", s.random.IntN(9))
	switch n := s.random.IntN(40); {
	case n < 3:
		s.push(s.random.IntN(2) == 0)
	case n < 4 && s.commits > 0:
		// Someone reverts to an earlier commit, which may have been rejected.
		s.commit(fmt.Sprint(1+s.random.IntN(s.commits)), s.strategy())
	case n < 6:
		s.join(cluster)
	case n < 8:
		s.give(s.bundles["web"].Spec.Artifact.Digest)
	case n < 10:
		s.reboot()
	case n < 14:
		s.wait(time.Duration(s.random.IntN(150)) * time.Second)
	case s.clusters[cluster] == nil:
		s.round()
	case n < 16:
		s.setOffline(cluster, !s.offline[cluster])
	case n < 17:
		s.say(cluster, v1alpha1.StateNotReady)
	default:
		s.round()
		for _, name := range sortedKeys(s.clusters) {
			if s.random.IntN(3) > 0 {
				s.finishWrite(name)
			}
			if s.random.IntN(3) > 0 {
				s.say(name, s.truth(name))
			}
		}
	}
}

func (s *simulation) wait(d time.Duration) {
	s.now = s.now.Add(d)
	for name := range s.clusters {
		if !s.offline[name] {
			s.beat(name)
		}
	}
}

// calm brings every cluster back, and lets all that can happen unaided happen.
func (s *simulation) calm() {
	for name := range s.offline {
		s.setOffline(name, false)
	}
	for range 2*rings + 2 {
		for round := 0; round == 0 || len(s.stale)+len(s.inFlight) > 0; round++ {
			if round > 200 {
				s.expect(false, "%s: there is no end of work", lostWakeUp)
				return
			}
			s.round()
			for _, name := range sortedKeys(s.clusters) {
				s.finishWrite(name)
				s.say(name, s.truth(name))
			}
		}
		s.wait(3 * soak)
	}
}

// round runs the controller once. A cluster whose write is in flight has its worker busy.
func (s *simulation) round() {
	if s.planted != lostWakeUp {
		s.model.Tick()
	}
	s.watchRings()
	s.now = s.now.Add(100 * time.Millisecond)
	if due := (subjectKey{model.Rollout, "web"}); s.stale[due] {
		delete(s.stale, due)
		s.model.Replan(key("web"))
	}
	for _, name := range sortedKeys(s.clusters) {
		if due := (subjectKey{model.Records, name}); s.stale[due] && s.inFlight[name] == nil {
			delete(s.stale, due)
			s.writeRecords(name)
		}
	}
	for due := range s.stale {
		if due.subject > model.BundleStatus {
			delete(s.stale, due)
		}
	}
	if due := (subjectKey{model.BundleStatus, "web"}); s.stale[due] && s.random.IntN(3) > 0 {
		delete(s.stale, due)
		s.tendBundle("web")
		for _, rejection := range s.bundles["web"].Status.Rollout.Rejected {
			s.rejected[rejection.Digest] = true
		}
	}
}

// finishWrite lands a cluster's write, unless the agent has written the record since it was planned.
func (s *simulation) finishWrite(cluster string) {
	record := s.inFlight[cluster]
	if record == nil {
		return
	}
	delete(s.inFlight, cluster)
	if stored := s.recordsOf(cluster); len(stored) > 0 && stored[0].ResourceVersion != record.ResourceVersion {
		s.stale[subjectKey{model.Records, cluster}] = true
	} else {
		s.land(record)
	}
}

// reboot replaces the controller. Each write in flight has landed by then, or never will.
func (s *simulation) reboot() {
	for _, name := range sortedKeys(s.inFlight) {
		if s.random.IntN(2) == 0 {
			s.finishWrite(name)
		}
	}
	clear(s.inFlight)
	if s.planted == amnesia {
		s.bundles["web"].Status.Rollout.Rejected = nil
	}
	s.restart(s.random.Shuffle)
	s.forgetUnstored()
}

// join adds a cluster, or moves it to another ring.
func (s *simulation) join(name string) {
	if s.clusters[name] == nil {
		s.clusters[name] = &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		s.clusters[name].Status.Agent.LastSeen = &metav1.Time{}
		s.model.SetNamespace(homeOf(name))
		s.beat(name)
	}
	cluster := s.clusters[name].DeepCopy()
	cluster.Labels = map[string]string{"ring": fmt.Sprint(s.random.IntN(rings))}
	s.clusters[name] = cluster
	s.model.SetCluster(cluster)
}

func (s *simulation) setOffline(name string, offline bool) {
	if s.offline[name] = offline; !offline {
		s.beat(name)
		return
	}
	s.leases[name].Spec.RenewTime = nil
	s.model.SetLease(s.leases[name])
}

// push commits a new digest. A bad one fails or hangs, from some ring on.
func (s *simulation) push(bad bool) string {
	s.commits++
	digest := fmt.Sprint(s.commits)
	if bad {
		state := []v1alpha1.State{v1alpha1.StateErrApplied, v1alpha1.StateNotReady}[s.random.IntN(2)]
		for ring := s.random.IntN(rings); ring < rings; ring++ {
			s.failing[fmt.Sprint(digest, " in ", ring)] = v1alpha1.EntryStatus{State: state}
		}
	}
	s.commit(digest, s.strategy())
	return digest
}

func (s *simulation) strategy() string {
	limit, wait := s.limit, soak
	switch s.planted {
	case budgetTooLarge:
		limit++
	case soakSkipped:
		wait = time.Second
	}
	var partitions []string
	for ring := range rings {
		partitions = append(partitions, fmt.Sprintf(
			`{"name": "ring%d", "clusterSelector": {"matchLabels": {"ring": "%[1]d"}}, "soak": %q, "progressDeadline": "5m", "approval": %t}`,
			ring, wait, s.approval && ring == rings-1))
	}
	return fmt.Sprintf(`{"onFailure": "rollback", "maxUnavailable": %d, "partitions": [%s]}`, limit, strings.Join(partitions, ","))
}

func (s *simulation) give(digest string) {
	s.approved[digest] = true
	s.approve(fmt.Sprint("ring", rings-1), digest)
}

func (s *simulation) truth(cluster string) v1alpha1.State {
	if line, bad := s.failing[fmt.Sprint(s.digest(cluster), " in ", s.ring(cluster))]; bad {
		return line.State
	}
	return v1alpha1.StateReady
}

// say has a cluster's agent report a state for its entry.
func (s *simulation) say(cluster string, state v1alpha1.State) {
	records := s.recordsOf(cluster)
	if len(records) == 0 || s.offline[cluster] {
		return
	}
	entry := records[0].Spec.Entries[0]
	line := v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: entry.Stamp, State: state}
	if old := records[0].Status.Entries; len(old) == 0 || !old[0].Equal(line) {
		record := *records[0]
		record.Status.Entries = []v1alpha1.EntryStatus{line}
		s.storeRecord(&record)
	}
}
