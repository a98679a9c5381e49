// Package audit lists what every cluster runs, and checks each artifact against its registry. It believes the hub
// about which digest is where, and nothing but signatures about what a digest is.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/text"
)

// Use is how a cluster stands to an artifact.
type Use string

// The uses.
const (
	// Running is an artifact that the agent reports it has installed.
	Running Use = "running"
	// Wanted is one that the cluster is told to run, and has not reported installed.
	Wanted Use = "wanted"
	// Previous is the last that was Ready, where the wanted one is not installed.
	Previous Use = "previous"
	// Removing is one that the cluster is told to uninstall, and has not reported gone.
	Removing Use = "removing"
	// Orphan is a release with no entry, whose digest the hub does not know.
	Orphan Use = "orphan"
)

// Row is one artifact on one cluster.
type Row struct {
	// Cluster and Bundle are NAMESPACE/NAME.
	Cluster string `json:"cluster"`
	Bundle  string `json:"bundle"`
	Use     Use    `json:"use"`
	// Offline is true if the cluster's last report may be out of date.
	Offline bool `json:"offline"`
	// Artifact is REPOSITORY@DIGEST.
	Artifact string `json:"artifact"`
	Finding
}

// Finding is what the registry shows about an artifact, for the Bundles of one namespace.
type Finding struct {
	Verified bool     `json:"verified"`
	Signers  []string `json:"signers"`
	// Source, Commit and Path come from provenance that a trusted signer attested. They are empty if there is none.
	Source string `json:"source"`
	Commit string `json:"commit"`
	Path   string `json:"path"`
	// Problem says why it is not verified.
	Problem string `json:"problem,omitempty"`
}

// Report is the result of an audit.
type Report struct {
	// Verified is true if every row is.
	Verified bool  `json:"verified"`
	Rows     []Row `json:"rows"`
}

// Err counts the rows that are not verified, and names the first.
func (r *Report) Err() error {
	failed := slices.DeleteFunc(slices.Clone(r.Rows), func(row Row) bool { return row.Verified })
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %s did not verify, such as %s on %s: %s",
		len(failed), text.Count(len(r.Rows), "row"), failed[0].Bundle, failed[0].Cluster, failed[0].Problem)
}

// Filter narrows an audit to the Clusters of one namespace, or of one name. Empty fields match all.
type Filter struct{ Namespace, Cluster string }

// Read returns the rows, sorted and not yet verified. A filter that matches no Cluster is an error, lest a misspelled
// name pass an audit.
func Read(ctx context.Context, hub client.Reader, filter Filter) ([]Row, error) {
	rows, homes, matched := []Row{}, map[string]Row{}, 0
	err := listing.Each(ctx, hub, &v1alpha1.ClusterList{}, func(cluster *v1alpha1.Cluster) {
		if filter.Cluster != "" && filter.Cluster != cluster.Name {
			return
		}
		row := Row{Cluster: client.ObjectKeyFromObject(cluster).String(), Offline: cluster.Status.Agent.Offline}
		homes[cluster.Status.Namespace], matched = row, matched+1
		for _, bundle := range cluster.Status.Agent.Orphans {
			row.Bundle, row.Use = bundle, Orphan
			rows = append(rows, row)
		}
	}, client.InNamespace(filter.Namespace))
	if err != nil {
		return nil, fmt.Errorf("list the hub's Clusters: %w", err)
	}
	if matched == 0 {
		return nil, fmt.Errorf("the hub has no Cluster to audit%s", filter.hint())
	}
	var only []client.ListOption
	for home := range homes {
		if matched == 1 {
			only = append(only, client.InNamespace(home))
		}
	}
	err = listing.Each(ctx, hub, &v1alpha1.ClusterRecordList{}, func(record *v1alpha1.ClusterRecord) {
		if cluster, audited := homes[record.Namespace]; audited {
			for _, entry := range record.Spec.Entries {
				rows = append(rows, rowsOf(cluster, entry, record.Status.Entries)...)
			}
		}
	}, only...)
	if err != nil {
		return nil, fmt.Errorf("list the hub's ClusterRecords: %w", err)
	}
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Bundle, b.Bundle))
	})
	return rows, nil
}

func (f Filter) hint() string {
	if f == (Filter{}) {
		return "; check that the kubeconfig is the hub's"
	}
	return "; check --namespace and --cluster"
}

func rowsOf(row Row, entry v1alpha1.Entry, lines []v1alpha1.EntryStatus) []Row {
	var state v1alpha1.State
	for _, line := range lines {
		if line.Bundle == entry.Bundle && line.Stamp == entry.Stamp {
			state = line.State
		}
	}
	row.Bundle, row.Artifact, row.Use = entry.Bundle, entry.Artifact, Wanted
	switch {
	case entry.Remove && state == v1alpha1.StateRemoved:
		return nil
	case entry.Remove:
		row.Use = Removing
	case state == v1alpha1.StateReady || state == v1alpha1.StateNotReady || state == v1alpha1.StateModified:
		row.Use = Running
		return []Row{row}
	}
	repository, wanted, _ := strings.Cut(entry.Artifact, "@")
	if entry.LastGood == "" || entry.LastGood == wanted || repository == "" {
		return []Row{row}
	}
	previous := row
	previous.Use, previous.Artifact = Previous, repository+"@"+entry.LastGood
	return []Row{previous, row}
}
