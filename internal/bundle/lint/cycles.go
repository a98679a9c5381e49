package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

// ReasonDependencyCycle is the reason of bundles that wait for each other.
const ReasonDependencyCycle v1alpha1.Reason = "DependencyCycle"

// member is a bundle in the graph of dependencies.
type member struct {
	at   bundle.Location
	file bundle.OptionsFile
	// onPath is true while the search is below the member, and done once it has left.
	onPath, done bool
}

func (m *member) name(sourceName string) string {
	if m.file.Name != "" {
		return m.file.Name
	}
	return m.at.DefaultName(sourceName)
}

type graph struct {
	members []*member
	byName  map[string]*member
	// inferred means that the source's name is a guess.
	inferred bool
	findings []bundle.Finding
}

func dependencyCycles(request Request) []bundle.Finding {
	g := &graph{byName: map[string]*member{}, inferred: request.SourceName == ""}
	for _, at := range request.Locations {
		// The build has reported what is wrong with the file. The rest of it still counts.
		file, _, _ := bundle.ReadOptionsFile(request.Repo, at, request.Limits)
		g.members = append(g.members, &member{at: at, file: file})
	}
	sourceName := request.SourceName
	if g.inferred {
		sourceName = inferSourceName(g.members)
	}
	for _, m := range g.members {
		g.byName[m.name(sourceName)] = m
	}
	for _, m := range g.members {
		g.search([]*member{m})
	}
	return g.findings
}

// inferSourceName returns the name under which the most dependencies are bundles of this repository.
func inferSourceName(members []*member) string {
	const stub = "x"
	endings := map[string]bool{}
	for _, m := range members {
		if m.file.Name == "" {
			endings[strings.TrimPrefix(m.at.DefaultName(stub), stub)] = true
		}
	}
	votes := map[string]int{}
	for _, m := range members {
		for _, dependency := range m.file.DependsOn {
			for i := 1; i <= len(dependency.Name); i++ {
				if endings[dependency.Name[i:]] {
					votes[dependency.Name[:i]]++
				}
			}
		}
	}
	best := stub
	for _, name := range slices.Sorted(maps.Keys(votes)) {
		if votes[name] > votes[best] {
			best = name
		}
	}
	return best
}

// search goes on from the last member of path, and reports each dependency that leads back into it.
func (g *graph) search(path []*member) {
	from := path[len(path)-1]
	if from.done {
		return
	}
	from.onPath = true
	for i, dependency := range from.file.DependsOn {
		reported := false
		for _, to := range g.awaited(from, dependency) {
			if !to.onPath {
				g.search(append(path, to))
			} else if !reported {
				g.report(path[slices.Index(path, to):], i)
				reported = true
			}
		}
	}
	from.onPath, from.done = false, true
}

// awaited returns the members that must be deployed before a dependency is met.
func (g *graph) awaited(from *member, dependency v1alpha1.Dependency) []*member {
	if slices.Contains(dependency.AcceptedStates, v1alpha1.StatePending) {
		return nil
	}
	candidates := g.members
	if dependency.Name != "" {
		named := g.byName[dependency.Name]
		// A guess is no ground to say that a bundle names itself: another source may have a directory of that name.
		if named == nil || named == from && g.inferred && from.file.Name == "" {
			return nil
		}
		if candidates = []*member{named}; dependency.Selector == nil {
			return candidates
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(dependency.Selector)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(m *member) bool { return !selector.Matches(labels.Set(m.file.Labels)) })
}

// report names the dependency by which the last member of a cycle waits for the first.
func (g *graph) report(cycle []*member, dependency int) {
	last := cycle[len(cycle)-1]
	paths := []string{last.at.Path()}
	for _, m := range cycle {
		paths = append(paths, m.at.Path())
	}
	g.findings = append(g.findings, bundle.Finding{
		Severity: bundle.SeverityWarning, Reason: ReasonDependencyCycle,
		File: last.file.Path, Line: last.file.Position.Key("dependsOn").Item(dependency).Line(),
		Message: fmt.Sprintf("dependsOn[%d] closes a dependency cycle (%s); remove one of its links", dependency, strings.Join(paths, " -> ")),
	})
}
