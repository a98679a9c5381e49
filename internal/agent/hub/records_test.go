package hub

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/testbed/must"
)

func recordEvent(t *testing.T, name, body string) informer.Event {
	t.Helper()
	object := &rawRecord{}
	must.OK(t, yaml.Unmarshal([]byte(body), object))
	object.SetName(name)
	return informer.Event{Name: cache.ObjectName{Name: name}, Object: object}
}

// offlineRecords returns Records that the test feeds, and the bundles that were last announced.
func offlineRecords(t *testing.T, events ...informer.Event) (*Records, *[]string) {
	var announced []string
	records := (&Connection{log: slog.New(slog.DiscardHandler)}).Records(func(bundles []string) { announced = bundles })
	records.dirty = workqueue.NewTypedDelayingQueue[string]()
	t.Cleanup(records.dirty.ShutDown)
	for _, event := range events {
		records.observe(event)
	}
	records.unite()
	return records, &announced
}

func TestEntriesThatCannotBeReadAreRefusedAlone(t *testing.T) {
	records, _ := offlineRecords(t, recordEvent(t, "r", `
spec:
  facts: {old: {name: edge}, new: {name: edge, region: eu}}
  entries:
  - {bundle: t/plain, stamp: 7, facts: old, keepResources: true}
  - {bundle: t/field, stamp: 7, colour: red}
  - {bundle: t/removal, stamp: 7, remove: true, gently: true}
  - {bundle: t/nested, stamp: 7, correctDrift: {enabled: true, hourly: true}}
  - {bundle: t/retyped, stamp: 7, after: {a: b}}
  - {bundle: t/facts, stamp: 7, facts: new}
  - {bundle: t/dangling, stamp: 7, facts: gone}
  - {bundle: nameless, stamp: 7}`))
	for bundle, want := range map[string]string{
		"t/field": `AgentTooOld "colour"`, "t/removal": `AgentTooOld "gently"`, "t/nested": `AgentTooOld "correctDrift.hourly"`,
		"t/retyped": "AgentTooOld after", "t/facts": `AgentTooOld "region"`, "t/dangling": `InvalidEntry "gone"`, "nameless": "InvalidEntry NAMESPACE/NAME",
	} {
		reason, part, _ := strings.Cut(want, " ")
		entry, _ := records.Entry(bundle)
		if entry.Stamp != 7 || entry.Refusal == nil || string(entry.Refusal.Reason) != reason || !strings.Contains(entry.Refusal.Message, part) {
			t.Errorf("%s: got stamp %d and %+v, want %s", bundle, entry.Stamp, entry.Refusal, want)
		}
	}
	if entry, _ := records.Entry("t/plain"); entry.Refusal != nil || entry.ClusterFacts.Name != "edge" || !entry.KeepResources {
		t.Errorf("the readable entry is %+v", entry)
	}
}

func TestUnionTakesTheHigherStampAndAnnouncesOnlyChanges(t *testing.T) {
	records, announced := offlineRecords(t,
		recordEvent(t, "a", "spec: {entries: [{bundle: t/both, stamp: 9}, {bundle: t/a, stamp: 1}]}"),
		recordEvent(t, "b", "spec: {entries: [{bundle: t/both, stamp: 2}, {bundle: t/b, stamp: 1}]}"))
	if entry, _ := records.Entry("t/both"); entry.Stamp != 9 {
		t.Errorf("the stamp is %d, want 9", entry.Stamp)
	}
	records.observe(recordEvent(t, "b", "spec: {entries: [{bundle: t/both, stamp: 3}, {bundle: t/c, stamp: 1}]}"))
	records.unite()
	if diff := cmp.Diff([]string{"t/b", "t/c"}, *announced); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAChangedSpecIsReadAgain(t *testing.T) {
	const spec = "spec: {entries: [{bundle: t/a, stamp: 1}]}\n"
	records, _ := offlineRecords(t, recordEvent(t, "r", spec))
	if records.observe(recordEvent(t, "r", spec+"status: {entries: [{bundle: t/a, stamp: 1, state: Ready}]}")) {
		t.Error("a new status counts as a change of entries")
	}
	entry, _ := records.Entry("t/a")
	if line, _ := records.StoredLine(entry); line.State != v1alpha1.StateReady {
		t.Errorf("the stored line is %+v", line)
	}
	if !records.observe(recordEvent(t, "r", strings.Replace(spec, "1", "2", 1))) {
		t.Error("a new stamp goes unnoticed")
	}
}

func TestLinesChangeOnlyByAReportForTheStamp(t *testing.T) {
	const stored = `
spec: {entries: [{bundle: t/a, stamp: 2}, {bundle: t/b, stamp: 2}]}
status: {entries: [{bundle: t/a, stamp: 2, state: Ready}, {bundle: t/b, stamp: 1, state: Ready}]}`
	line := func(bundle string, stamp int64, state v1alpha1.State) v1alpha1.EntryStatus {
		return v1alpha1.EntryStatus{Bundle: bundle, Stamp: stamp, State: state}
	}
	for name, test := range map[string]struct {
		report v1alpha1.EntryStatus
		want   []v1alpha1.EntryStatus // nil if nothing is to be written
	}{
		"the same line":  {line("t/a", 2, "Ready"), nil},
		"an older stamp": {line("t/b", 1, "ErrApplied"), nil},
		"no entry":       {line("t/c", 2, "Ready"), nil},
		"a new state":    {line("t/a", 2, "NotReady"), []v1alpha1.EntryStatus{line("t/a", 2, "NotReady"), line("t/b", 1, "Ready")}},
		"a new stamp":    {line("t/b", 2, "Ready"), []v1alpha1.EntryStatus{line("t/a", 2, "Ready"), line("t/b", 2, "Ready")}},
	} {
		records, _ := offlineRecords(t, recordEvent(t, "r", stored))
		entry, _ := records.Entry(test.report.Bundle)
		records.Report(entry, test.report)
		next, due := records.unwritten("r")
		got := next.Status.Entries
		if !due {
			got = nil
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAWriteThatARestoredHubLacksIsMadeAgain(t *testing.T) {
	backup := recordEvent(t, "r", "{metadata: {resourceVersion: '5'}, spec: {entries: [{bundle: t/a, stamp: 1}]}}")
	records, _ := offlineRecords(t, backup)
	ready := v1alpha1.EntryStatus{Bundle: "t/a", Stamp: 1, State: v1alpha1.StateReady}
	entry, _ := records.Entry("t/a")
	records.Report(entry, ready)
	records.records["r"].lines, records.records["r"].written = []v1alpha1.EntryStatus{ready}, "9"
	records.observe(backup)
	if _, due := records.unwritten("r"); due {
		t.Fatal("a late event brings on a second write")
	}
	records.doubtWrites()
	if next, due := records.unwritten("r"); !due || next.ResourceVersion != "5" {
		t.Errorf("after a new list, the write %+v is due: %t", next, due)
	}
}

func TestLinesAreBounded(t *testing.T) {
	records, _ := offlineRecords(t, recordEvent(t, "r", "spec: {entries: [{bundle: t/a, stamp: 1}]}"))
	long := strings.Repeat("cause\n", 1000) + "next step"
	entry, _ := records.Entry("t/a")
	records.Report(entry, v1alpha1.EntryStatus{Bundle: "t/a", Stamp: 1, Message: long, Troubled: slices.Repeat([]v1alpha1.TroubledObject{{Message: long}}, 13)})
	next, _ := records.unwritten("r")
	lines := next.Status.Entries
	if got := lines[0]; len(got.Troubled) != 10 || got.MoreTroubled != 3 || len(got.Troubled[9].Message) > v1alpha1.MaxObjectMessage {
		t.Errorf("the troubled objects are %v and %d more", got.Troubled, got.MoreTroubled)
	}
	if got := lines[0].Message; len(got) > v1alpha1.MaxMessageLength || strings.Contains(got, "\n") || !strings.HasSuffix(got, "next step") {
		t.Errorf("the message is %q", got)
	}
}

func TestRenewalIsDueAtHalfLife(t *testing.T) {
	issued := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	credential := Credential{Issued: issued, Expires: issued.Add(24 * time.Hour)}
	for age, want := range map[time.Duration]bool{-time.Hour: true, 0: false, 11 * time.Hour: false, 12 * time.Hour: true, 48 * time.Hour: true} {
		if got := credential.dueAt(issued.Add(age)); got != want {
			t.Errorf("at the age of %s: got %t, want %t", age, got, want)
		}
	}
}

func TestAReportDoesNotPassToAnotherEntryWithItsStamp(t *testing.T) {
	for _, order := range []string{"report observe unite", "observe report unite", "observe unite report"} {
		records, _ := offlineRecords(t, recordEvent(t, "a", `spec: {entries: [{bundle: t/a, artifact: one, stamp: 1}]}`))
		first, _ := records.Entry("t/a")
		steps := map[string]func(){
			"report": func() { records.Report(first, first.Line(v1alpha1.StateReady, "", "")) },
			"observe": func() {
				records.observe(recordEvent(t, "a", `spec: {entries: [{bundle: t/a, artifact: two, stamp: 1}]}`))
			},
			"unite": records.unite,
		}
		for step := range strings.FieldsSeq(order) {
			steps[step]()
			if next, due := records.unwritten("a"); due && records.records["a"].entries[0].Artifact == "two" {
				t.Errorf("%s: after %s, the lines to write are %v", order, step, next.Status.Entries)
			}
		}
		second, _ := records.Entry("t/a")
		if _, reported := records.Reported(second); reported || first.Digest() == second.Digest() {
			t.Errorf("%s: the second entry is reported: %t; the digests are %s and %s", order, reported, first.Digest(), second.Digest())
		}
	}
}

// Agents store it. If it changed, an upgraded agent would refuse every entry that it has acted on.
func TestTheDigestOfAnEntryStaysTheSame(t *testing.T) {
	records, _ := offlineRecords(t, recordEvent(t, "a", `spec: {facts: {f: {}}, entries: [{bundle: t/a, artifact: r, customizations: [c], stamp: 1,
  serviceAccount: s, targetNamespace: ns, keepResources: true, deleteNamespace: true, correctDrift: {enabled: true, force: true},
  forceSyncGeneration: 2, facts: f, restrictions: {}, dependsOn: [{bundle: t/b, acceptedStates: [Ready]}],
  downstreamResources: [{kind: Secret, name: d}], notAfter: 3, lastGood: g, remove: true, after: [t/c]}]}`))
	if entry, _ := records.Entry("t/a"); entry.Refusal != nil || entry.Digest() != "c9a82a3d01fa55c78d8c5aa9" {
		t.Errorf("the digest is %s, and the refusal %v", entry.Digest(), entry.Refusal)
	}
}
