// Package rollout decides which clusters may take a bundle's new version, and when a rollout has failed or finished.
// It is pure: the controller, the CLI and the simulation all run it.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
)

const (
	defaultAutoThreshold = 200
	defaultMaxNew        = 50
	// LeftoverName names the last partition, of the clusters that no manual one matches.
	LeftoverName = "Others"
)

// Stages is a strategy applied to a list of clusters.
type Stages struct {
	Partitions []Partition
	// Limit is how many clusters may be unavailable, and PartitionLimit how many partitions.
	Limit, PartitionLimit int
	// MaxNew is how many clusters are given their first entry at once.
	MaxNew int
	// Guarded is true if a partition must be wholly Ready before the next starts. Otherwise, as in Rancher Fleet, it
	// need only be within its limit.
	Guarded bool
}

// Partition is one stage.
type Partition struct {
	// Name is that of no other partition.
	Name string
	// Members are indexes into the list of clusters, in the order of the clusters' names.
	Members []int
	// Limit is how many members may be unavailable.
	Limit          int
	Soak, Deadline time.Duration
	Approval       bool
	// Leftover is true for the partition of the clusters that no manual one matches.
	Leftover bool
}

// Staged reports whether strategy can hold a change back from any cluster.
func Staged(strategy *v1alpha1.RolloutStrategy) bool {
	return strategy != nil && (len(strategy.Partitions) > 0 || strategy.MaxUnavailable != nil || strategy.MaxNew != nil || strategy.OnFailure != "")
}

// Layout divides clusters into the partitions of strategy, which may be nil. It fails on a field that is invalid.
func Layout(strategy *v1alpha1.RolloutStrategy, clusters []match.Cluster) (Stages, error) {
	strategy = cmp.Or(strategy, &v1alpha1.RolloutStrategy{})
	order := make([]int, len(clusters))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(clusters[a].Name, clusters[b].Name) })

	l := layouter{unavailable: cmp.Or(strategy.MaxUnavailable, new(intstr.FromString("100%")))}
	stages := Stages{MaxNew: defaultMaxNew, Guarded: strategy.OnFailure != ""}
	stages.Limit = l.limit("maxUnavailable", len(clusters), l.unavailable)
	if strategy.MaxNew != nil {
		stages.MaxNew = max(*strategy.MaxNew, 1)
	}
	if len(strategy.Partitions) > 0 {
		stages.Partitions = l.manual(strategy.Partitions, clusters, order)
	} else {
		stages.Partitions = l.automatic(strategy, order)
	}
	for _, p := range stages.Partitions {
		stages.Guarded = stages.Guarded || p.Soak > 0 || p.Deadline > 0 || p.Approval
	}
	stages.PartitionLimit = l.limit("maxUnavailablePartitions", len(stages.Partitions), cmp.Or(strategy.MaxUnavailablePartitions, new(intstr.FromInt32(0))))
	if l.err != nil {
		return Stages{}, fmt.Errorf("rolloutStrategy.%w", l.err)
	}
	return stages, nil
}

// layouter keeps the first error that it meets.
type layouter struct {
	// unavailable is the limit of a partition that has none of its own.
	unavailable *intstr.IntOrString
	err         error
}

func (l *layouter) manual(specs []v1alpha1.Partition, clusters []match.Cluster, order []int) []Partition {
	var partitions []Partition
	placed := make([]bool, len(clusters))
	add := func(p Partition, field string, unavailable *intstr.IntOrString) {
		for slices.ContainsFunc(partitions, func(other Partition) bool { return other.Name == p.Name }) {
			p.Name += fmt.Sprintf("#%d", len(partitions)+1)
		}
		p.Limit = l.limit(field, len(p.Members), cmp.Or(unavailable, l.unavailable))
		partitions = append(partitions, p)
	}
	for n, spec := range specs {
		selector, err := match.NewSelector(spec.Criteria)
		if err != nil && l.err == nil {
			l.err = fmt.Errorf("partitions[%d].%w", n, err)
		}
		p := Partition{
			Name: cmp.Or(spec.Name, fmt.Sprintf("partition%d", n+1)),
			Soak: duration(spec.Soak), Deadline: duration(spec.ProgressDeadline), Approval: spec.Approval,
		}
		for _, i := range order {
			if selector.Matches(clusters[i]) {
				p.Members, placed[i] = append(p.Members, i), true
			}
		}
		add(p, fmt.Sprintf("partitions[%d].maxUnavailable", n), spec.MaxUnavailable)
	}
	if rest := slices.DeleteFunc(order, func(i int) bool { return placed[i] }); len(rest) > 0 {
		add(Partition{Name: LeftoverName, Members: rest, Leftover: true}, "maxUnavailable", nil)
	}
	return partitions
}

func (l *layouter) automatic(strategy *v1alpha1.RolloutStrategy, order []int) []Partition {
	threshold := *cmp.Or(strategy.AutoPartitionThreshold, new(defaultAutoThreshold))
	size := l.limit("autoPartitionSize", len(order), cmp.Or(strategy.AutoPartitionSize, new(intstr.FromString("25%"))))
	if threshold <= 0 || len(order) < threshold || size == 0 {
		return []Partition{{Name: "All", Members: order, Limit: l.limit("maxUnavailable", len(order), l.unavailable)}}
	}
	var partitions []Partition
	for members := range slices.Chunk(order, size) {
		start := len(partitions) * size
		partitions = append(partitions, Partition{
			Name:    fmt.Sprintf("Partition %d - %d", start, start+len(members)),
			Members: members,
			Limit:   l.limit("maxUnavailable", len(members), l.unavailable),
		})
	}
	return partitions
}

// limit turns a number or a percentage of n into a count, as Rancher Fleet does.
func (l *layouter) limit(field string, n int, value *intstr.IntOrString) int {
	count, least := int(value.IntVal), 0
	if value.Type == intstr.String {
		digits, isPercent := strings.CutSuffix(value.StrVal, "%")
		number, err := strconv.ParseFloat(digits, 64)
		valid := err == nil && number >= 0 && number < 1e9 && (isPercent || number >= 1 && number == float64(int(number)))
		if !valid && l.err == nil {
			l.err = fmt.Errorf("%s is %q; use a number or a percentage, such as 3 or 10%%", field, value.StrVal)
		}
		if count, least = int(number), 1; isPercent {
			count = int(float64(n) * number / 100)
		}
	}
	if n == 0 {
		return 1
	}
	return min(max(count, least), n)
}

func duration(d *metav1.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return d.Duration
}
