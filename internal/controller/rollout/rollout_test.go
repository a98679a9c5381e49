package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/rollout"
)

// layout partitions n clusters, of which the first is labelled as the canary.
func layout(t *testing.T, strategy string, n int) (rollout.Stages, error) {
	t.Helper()
	parsed := &v1alpha1.RolloutStrategy{}
	if err := yaml.UnmarshalStrict([]byte(strategy), parsed); err != nil {
		t.Fatal(err)
	}
	clusters := make([]match.Cluster, n)
	for i := range clusters {
		clusters[i] = match.Cluster{Name: fmt.Sprintf("c%03d", i), Labels: map[string]string{"canary": fmt.Sprint(i == 0)}}
	}
	return rollout.Layout(parsed, clusters)
}

const canary = `name: canary, clusterSelector: {matchLabels: {canary: "true"}}`

func TestLayoutsAreRancherFleets(t *testing.T) {
	for _, c := range []struct {
		strategy string
		clusters int
		want     string
	}{
		{`{}`, 199, "199, 0: All 199/199"},
		{`{}`, 0, "1, 0: All 1/0"},
		{`{}`, 201, "201, 0: Partition 0 - 50 50/50, Partition 50 - 100 50/50, Partition 100 - 150 50/50, Partition 150 - 200 50/50, Partition 200 - 201 1/1"},
		{`{autoPartitionThreshold: 0}`, 300, "300, 0: All 300/300"},
		{`{autoPartitionSize: 0}`, 300, "300, 0: All 300/300"},
		{`{maxUnavailable: 10%, maxUnavailablePartitions: 0%, autoPartitionThreshold: 5, autoPartitionSize: "20"}`, 39, "3, 1: Partition 0 - 20 2/20, Partition 20 - 39 1/19"},
		{`{maxUnavailable: 0}`, 5, "0, 0: All 0/5"},
		{`{maxUnavailable: 99}`, 5, "5, 0: All 5/5"},
		{`{maxUnavailable: 50%, partitions: [{` + canary + `}, {clusterSelector: {}, maxUnavailable: 2}]}`, 10, "5, 0: canary 1/1, partition2 2/10"},
		{`{partitions: [{` + canary + `}, {name: canary, clusterName: none}]}`, 3, "3, 0: canary 1/1, canary#2 1/0, Others 2/2"},
		{`{maxUnavailable: some}`, 0, `rolloutStrategy.maxUnavailable is "some"; use a number or a percentage, such as 3 or 10%`},
		{`{partitions: [{maxUnavailable: "0"}]}`, 0, `rolloutStrategy.partitions[0].maxUnavailable is "0"; use a number or a percentage, such as 3 or 10%`},
	} {
		stages, err := layout(t, c.strategy, c.clusters)
		var parts []string
		for _, p := range stages.Partitions {
			parts = append(parts, fmt.Sprintf("%s %d/%d", p.Name, p.Limit, len(p.Members)))
		}
		got := fmt.Sprintf("%d, %d: %s", stages.Limit, stages.PartitionLimit, strings.Join(parts, ", "))
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s on %d clusters:\n got %s\nwant %s", c.strategy, c.clusters, got, c.want)
		}
	}
}

// members reads one word for each cluster. Its first letter is what the cluster holds: Nothing, Target, Earlier,
// Outdated or Rejected. The second is ready, progressing, failed, blocked, offline, zzz for paused,
// or sick for paused and failed.
func members(words string, since time.Time) []rollout.Member {
	var list []rollout.Member
	for i, word := range strings.Fields(words) {
		paused := word[1] == 'z' || word[1] == 's'
		list = append(list, rollout.Member{
			Name: fmt.Sprint("c", i), Has: rollout.Holding(strings.IndexByte("NTEOR", word[0])), Since: since,
			Online: word[1] != 'o', Paused: paused, Held: paused, Excused: paused || word[1] == 'r' || word[1] == 'b',
			Health: map[byte]rollout.Health{'r': rollout.Ready, 'z': rollout.Ready, 'f': rollout.Failed, 's': rollout.Failed, 'b': rollout.Blocked}[word[1]],
		})
	}
	return list
}

func TestPlans(t *testing.T) {
	const (
		guarded  = `{onFailure: stop, partitions: [{` + canary + `, progressDeadline: 1m}]}`
		approval = `{maxUnavailable: 1, partitions: [{` + canary + `}, {name: prod, clusterSelector: {}, approval: true}]}`
		chunks   = `autoPartitionThreshold: 1, autoPartitionSize: 2, maxUnavailable: 3`
	)
	now := time.Unix(1_800_000_000, 0)
	// A step is . for stay, or the first letter of Target, Stable or LastGood.
	for name, c := range map[string]struct {
		strategy, members string
		mode              rollout.Mode
		age               time.Duration
		want              string
	}{
		"the budget lets clusters in by name":              {`{maxUnavailable: 2}`, "Er Er Er", rollout.Rolling, 0, "TT."},
		"one that is updating uses it":                     {`{maxUnavailable: 2}`, "Er Er Tp", rollout.Rolling, 0, "T.T"},
		"a broken one takes the fix past the budget":       {`{maxUnavailable: 1}`, "Er Ef Ep", rollout.Rolling, 0, ".TT"},
		"a new one does too, and then uses it":             {`{maxUnavailable: 1}`, "Er Np Np", rollout.Rolling, 0, ".TT"},
		"maxNew paces new ones":                            {`{maxNew: 1}`, "Np Np Er", rollout.Rolling, 0, "T.T"},
		"offline since before its grant uses none":         {`{maxUnavailable: 1}`, "Eo Er Er", rollout.Rolling, 0, ".T."},
		"offline since after it does":                      {`{maxUnavailable: 1}`, "To Er Er", rollout.Rolling, 0, "T.."},
		"unguarded, a partition within its limit passes":   {`{` + chunks + `}`, "Er Er Er Er", rollout.Rolling, 0, "TTT."},
		"unguarded, one over its limit blocks":             {`{partitions: [{clusterName: c000, maxUnavailable: 0}]}`, "Tp Er", rollout.Rolling, 0, "T."},
		"unless such partitions are tolerated":             {`{maxUnavailablePartitions: 1, partitions: [{clusterName: c000, maxUnavailable: 0}]}`, "Tp Er", rollout.Rolling, 0, "TT"},
		"a partition with none online blocks":              {`{` + chunks + `}`, "Eo Eo Er Er", rollout.Rolling, 0, "...."},
		"guarded, the canary goes alone":                   {guarded, "Er Er Er", rollout.Rolling, 0, "T.."},
		"health on the old digest does not count":          {guarded, "Tp Er Er", rollout.Rolling, 0, "T.."},
		"a Ready canary lets the rest in":                  {guarded, "Tr Er Er", rollout.Rolling, 0, "TTT"},
		"new and relabelled clusters get stable meanwhile": {guarded, "Tp Np Or", rollout.Rolling, 0, "TSS"},
		"a failure stops it":                               {guarded, "Tf Er Er", rollout.Rolling, 0, "T.. failed"},
		"so does a missed deadline":                        {guarded, "Tp Er Er", rollout.Rolling, time.Minute, "T.. failed"},
		"and a canary that the change cut off":             {guarded, "To Er Er", rollout.Rolling, time.Minute, "T.. failed"},
		"a lagging mirror holds it, and is no failure":     {guarded, "Tb Er Er", rollout.Rolling, time.Hour, "T.."},
		"offline and paused clusters do not hold its end":  {guarded, "Tr Tr Eo Ez", rollout.Rolling, 0, "TT.. complete"},
		"an approval is awaited":                           {approval, "Tr Er Ef", rollout.Rolling, 0, "T.."},
		"also if its selector misses the clusters":         {`{partitions: [{` + canary + `}, {clusterName: typo, approval: true}]}`, "Tr Er", rollout.Rolling, 0, "T."},
		"but not if no cluster is left to guard":           {`{partitions: [{` + canary + `}, {clusterName: typo, approval: true}]}`, "Tr", rollout.Rolling, 0, "T complete"},
		"an undo to what never finished awaits one too":    {approval, "Tr Er Er", rollout.Undoing, 0, "T.."},
		"a broken cluster waits while the canary can go":   {guarded, "Er Er Ef", rollout.Rolling, 0, "T.."},
		"a paused, broken one does not keep a fix blocked": {`{maxUnavailable: 2, onFailure: stop, partitions: [{clusterName: c000}, {clusterName: c001}], maxUnavailablePartitions: 1}`, "Es Er Ef", rollout.Rolling, 0, "..T"},
		"but not by a new cluster once it has finished":    {approval, "Tr Tr Np", rollout.Finished, 0, "TTT"},
		"broken later clusters cannot block their fix":     {`{maxUnavailable: 1, onFailure: stop, partitions: [{` + canary + `}]}`, "Er Er Ef", rollout.Rolling, 0, "..T"},
		"one that is still installing is not broken":       {`{maxUnavailable: 1, onFailure: stop, partitions: [{` + canary + `}]}`, "Er Er Ep", rollout.Rolling, 4 * time.Minute, "..."},
		"until it has had its time":                        {`{maxUnavailable: 1, onFailure: stop, partitions: [{` + canary + `}]}`, "Er Er Ep", rollout.Rolling, 5 * time.Minute, "..T"},
		"a rollback obeys the budget, but not if offline":  {`{maxUnavailable: 1}`, "Rr Rf Ro Er", rollout.Withheld, 0, ".LL."},
	} {
		list := members(c.members, now.Add(-c.age))
		stages, err := layout(t, c.strategy, len(list))
		if err != nil {
			t.Fatal(err)
		}
		out := rollout.Plan(rollout.Input{Stages: stages, Members: list, Mode: c.mode, HasStable: true, Now: now})
		got := ""
		for _, move := range out.Moves {
			got += string(".TSL"[move.Step])
			if (move.Why == nil) != (move.Step == rollout.TakeTarget) {
				t.Errorf("%s: the step %d comes with %v", name, move.Step, move.Why)
			}
		}
		if out.Failure != "" {
			got += " failed"
		}
		if out.Complete {
			got += " complete"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASoakStartsAgainWhenThePartitionFalters(t *testing.T) {
	stages, err := layout(t, `{partitions: [{`+canary+`, soak: 1m}]}`, 2)
	if err != nil {
		t.Fatal(err)
	}
	start := time.Unix(1_800_000_000, 0)
	var out rollout.Output
	for _, step := range []struct {
		second  int
		members string
		want    v1alpha1.PartitionState
	}{
		{0, "Tr Er", v1alpha1.PartitionSoaking},
		{50, "Tp Er", v1alpha1.PartitionProgressing},
		{55, "Tr Er", v1alpha1.PartitionSoaking},
		{114, "Tr Er", v1alpha1.PartitionSoaking},
		{115, "Tr Er", v1alpha1.PartitionDone},
	} {
		out = rollout.Plan(rollout.Input{Stages: stages, Members: members(step.members, start), Previous: out.Partitions, Now: start.Add(time.Duration(step.second) * time.Second)})
		if started := out.Moves[1].Step == rollout.TakeTarget; out.Partitions[0].State != step.want || started != (step.want == v1alpha1.PartitionDone) {
			t.Errorf("at %d s the canary is %s, and the next partition has started: %t", step.second, out.Partitions[0].State, started)
		}
	}
}

func TestAFixThatOnlyAnApprovalCanUnblockSaysSo(t *testing.T) {
	stages, err := layout(t, `{maxUnavailable: 1, partitions: [{`+canary+`}, {name: prod, clusterSelector: {}, approval: true}]}`, 2)
	if err != nil {
		t.Fatal(err)
	}
	out := rollout.Plan(rollout.Input{Stages: stages, Members: members("Er Ef", time.Time{}), Bundle: "web -n fleet"})
	if why := out.Moves[0].Why; why == nil || !strings.HasSuffix(why.Message, "fleet rollout approve web -n fleet --partition prod") {
		t.Errorf("the canary waits for %v", why)
	}
}
