package render

import (
	"context"
	"errors"
	"slices"
	"strings"
	"text/template/parse"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/engine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// A loop that does not end is refused by its count of passes, well before the limit of processor time. Helm takes no
// template function of ours but lookup, so each pass starts with a lookup that never leaves the worker.
const (
	passAPIVersion = "loop.fleet.cattle.io"
	// passProbe goes before the closing delimiter of a range action. It adds no output, line or variable.
	passProbe = `}}{{if lookup "` + passAPIVersion + `" "" "" "pass"}}{{end `
	// timePerPass turns the limit of time into one of passes: a million by default.
	timePerPass = 10 * time.Microsecond
)

// loopMeter counts the passes of loops, and hands every other lookup on.
type loopMeter struct {
	next engine.ClientProvider
	left int64
}

func (m *loopMeter) exceeded() bool { return m.left < 0 }

func (m *loopMeter) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	if apiVersion != passAPIVersion {
		return m.next.GetClientFor(apiVersion, kind)
	}
	if m.left--; m.exceeded() {
		return nil, false, errors.New("too many passes")
	}
	return emptyResource{}, false, nil
}

type emptyResource struct {
	dynamic.NamespaceableResourceInterface
}

func (emptyResource) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	return &unstructured.Unstructured{}, nil
}

// probeLoops puts the probe in the templates of a chart and its subcharts. Aliases share files, which done tells.
func probeLoops(c *chart.Chart, done map[*chart.File]bool) {
	for _, file := range c.Templates {
		if !done[file] {
			done[file], file.Data = true, []byte(withProbes(string(file.Data)))
		}
	}
	for _, dependency := range c.Dependencies() {
		probeLoops(dependency, done)
	}
}

// withProbes leaves a text that does not parse for Helm to refuse.
func withProbes(text string) string {
	if !strings.Contains(text, "range") {
		return text
	}
	trees, parser := map[string]*parse.Tree{}, parse.New("")
	parser.Mode = parse.SkipFuncCheck | parse.ParseComments
	if _, err := parser.Parse(text, "", "", trees); err != nil {
		return text
	}
	var bodies []parse.Pos
	for _, tree := range trees {
		bodies = appendLoopBodies(bodies, tree.Root)
	}
	slices.Sort(bodies)
	var probed strings.Builder
	copied := 0
	for _, body := range bodies {
		closing := len(strings.TrimSuffix(text[:strings.LastIndex(text[:body], "}}")], "-"))
		probed.WriteString(text[copied:closing] + passProbe)
		copied = closing
	}
	return probed.String() + text[copied:]
}

// appendLoopBodies appends where the body of each range in a list starts.
func appendLoopBodies(bodies []parse.Pos, list *parse.ListNode) []parse.Pos {
	if list == nil {
		return bodies
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch, bodies = &node.BranchNode, append(bodies, node.List.Pos)
		default:
			continue
		}
		bodies = appendLoopBodies(appendLoopBodies(bodies, branch.List), branch.ElseList)
	}
	return bodies
}
