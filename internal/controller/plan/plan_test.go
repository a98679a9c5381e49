package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

func TestDecide(t *testing.T) {
	want := v1alpha1.Entry{Bundle: "ns/b", Artifact: "new"}
	current := &v1alpha1.Entry{Bundle: "ns/b", Artifact: "new", Stamp: 7}
	older := &v1alpha1.Entry{Bundle: "ns/b", Artifact: "old", Stamp: 7}
	removal := &v1alpha1.Entry{Bundle: "ns/b", Artifact: "new", Stamp: 7, Remove: true}
	line := func(stamp int64, state v1alpha1.State) *v1alpha1.EntryStatus {
		return &v1alpha1.EntryStatus{Stamp: stamp, State: state, Reason: "Why"}
	}
	paused, held := plan.Hold{Reason: v1alpha1.ReasonPaused}, plan.Hold{Reason: v1alpha1.ReasonRemovalHeld}

	for name, c := range map[string]struct {
		plan.Situation
		action plan.Action
		state  string
	}{
		"a new cluster":                    {plan.Situation{Intent: plan.Wanted}, plan.Grant, "Pending/WaitAgent"},
		"a new digest":                     {plan.Situation{Intent: plan.Wanted, Have: older, Line: line(7, "Ready")}, plan.Grant, "OutOfSync/WaitAgent"},
		"no line is not Ready":             {plan.Situation{Intent: plan.Wanted, Have: current}, plan.Keep, "WaitApplied/WaitAgent"},
		"an older line is not Ready":       {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(6, "Ready")}, plan.Keep, "WaitApplied/WaitAgent"},
		"a newer line is not Ready":        {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(8, "Ready")}, plan.Keep, "WaitApplied/WaitAgent"},
		"an unknown state is not Ready":    {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(7, "Fine")}, plan.Keep, "WaitApplied/WaitAgent"},
		"an equal stamp is":                {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(7, "Ready")}, plan.Keep, "Ready/"},
		"the agent's trouble passes on":    {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(7, "ErrApplied")}, plan.Keep, "ErrApplied/Why"},
		"offline is never Ready":           {plan.Situation{Intent: plan.Wanted, Have: current, Line: line(7, "Ready"), Agent: plan.Offline}, plan.Keep, "Offline/Offline"},
		"a pause holds an update":          {plan.Situation{Intent: plan.Wanted, Have: older, Line: line(7, "Ready"), Pause: paused}, plan.Keep, "OutOfSync/Paused"},
		"a pause holds an install":         {plan.Situation{Intent: plan.Wanted, Pause: paused}, plan.Keep, "Pending/Paused"},
		"a pause holds a removal":          {plan.Situation{Intent: plan.Unwanted, Have: current, Pause: paused}, plan.Keep, "OutOfSync/Paused"},
		"a pause does not hold a deletion": {plan.Situation{Intent: plan.Deleted, Have: current, Pause: paused}, plan.Remove, "WaitApplied/Removing"},
		"no longer targeted":               {plan.Situation{Intent: plan.Unwanted, Have: current}, plan.Remove, "WaitApplied/Removing"},
		"a held removal":                   {plan.Situation{Intent: plan.Unwanted, Have: current, RemovalHold: held}, plan.Keep, "OutOfSync/RemovalHeld"},
		"no Bundle removes nothing":        {plan.Situation{Have: current, Line: line(7, "Ready")}, plan.Keep, "Ready/"},
		"a removal waits for its answer":   {plan.Situation{Have: removal, Line: line(6, "Removed")}, plan.Keep, "WaitApplied/Removing"},
		"a removal that failed":            {plan.Situation{Have: removal, Line: line(7, "ErrApplied")}, plan.Keep, "ErrApplied/Why"},
		"a removal that is done":           {plan.Situation{Have: removal, Line: line(7, "Removed")}, plan.Drop, "/"},
		"a removal that is taken back":     {plan.Situation{Intent: plan.Wanted, Have: removal}, plan.Grant, "Pending/WaitAgent"},
	} {
		c.Want, c.Agent = want, max(c.Agent, plan.Online)
		action, outcome := plan.Decide(c.Situation)
		if state := fmt.Sprintf("%s/%s", outcome.State, outcome.Reason); action != c.action || state != c.state {
			t.Errorf("%s: got action %d and %s, want %d and %s", name, action, state, c.action, c.state)
		}
	}
}

func TestRemovalLimits(t *testing.T) {
	for c, want := range map[[2]int]bool{{10, 10}: false, {11, 11}: true, {11, 44}: false, {11, 43}: true, {250, 1000}: false} {
		if got := plan.DefaultRemovalLimits().Exceeded(c[0], c[1]); got != want {
			t.Errorf("%d of %d: got %t", c[0], c[1], got)
		}
	}
}

func grants(from, to int) []plan.Change {
	var changes []plan.Change
	for i := from; i < to; i++ {
		changes = append(changes, plan.Change{Action: plan.Grant, Entry: v1alpha1.Entry{Bundle: fmt.Sprintf("ns/b%02d", i)}})
	}
	return changes
}

func sizes(writes []plan.Write) map[string]int {
	entries := map[string]int{}
	for _, record := range writes {
		entries[record.Name] = len(record.Spec.Entries)
	}
	return entries
}

func TestEntriesFillTheFirstRecordWithRoomAndStayThere(t *testing.T) {
	now := time.UnixMicro(1000)
	records := plan.Rewrite(nil, grants(0, 50), now)
	if diff := cmp.Diff(map[string]int{"record-000": 32, "record-001": 18}, sizes(records)); diff != "" {
		t.Fatal(diff)
	}
	if diff := cmp.Diff(map[string]int{"record-001": 18}, sizes(plan.Rewrite(records, grants(40, 41), now))); diff != "" {
		t.Errorf("one change: %s", diff)
	}
	swap := append(grants(50, 51), plan.Change{Action: plan.Drop, Entry: v1alpha1.Entry{Bundle: "ns/b03"}})
	if diff := cmp.Diff(map[string]int{"record-000": 32}, sizes(plan.Rewrite(records, swap, now))); diff != "" {
		t.Errorf("a drop makes room: %s", diff)
	}
	if records[0].Spec.Entries[3].Bundle != "ns/b03" {
		t.Error("the given records were changed")
	}
}

func TestStampsGrowWhateverTheClockDoes(t *testing.T) {
	var records []plan.Write
	for _, step := range [][2]int64{{1000, 1000}, {5, 1001}, {1001, 1002}, {2000, 2000}} {
		records = plan.Rewrite(records, grants(0, 1), time.UnixMicro(step[0]))
		if got := records[0].Spec.Entries[0].Stamp; got != step[1] {
			t.Errorf("at %d the stamp is %d, want %d", step[0], got, step[1])
		}
	}
}

func TestARecordKeepsOnlyTheFactsThatItsEntriesUse(t *testing.T) {
	var records []plan.Write
	for _, name := range []string{"old", "new"} {
		change := plan.Change{Action: plan.Grant, Entry: v1alpha1.Entry{Bundle: "ns/b", Facts: name}, Facts: &v1alpha1.Facts{Name: name}}
		records = plan.Rewrite(records, []plan.Change{change}, time.Now())
	}
	if diff := cmp.Diff(map[string]v1alpha1.Facts{"new": {Name: "new"}}, records[0].Spec.Facts); diff != "" {
		t.Error(diff)
	}
}

func TestACopiedEntryGivesWayToTheNewer(t *testing.T) {
	records := plan.Rewrite(nil, grants(0, 2), time.UnixMicro(1))
	copied := plan.Rewrite(nil, grants(0, 1), time.UnixMicro(2))[0]
	copied.Name = "record-001"
	if diff := cmp.Diff(map[string]int{"record-000": 1}, sizes(plan.Rewrite(append(records, copied), nil, time.Now()))); diff != "" {
		t.Error(diff)
	}
}

func TestANewEntryNeverTakesTheStampOfALineThatIsThere(t *testing.T) {
	record := &v1alpha1.ClusterRecord{
		Spec:   v1alpha1.ClusterRecordSpec{Entries: []v1alpha1.Entry{{Bundle: "ns/a", Stamp: 7}, {Bundle: "ns/b", Stamp: 7}}},
		Status: v1alpha1.ClusterRecordStatus{Entries: []v1alpha1.EntryStatus{{Bundle: "ns/a", Stamp: 9, State: v1alpha1.StateReady}}},
	}
	writes := plan.Rewrite([]*v1alpha1.ClusterRecord{record}, []plan.Change{
		{Action: plan.Grant, Entry: v1alpha1.Entry{Bundle: "ns/a"}, Stamp: 9}, {Action: plan.Grant, Entry: v1alpha1.Entry{Bundle: "ns/b"}, Stamp: 9},
	}, time.Now())
	if diff := cmp.Diff([]v1alpha1.Entry{{Bundle: "ns/a", Stamp: 10}, {Bundle: "ns/b", Stamp: 9}}, writes[0].Spec.Entries); diff != "" {
		t.Errorf("the entries (-want +got):\n%s", diff)
	}
}
