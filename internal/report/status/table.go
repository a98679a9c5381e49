package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/text"
)

// shortHash is how many digits of a commit or digest a table shows.
const shortHash = 12

// WriteText writes a table for each kind that the report has rows of.
func (r *Report) WriteText(w io.Writer) error {
	var tables []string
	add := func(header []string, rows [][]string) {
		if len(rows) > 0 {
			tables = append(tables, text.Table(append([][]string{header}, rows...)))
		}
	}
	header := func(kind string, own ...string) []string {
		return slices.Concat([]string{"NAMESPACE", kind, "READY", "STATE"}, own, []string{"MESSAGE"})
	}
	add(header("SOURCE", "KIND", "REVISION"), each(r.Sources, func(s Source) []string { return s.row(string(s.Kind), s.shortRevision()) }))
	add(header("BUNDLE", "DIGEST", "COMMIT"), each(r.Bundles, func(b Bundle) []string { return b.row(shortDigest(b.Artifact), short(b.Commit)) }))
	add(header("CLUSTER", "NODES", "AGENT", "KUBERNETES", "LABELS"), each(r.Clusters, func(c Cluster) []string {
		return c.row(fmt.Sprintf("%d/%d", c.ReadyNodes, c.Nodes), c.AgentVersion, c.KubernetesVersion, labels.Set(c.Labels).String())
	}))
	add([]string{"BUNDLE", "CLUSTER", "STATE", "REASON", "DIGEST", "MESSAGE"}, each(r.Deployments, func(d Deployment) []string {
		return []string{d.Bundle, d.Cluster, string(d.State), cmp.Or(string(d.Reason), "-"), cmp.Or(shortDigest(d.Artifact), "-"), d.Message}
	}))
	if len(tables) == 0 {
		tables = append(tables, "There is nothing to list.\n")
	}
	_, err := io.WriteString(w, strings.Join(tables, "\n"))
	return err
}

func (h Health) row(own ...string) []string {
	row := []string{h.Namespace, h.Name, fmt.Sprintf("%d/%d", h.Ready, h.Desired), h.State}
	for _, cell := range own {
		row = append(row, cmp.Or(cell, "-"))
	}
	return append(row, h.Message)
}

func (s Source) shortRevision() string {
	if s.Kind == v1alpha1.GitRepoKind {
		return short(s.Revision)
	}
	tag, digest, _ := strings.Cut(s.Revision, "sha256:")
	return tag + short(digest)
}

func shortDigest(artifact string) string {
	_, digest, _ := strings.Cut(artifact, "@sha256:")
	return short(digest)
}

func short(hash string) string { return hash[:min(len(hash), shortHash)] }
