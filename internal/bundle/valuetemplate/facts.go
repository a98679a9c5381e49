package valuetemplate

import (
	"fmt"
	"maps"
	"slices"
	"text/template/parse"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// Facts lists the facts that the template may read. It names a whole map unless it can tell the key.
func (t *Template) Facts() []v1alpha1.FactName { return slices.Sorted(maps.Keys(t.facts)) }

type factSet map[v1alpha1.FactName]bool

// list adds what a node reads. atTop says that dot holds all the facts; where it holds a part, that part was added
// when dot was set. The same goes for variables, and for templates that are called.
func (s factSet) list(node parse.Node, atTop bool) {
	if fields, ok := factPath(node, atTop); ok {
		s.add(fields)
		return
	}
	if command, ok := node.(*parse.CommandNode); ok && s.lookup(command, atTop) {
		return
	}
	branch := branchOf(node)
	for _, child := range children(node) {
		setsDot := branch != nil && node.Type() != parse.NodeIf && child == branch.List
		s.list(child, atTop && !setsDot)
	}
}

// lookup handles a call such as index .ClusterLabels "env", which reads one key.
func (s factSet) lookup(command *parse.CommandNode, atTop bool) bool {
	if len(command.Args) < 3 {
		return false
	}
	function, isCall := command.Args[0].(*parse.IdentifierNode)
	fields, isFact := factPath(command.Args[1], atTop)
	key, isLiteral := command.Args[2].(*parse.StringNode)
	if !isCall || !isFact || !isLiteral || len(fields) == 0 || !slices.Contains([]string{"index", "get", "hasKey"}, function.Ident) {
		return false
	}
	s.add(append(slices.Clone(fields), key.Text))
	for _, argument := range command.Args[3:] {
		s.list(argument, atTop)
	}
	return true
}

// factPath returns the fields by which a node leads from all the facts to a part of them.
func factPath(node parse.Node, atTop bool) ([]string, bool) {
	switch node := node.(type) {
	case *parse.DotNode:
		return nil, atTop
	case *parse.FieldNode:
		return node.Ident, atTop
	case *parse.VariableNode:
		return node.Ident[1:], node.Ident[0] == "$"
	}
	return nil, false
}

func (s factSet) add(fields []string) {
	if len(fields) == 0 {
		for _, fact := range protocol.AllFacts() {
			s[fact] = true
		}
		return
	}
	fact := v1alpha1.FactName(fields[0])
	if len(fields) > 1 && fields[1] != "" && fact != v1alpha1.FactClusterName && fact != v1alpha1.FactClusterNamespace {
		fact = fact.Key(fields[1])
	}
	s[fact] = true
}

// validate refuses a field that no cluster has.
func (s factSet) validate() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if fact, _ := name.Split(); !slices.Contains(protocol.AllFacts(), fact) {
			return fmt.Errorf(".%s is not a fact; use .ClusterName, .ClusterNamespace, .ClusterLabels, .ClusterAnnotations or .ClusterValues", fact)
		}
	}
	return nil
}
