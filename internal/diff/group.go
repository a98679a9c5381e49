package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/rollout"
)

// changes works out each distinct step once, and gives steps with the same result the same Change.
type changes struct {
	byStep    map[stepKey]*Change
	byContent map[string]*Change
}

type stepKey struct {
	step
	// others tells apart the removals that other bundles may take objects from.
	others string
}

func (c changes) of(s step, others []step) (*Change, error) {
	key := stepKey{step: s}
	if s.after == nil {
		var successors strings.Builder
		for _, other := range others {
			if other.after != nil {
				fmt.Fprintf(&successors, "%p", other.after)
			}
		}
		key.others = successors.String()
	}
	if known, found := c.byStep[key]; found {
		return known, nil
	}
	change, err := s.change(others)
	if err != nil {
		return nil, err
	}
	if change != nil {
		change, err = c.share(change)
	}
	c.byStep[key] = change
	return change, err
}

// share returns the first Change that differs from change in unchanged lines at most. Where they do, it loses them.
func (c changes) share(change *Change) (*Change, error) {
	bare := *change
	bare.Objects = slices.Clone(change.Objects)
	for i := range bare.Objects {
		bare.Objects[i].Diff = bare.Objects[i].bareDiff
	}
	content, err := json.Marshal(bare)
	shared := cmp.Or(c.byContent[string(content)], change)
	c.byContent[string(content)] = shared
	for i, object := range change.Objects {
		if shared.Objects[i].Diff != object.Diff {
			shared.Objects[i].Diff = object.bareDiff
		}
	}
	return shared, err
}

// summarize fills in the report's totals and bundles.
func (s *Site) summarize(report *Report, steps [][]step, after state) error {
	known := changes{byStep: map[stepKey]*Change{}, byContent: map[string]*Change{}}
	members, labelled := map[string]map[*Change][]int{}, map[string]int{}
	for i, ofCluster := range steps {
		for key, value := range s.clusters[i].Labels {
			labelled[key+"="+value]++
		}
		touched := 0
		for _, step := range ofCluster {
			change, err := known.of(step, ofCluster)
			if err != nil {
				return err
			}
			if change == nil {
				continue
			}
			if members[step.name] == nil {
				members[step.name] = map[*Change][]int{}
			}
			members[step.name][change], touched = append(members[step.name][change], i), 1
			report.Totals.add(change)
		}
		report.Totals.ClustersTouched += touched
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		b, touched := Bundle{Name: name}, map[int]bool{}
		paused := s.source.Paused || after[name] != nil && after[name].spec.Paused
		for change, clusters := range members[name] {
			b.Groups = append(b.Groups, s.group(change, clusters, labelled, paused))
			for _, i := range clusters {
				touched[i] = true
			}
		}
		slices.SortFunc(b.Groups, func(a, b Group) int {
			return cmp.Or(cmp.Compare(len(b.Clusters), len(a.Clusters)), strings.Compare(a.Clusters[0], b.Clusters[0]))
		})
		var err error
		if b.Partitions, err = s.partitions(after[name], touched); err != nil {
			return fmt.Errorf("bundle %s: %w", name, err)
		}
		report.Bundles = append(report.Bundles, b)
	}
	return nil
}

// group takes the number of clusters that have each label.
func (s *Site) group(change *Change, clusters []int, labelled map[string]int, paused bool) Group {
	group := Group{Change: *change}
	for _, i := range clusters {
		group.Clusters = append(group.Clusters, s.clusters[i].id)
		if paused || s.clusters[i].Spec.Paused {
			group.Paused = append(group.Paused, s.clusters[i].id)
		}
	}
	labels := s.clusters[clusters[0]].Labels
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		lacks := func(i int) bool {
			value, found := s.clusters[i].Labels[key]
			return !found || value != labels[key]
		}
		label := key + "=" + labels[key]
		if labelled[label] == len(clusters) && !slices.ContainsFunc(clusters, lacks) && (group.Label == "" || len(label) < len(group.Label)) {
			group.Label = label
		}
	}
	return group
}

// partitions returns none if no cluster that keeps the bundle is touched.
func (s *Site) partitions(p *placement, touched map[int]bool) ([]Partition, error) {
	if p == nil {
		return nil, nil
	}
	targeted := slices.Sorted(maps.Keys(p.on))
	if !slices.ContainsFunc(targeted, func(i int) bool { return touched[i] }) {
		return nil, nil
	}
	clusters := make([]match.Cluster, len(targeted))
	for n, i := range targeted {
		clusters[n] = s.clusters[i].matchable
	}
	stages, err := rollout.Layout(p.spec.RolloutStrategy, clusters)
	var partitions []Partition
	for _, stage := range stages.Partitions {
		partition := Partition{Name: stage.Name, Clusters: len(stage.Members), Approval: stage.Approval}
		if stage.Soak > 0 {
			partition.Soak = stage.Soak.String()
		}
		for _, n := range stage.Members {
			if touched[targeted[n]] {
				partition.ClustersTouched++
			}
		}
		partitions = append(partitions, partition)
	}
	return partitions, err
}
