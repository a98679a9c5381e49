// Package valuetemplate owns the ${ } templates in Helm values: parsing one, telling which facts it reads, and running
// it within bounds of time and memory. A template sees a cluster's facts and Sprig's functions, and neither the
// environment nor the network.
package valuetemplate

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
)

const (
	leftDelimiter  = "${"
	rightDelimiter = "}"
	mainTemplate   = "value"
	// maxActions also bounds how deep the parser recurses.
	maxActions = 10_000
	escapeHint = "to keep the text as it is, write ${`${NAME}`} or set helm.disablePreProcess"
)

// Is reports whether text holds a template.
func Is(text string) bool { return strings.Contains(text, leftDelimiter) }

// Engine parses and runs the templates of one set of values, which share its bounds. It is not for concurrent use.
type Engine struct {
	functions template.FuncMap
	meter     meter
}

// Exhausted reports whether a template has passed the bounds, after which none runs.
func (e *Engine) Exhausted() bool { return e.meter.exceeded != nil }

// Template is one parsed key or value.
type Template struct {
	engine *Engine
	trees  map[string]*parse.Tree
	// called holds the names of the functions that it calls.
	called map[string]bool
	// runnable is made at the first run, which changes trees.
	runnable *template.Template
	facts    factSet
}

// Parse checks a template's syntax and functions.
func (e *Engine) Parse(text string) (*Template, error) {
	if strings.Count(text, leftDelimiter) > maxActions {
		return nil, fmt.Errorf("the template is %w of %d actions; split it", ErrLimit, maxActions)
	}
	t := &Template{engine: e, trees: map[string]*parse.Tree{}, called: map[string]bool{}, facts: factSet{}}
	tree := parse.New(mainTemplate)
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, leftDelimiter, rightDelimiter, t.trees); err != nil {
		return nil, syntaxError(err)
	}
	for _, tree := range t.trees {
		visit(tree.Root, func(node parse.Node) {
			if identifier, ok := node.(*parse.IdentifierNode); ok {
				t.called[identifier.Ident] = true
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(t.called)) {
		if _, ok := e.function(name); !ok && !isBuiltin(name) {
			return nil, unknownFunction(name)
		}
	}
	if main := t.trees[mainTemplate]; main != nil {
		t.facts.list(main.Root, true)
	}
	return t, t.facts.validate()
}

func (e *Engine) function(name string) (any, bool) {
	if e.functions == nil {
		e.functions = sprig.TxtFuncMap()
		for _, name := range []string{"env", "expandenv", "getHostByName"} {
			delete(e.functions, name)
		}
		// These are text/template's own, named here so that they are metered too.
		maps.Copy(e.functions, template.FuncMap{
			"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
			"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		})
	}
	function, ok := e.functions[name]
	return function, ok
}

func isBuiltin(name string) bool {
	return slices.Contains([]string{"and", "or", "not", "len", "index", "call", "eq", "ne", "lt", "le", "gt", "ge"}, name)
}

func unknownFunction(name string) error {
	switch name {
	case "env", "expandenv", "getHostByName":
		return fmt.Errorf("the function %q is not available, since templates may read neither the environment nor DNS; use the Cluster's templateValues", name)
	case "toYaml":
		return errors.New(`the function "toYaml" is not available; use toJson`)
	}
	return fmt.Errorf("the function %q is not defined; %s", name, escapeHint)
}

var (
	errorPrefix = regexp.MustCompile(`^template: ` + mainTemplate + `:[0-9:]* (executing "[^"]*" )?`)
	spanning    = regexp.MustCompile(`unexpected EOF|unexpected \S*(end|else)|undefined variable`)
)

func syntaxError(err error) error {
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	if spanning.MatchString(cause) {
		return fmt.Errorf("a template cannot span several values (%s); open and close it in one value, or move the block to helm.templateValues", cause)
	}
	return fmt.Errorf("%s; %s", cause, escapeHint)
}

var unstable = regexp.MustCompile(`^(now|ago|uuidv4|shuffle|bcrypt|htpasswd|encryptAES|rand[A-Z].*|gen[A-Z].*)$`)

// Unstable returns the name of a function in the template that gives another result each time, or "".
func (t *Template) Unstable() string {
	for _, name := range slices.Sorted(maps.Keys(t.called)) {
		if unstable.MatchString(name) {
			return name
		}
	}
	return ""
}

// Run returns the template's output for the facts, which it may change. A missing key is an error.
func (t *Template) Run(facts map[string]any) (string, error) {
	if t.runnable == nil {
		if err := t.prepare(); err != nil {
			return "", err
		}
	}
	out := &meteredWriter{meter: &t.engine.meter}
	if err := t.runnable.ExecuteTemplate(out, mainTemplate, facts); err != nil {
		if exceeded := t.engine.meter.exceeded; exceeded != nil {
			return "", exceeded
		}
		return "", errors.New(errorPrefix.ReplaceAllString(err.Error(), ""))
	}
	return out.text.String(), nil
}

func (t *Template) prepare() error {
	meter := &t.engine.meter
	functions := meter.probes()
	for name := range t.called {
		if function, ok := t.engine.function(name); ok {
			functions[name] = meter.wrap(name, function)
		}
	}
	runnable := template.New(mainTemplate).Option("missingkey=error").Funcs(functions)
	for name, tree := range t.trees {
		addProbes(tree)
		if _, err := runnable.AddParseTree(name, tree); err != nil {
			return fmt.Errorf("prepare the template: %w", err)
		}
	}
	t.runnable = runnable
	return nil
}
