package release

import (
	"bytes"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/fleet/fleet/internal/bundle/render"
)

// carrier returns the chart that Helm is given: the real chart's metadata, and the rendered hooks and notes as files
// that no template reads into. The objects follow through [finished], so a release stores nothing that it does not use.
func carrier(result *render.Result, m marks) (*chart.Chart, error) {
	metadata := *result.Chart
	metadata.Dependencies = nil
	metadata.Annotations = with(metadata.Annotations, m.annotations())
	carrier := &chart.Chart{Metadata: &metadata}

	hooks, err := render.Manifest(result.Hooks)
	if err != nil {
		return nil, err
	}
	carry := func(name string, content []byte) {
		carrier.Files = append(carrier.Files, &chart.File{Name: "rendered/" + name, Data: content})
		carrier.Templates = append(carrier.Templates,
			&chart.File{Name: "templates/" + name, Data: fmt.Appendf(nil, `{{ .Files.Get "rendered/%s" }}`, name)})
	}
	if len(result.Hooks) > 0 {
		carry("hooks.yaml", hooks)
	}
	if result.Notes != "" {
		carry("NOTES.txt", []byte(result.Notes))
	}
	return carrier, nil
}

// finished is a post-renderer that hands Helm a manifest which is already rendered.
type finished []byte

func (f finished) Run(*bytes.Buffer) (*bytes.Buffer, error) { return bytes.NewBuffer(f), nil }
