package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/valuetemplate"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

const (
	// labelMacro starts a string that stands for one of the cluster's labels.
	labelMacro  = "global.fleet.clusterLabels."
	valuesField = "helm.values"
)

// FactError is a template's failure on one cluster's facts. Other clusters may do well.
type FactError struct {
	// Value is the path of the value, such as helm.values.image.tag.
	Value string
	Err   error
}

func (e *FactError) Error() string { return e.Value + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *FactError) Unwrap() error { return e.Err }

// errLeftOut stands for a value that a trial cannot know.
var errLeftOut = errors.New("the value needs a real cluster")

// preprocessor puts one cluster's facts into values, one key or value at a time.
type preprocessor struct {
	facts     v1alpha1.Facts
	trial     bool
	templates bool

	engine  valuetemplate.Engine
	context map[string]any
	// factKeys collects the values of topKey, the top-level key being worked on, at which facts were read.
	factKeys map[string]bool
	topKey   string
}

// reading turns a template's output into a value.
type reading func(output string) (any, error)

func (p *preprocessor) run(values map[string]any, templateValues map[string]string) (map[string]any, error) {
	values, err := p.entries(valuesField, values)
	if err != nil || !p.templates {
		return values, err
	}
	for _, key := range slices.Sorted(maps.Keys(templateValues)) {
		p.topKey = key
		value, err := p.template("helm.templateValues."+key, templateValues[key], asDocument)
		switch {
		case err == nil:
			values[key] = value
		case !errors.Is(err, errLeftOut):
			return nil, err
		}
	}
	return values, nil
}

func (p *preprocessor) value(name string, value any, read reading) (any, error) {
	switch value := value.(type) {
	case map[string]any:
		return p.entries(name, value)
	case []any:
		return p.items(name, value)
	case string:
		if label, ok := strings.CutPrefix(value, labelMacro); ok {
			p.factKeys[p.topKey] = true
			return p.facts.Labels[label], nil
		}
		return p.text(name, value, read)
	}
	return value, nil
}

func (p *preprocessor) entries(name string, values map[string]any) (map[string]any, error) {
	out := make(map[string]any, len(values))
	for _, written := range slices.Sorted(maps.Keys(values)) {
		entry := name + "." + written
		if name == valuesField {
			p.topKey = written
			if p.templates && valuetemplate.Is(written) {
				p.topKey = "*"
			}
		}
		key, err := p.text(entry, written, func(output string) (any, error) { return asKey(output) })
		var value any
		if err == nil {
			value, err = p.value(entry, values[written], asEntry)
		}
		if errors.Is(err, errLeftOut) {
			continue
		} else if err != nil {
			return nil, err
		}
		final, _ := key.(string)
		_, isWritten := values[final]
		if _, isMade := out[final]; final == written && !isMade || !isWritten && !isMade {
			out[final] = value
		} else if !p.trial {
			return nil, &FactError{Value: entry, Err: fmt.Errorf("the key comes out as %q, which is set already; change the key or the cluster's facts", final)}
		}
	}
	return out, nil
}

func (p *preprocessor) items(name string, values []any) ([]any, error) {
	out := make([]any, 0, len(values))
	for i, item := range values {
		value, err := p.value(fmt.Sprintf("%s[%d]", name, i), item, asItem)
		switch {
		case err == nil:
			out = append(out, value)
		case !errors.Is(err, errLeftOut):
			return nil, err
		}
	}
	return out, nil
}

// text templates a string. Rancher Fleet writes all values as YAML, templates that, and reads it again. So a string
// that YAML has to quote stays a string, and any other takes the type of the output.
func (p *preprocessor) text(name, text string, read reading) (any, error) {
	if !p.templates || !valuetemplate.Is(text) {
		return text, nil
	}
	if written, err := yaml.Marshal(text); err != nil || strings.ContainsAny(string(written[:1]), `'"|>!`) {
		read = func(output string) (any, error) { return output, nil }
	}
	return p.template(name, text, read)
}

func (p *preprocessor) template(name, text string, read reading) (any, error) {
	template, err := p.engine.Parse(text)
	if err != nil {
		return nil, templateFault(name, err)
	}
	usesFacts := len(template.Facts()) > 0
	if usesFacts {
		p.factKeys[p.topKey] = true
	}
	var value any
	output, err := p.runTemplate(template)
	if err == nil {
		value, err = read(output)
	}
	switch {
	case err == nil:
		return value, nil
	case !usesFacts || errors.Is(err, valuetemplate.ErrLimit):
		return nil, templateFault(name, err)
	case p.trial:
		return nil, errLeftOut
	case strings.Contains(err.Error(), "no entry for key"):
		err = fmt.Errorf("%w; set it on the Cluster, or guard it with hasKey, get or index", err)
	}
	return nil, &FactError{Value: name, Err: err}
}

// templateFault is an error that every cluster would meet.
func templateFault(name string, err error) Finding {
	reason := ReasonInvalidTemplate
	if errors.Is(err, valuetemplate.ErrLimit) {
		reason = ReasonLimitExceeded
	}
	return place{}.errorf(reason, "%s: %w", name, err)
}

func (p *preprocessor) runTemplate(template *valuetemplate.Template) (string, error) {
	if p.context == nil {
		values, err := decodeValues(p.facts.Values)
		if err != nil {
			return "", fmt.Errorf("the Cluster's templateValues: %w", err)
		}
		p.context = map[string]any{
			string(v1alpha1.FactClusterName):        p.facts.Name,
			string(v1alpha1.FactClusterNamespace):   p.facts.Namespace,
			string(v1alpha1.FactClusterLabels):      asDict(p.facts.Labels),
			string(v1alpha1.FactClusterAnnotations): asDict(p.facts.Annotations),
			string(v1alpha1.FactClusterValues):      helmNumbers(values),
		}
	}
	return template.Run(p.context)
}

// asDict returns a map of the type that Sprig's functions take.
func asDict(texts map[string]string) map[string]any {
	dict := make(map[string]any, len(texts))
	for key, text := range texts {
		dict[key] = text
	}
	return dict
}

var errNotOneValue = errors.New("the output is not one YAML value; add | quote, or | toJson for a map or list")

func asDocument(output string) (any, error) {
	document, err := yamldoc.ParseOne([]byte(output), 0)
	if err != nil {
		// The line is one of the output, and must not pass for one of a file.
		return nil, errors.New("in the output, " + err.Error())
	}
	return document.Value, nil
}

func asEntry(output string) (any, error) {
	_, value, err := oneEntry("key: " + output)
	return value, err
}

func asKey(output string) (string, error) {
	key, _, err := oneEntry(output + ": value")
	return key, err
}

func oneEntry(text string) (string, any, error) {
	document, err := yamldoc.ParseOne([]byte(text), 0)
	if entries, _ := document.Value.(map[string]any); err == nil && len(entries) == 1 && len(document.Duplicates) == 0 {
		for key, value := range entries {
			return key, value, nil
		}
	}
	return "", nil, errNotOneValue
}

func asItem(output string) (any, error) {
	document, err := yamldoc.ParseOne([]byte("- "+output), 0)
	if items, _ := document.Value.([]any); err == nil && len(items) == 1 {
		return items[0], nil
	}
	return nil, errNotOneValue
}
