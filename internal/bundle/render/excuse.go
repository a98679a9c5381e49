package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// unknowns are the values that a trial render has to do without. Its methods accept nil, which stands for a real
// cluster: there nothing is excused.
type unknowns struct {
	// ValuesFrom is true if any value may come from the cluster.
	ValuesFrom bool
	// FactKeys are the top-level values that depend on the cluster's facts. "*" stands for all.
	FactKeys []string
	// EncryptedKeys are those that hold placeholders for what SOPS encrypted.
	EncryptedKeys []string
}

const (
	excuseValuesFrom = "valuesFrom"
	excuseEncrypted  = "what SOPS encrypted"
	excuseFacts      = "the cluster's facts"
)

// excuseForValue tells whether a real cluster may give another value for a top-level key, or for any if key is empty.
func (u *unknowns) excuseForValue(key string) string {
	reaches := func(k string) bool { return key == "" || k == key || k == "*" || k == "global" }
	switch {
	case u == nil:
		return ""
	case u.ValuesFrom:
		return excuseValuesFrom
	case slices.ContainsFunc(u.FactKeys, reaches):
		return excuseFacts
	case slices.ContainsFunc(u.EncryptedKeys, reaches):
		return excuseEncrypted
	}
	return ""
}

var (
	// The key is empty if all values are handed on, as in "with .Values" or "index .Values".
	valueUse = regexp.MustCompile(`(?:\.|")Values\b(?:\.(\w+))?`)
	// The name is empty if it is computed.
	templateUse = regexp.MustCompile(`\b(?:include|template)\s+(?:"([^"]+)")?`)
	tplUse      = regexp.MustCompile(`\btpl\b`)
	clusterUse  = regexp.MustCompile(`\b(?:lookup|Capabilities|getHostByName)\b|\bRelease\.(?:IsUpgrade|IsInstall|Revision)\b`)
)

// excuseFor names something of a real cluster that a template, or any if name is empty, can read. It errs towards
// finding one, since a trial must not refuse a bundle that works.
func (r *rendering) excuseFor(templates map[string]template, name string) string {
	if r.Trial == nil {
		return ""
	}
	code, open := reach(templates, name)
	if open {
		code += string(r.Values)
	}
	if use := clusterUse.FindString(code); use != "" {
		return use
	}
	keys := []string{}
	for _, use := range valueUse.FindAllStringSubmatch(code, -1) {
		keys = append(keys, use[1])
	}
	if subchart := templates[name].subchart; subchart != "" {
		keys = []string{subchart}
	}
	if open {
		keys = []string{""}
	}
	for _, key := range keys {
		if excuse := r.Trial.excuseForValue(key); excuse != "" {
			return excuse
		}
	}
	return ""
}

// reach returns the actions of a template and of all that it includes. If it may run any code, it is open, and gets
// those of all templates.
func reach(templates map[string]template, name string) (code string, open bool) {
	defined := map[string]string{}
	for file, t := range templates {
		trees := map[string]*parse.Tree{}
		parser := parse.New(file)
		parser.Mode = parse.SkipFuncCheck
		if _, err := parser.Parse(t.text, "", "", trees); err != nil {
			defined[file] = t.text
		}
		for key, tree := range trees {
			defined[key] += strings.Join(action.FindAllString(tree.Root.String(), -1), "")
		}
	}
	open = name == ""
	reached := []string{name}
	for i := 0; i < len(reached) && !open; i++ {
		body := defined[reached[i]]
		code, open = code+body, tplUse.MatchString(body)
		for _, use := range templateUse.FindAllStringSubmatch(body, -1) {
			if open = open || use[1] == ""; !slices.Contains(reached, use[1]) {
				reached = append(reached, use[1])
			}
		}
	}
	if open {
		code = strings.Join(slices.Sorted(maps.Values(defined)), "")
	}
	return code, open
}

// action matches {{ ... }} as the parser prints it.
var action = regexp.MustCompile(`(?s)\{\{(?:"(?:[^"\\]|\\.)*"|.)*?\}\}`)
