package valuetemplate

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
	"time"
)

// ErrLimit is in the chain of the error of a template that does too much.
var ErrLimit = errors.New("past the limit")

// Work is counted in bytes handled, so that a refusal does not depend on the machine. The clock only catches slow
// functions, such as those that make keys.
const (
	maxValueBytes = 4 << 20
	maxValueDepth = 200
	maxWork       = 128 << 20
	maxTime       = 20 * time.Second

	itemCost      = 64
	iterationCost = 512
	// callCost is spent for each template, and bounds recursion to some 16,000 levels.
	callCost = 8 << 10
)

// meter stops templates that run too long or make too much.
type meter struct {
	work     float64
	started  time.Time
	exceeded error
}

func (m *meter) spend(work float64) error {
	if m.started.IsZero() {
		m.started = time.Now()
	}
	m.work += work
	if m.exceeded == nil && (m.work > maxWork || time.Since(m.started) > maxTime) {
		m.exceeded = fmt.Errorf("the template does not end: its work is %w of %d MiB or %s; shorten its loops and recursion", ErrLimit, maxWork>>20, maxTime)
	}
	return m.exceeded
}

// hold spends the size of one value.
func (m *meter) hold(size float64) error {
	if m.exceeded == nil && size > maxValueBytes {
		m.exceeded = fmt.Errorf("the template makes a value that is %w of %d MiB; make it smaller", ErrLimit, maxValueBytes>>20)
	}
	return m.spend(size)
}

// sizeOf returns about how large a value is when written out. It gives up past maxValueBytes, and on a cycle.
func sizeOf(value reflect.Value, depth int) float64 {
	if depth > maxValueDepth {
		return maxValueBytes + 1
	}
	size := float64(itemCost)
	switch value.Kind() {
	case reflect.Interface:
		return sizeOf(value.Elem(), depth)
	case reflect.String:
		size += float64(value.Len())
	case reflect.Slice:
		for i := 0; i < value.Len() && size <= maxValueBytes; i++ {
			size += sizeOf(value.Index(i), depth+1)
		}
	case reflect.Map:
		for entry := value.MapRange(); entry.Next() && size <= maxValueBytes; {
			size += sizeOf(entry.Key(), depth+1) + sizeOf(entry.Value(), depth+1)
		}
	default:
	}
	return size
}

// wrap returns a function that spends its arguments and its result. It panics to fail, which text/template turns
// into an error.
func (m *meter) wrap(name string, function any) any {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	target := reflect.ValueOf(function)
	return reflect.MakeFunc(target.Type(), func(arguments []reflect.Value) []reflect.Value {
		for _, argument := range arguments {
			must(m.hold(sizeOf(argument, 0)))
		}
		size, work := forecast(name, arguments)
		must(m.hold(size))
		must(m.spend(work))
		if strings.HasPrefix(name, "merge") || strings.HasPrefix(name, "mustMerge") {
			arguments[1] = copySources(arguments[1])
		}
		call := target.Call
		if target.Type().IsVariadic() {
			call = target.CallSlice
		}
		results := call(arguments)
		must(m.hold(sizeOf(results[0], 0)))
		return results
	}).Interface()
}

// copySources keeps a merge from tying a map to itself, which would overflow the stack.
func copySources(sources reflect.Value) reflect.Value {
	copies := make([]map[string]any, sources.Len())
	for i := range copies {
		source, _ := sources.Index(i).Interface().(map[string]any)
		copies[i] = copyMaps(source)
	}
	return reflect.ValueOf(copies)
}

func copyMaps(source map[string]any) map[string]any {
	copied := make(map[string]any, len(source))
	for key, value := range source {
		if nested, ok := value.(map[string]any); ok {
			value = copyMaps(nested)
		}
		copied[key] = value
	}
	return copied
}

type meteredWriter struct {
	meter *meter
	text  strings.Builder
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	if size := w.text.Len() + len(p); size > maxValueBytes {
		return 0, w.meter.hold(float64(size))
	}
	if err := w.meter.spend(float64(len(p))); err != nil {
		return 0, err
	}
	return w.text.Write(p)
}

// The functions that addProbes calls.
const (
	probeIteration = "_iteration"
	probeCall      = "_call"
	probeValue     = "_value"
)

func (m *meter) probes() template.FuncMap {
	return template.FuncMap{
		probeIteration: func() (string, error) { return "", m.spend(iterationCost) },
		probeCall:      func() (string, error) { return "", m.spend(callCost) },
		probeValue:     func(value any) (any, error) { return value, m.hold(sizeOf(reflect.ValueOf(value), 0)) },
	}
}

// addProbes meters what text/template does without calling a function: loops, calls of templates, and printing a
// value, which eq and ne do when they fail.
func addProbes(tree *parse.Tree) {
	command := func(name string, arguments ...parse.Node) *parse.CommandNode {
		return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(name).SetTree(tree)}, arguments...)}
	}
	pipe := func(command *parse.CommandNode) *parse.PipeNode {
		return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{command}}
	}
	begin := func(list *parse.ListNode, name string) {
		list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe(command(name))}))
	}
	visit(tree.Root, func(node parse.Node) {
		switch node := node.(type) {
		case *parse.RangeNode:
			begin(node.List, probeIteration)
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				node.Pipe.Cmds = append(node.Pipe.Cmds, command(probeValue))
			}
		case *parse.PipeNode:
			if len(node.Cmds) > 1 && compares(node.Cmds[1]) {
				node.Cmds = slices.Insert(node.Cmds, 1, command(probeValue))
			}
		case *parse.CommandNode:
			for i := 1; i < len(node.Args) && compares(node); i++ {
				if kind := node.Args[i].Type(); kind != parse.NodeString && kind != parse.NodeNumber && kind != parse.NodeNil {
					node.Args[i] = pipe(command(probeValue, node.Args[i]))
				}
			}
		}
	})
	begin(tree.Root, probeCall)
}

func compares(command *parse.CommandNode) bool {
	function, ok := command.Args[0].(*parse.IdentifierNode)
	return ok && (function.Ident == "eq" || function.Ident == "ne")
}
