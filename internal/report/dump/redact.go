package dump

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// shortestEcho keeps a password such as "true" from wrecking every message.
const shortestEcho = 6

// object is decoded JSON. The rules go by a field's name, so they hold in whichever kind has the field, and in
// objects that Rancher Fleet stored.
type object = map[string]any

// redactor removes from objects and text all that may be a secret.
type redactor struct {
	learnt map[string]bool
	// echoes hides the learnt credentials where an error has repeated one. It is made on first use.
	echoes *strings.Replacer
}

// private reports whether a field of parent holds a user's own data, of which nothing may be kept.
func private(parent object, field string) bool {
	switch field {
	case "values":
		return parent["operator"] == nil // A label selector has values too.
	case "value", "templateValues", "content", "patch", "clientRandom", "clientID", "namespaceAnnotations", "command":
		return true
	case "args":
		return !ourContainer(parent["name"])
	}
	return false
}

// ourContainer tells Fleet's programs from sidecars, whose flags and logs we know nothing about.
func ourContainer(name any) bool {
	text, _ := name.(string)
	return slices.Contains(programs(), text)
}

// publicAnnotation lists those that Fleet or Kubernetes writes, and that hold no content.
func publicAnnotation(name string) bool {
	return slices.Contains([]string{
		protocol.AgentOrdersAnnotation, protocol.AgentReportAnnotation, v1alpha1.ClusterAnnotation, v1alpha1.ClusterNamespaceAnnotation,
		v1alpha1.PathAnnotation, v1alpha1.BuiltSpecAnnotation, v1alpha1.ApproveRemovalAnnotation, v1alpha1.RolloutPausedAnnotation,
		v1alpha1.UndoAnnotation, v1alpha1.RetryAnnotation, v1alpha1.PruneAnnotation, protocol.RevisionBundleAnnotation,
		"deployment.kubernetes.io/revision", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace",
	}, name)
}

// learn notes the credentials among an object's private data, going by the names that they have there.
func (r *redactor) learn(value any, inPrivate, named bool) {
	switch value := value.(type) {
	case object:
		variable, _ := value["name"].(string)
		for field, child := range value {
			within := inPrivate || private(value, field)
			r.learn(child, within, named || within && (field == "clientRandom" || secretName.MatchString(field) || field == "value" && secretName.MatchString(variable)))
		}
	case []any:
		for _, item := range value {
			r.learn(item, inPrivate, named)
		}
	case string:
		if named && len(value) >= shortestEcho {
			r.learnt[value], r.echoes = true, nil
		}
	}
}

// message returns free text without credentials, whether learnt or known by their form.
func (r *redactor) message(text string) string {
	if r.echoes == nil {
		var pairs []string
		// The longest comes first, or another that begins it would leave its end.
		for _, secret := range slices.SortedFunc(maps.Keys(r.learnt), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, secret, hidden)
		}
		r.echoes = strings.NewReplacer(pairs...)
	}
	return scrub(r.echoes.Replace(text))
}

// redact changes an object in place.
func (r *redactor) redact(o object) {
	delete(o, "managedFields")
	for field, value := range o {
		switch annotations, isMap := value.(object); {
		case private(o, field):
			o[field] = hidden
		case field == "annotations" && isMap:
			for name, text := range annotations {
				if annotations[name] = hidden; publicAnnotation(name) {
					annotations[name] = r.within(name, text)
				}
			}
		case field == "args":
			hideFlagValues(value)
			fallthrough
		default:
			o[field] = r.within(field, value)
		}
	}
}

func (r *redactor) within(field string, value any) any {
	switch value := value.(type) {
	case object:
		r.redact(value)
	case []any:
		for i, item := range value {
			value[i] = r.within(field, item)
		}
	case string:
		// A name or a reference is left whole even if some password is the same word.
		if strings.Contains(value, " ") {
			return r.message(value)
		}
		return scrub(value)
	}
	return value
}

// hideFlagValues handles "--password", "VALUE". The form with = is text like any other.
func hideFlagValues(args any) {
	list, _ := args.([]any)
	for i := len(list) - 1; i > 0; i-- {
		flag, _ := list[i-1].(string)
		value, _ := list[i].(string)
		if strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && secretName.MatchString(flag) && !strings.HasPrefix(value, "--") {
			list[i] = hidden
		}
	}
}
