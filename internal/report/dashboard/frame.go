package dashboard

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/fleet/fleet/internal/report/progress"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/report/status"
)

// frame is the hub at one moment. It is not changed once it is made.
type frame struct {
	hub   *snapshot.Hub
	parts parts
}

// bundleRow is a row of the map.
type bundleRow struct {
	status.Bundle
	// Source is KIND/NAME.
	Source  string           `json:"source,omitempty"`
	Rollout *progress.Report `json:"rollout,omitempty"`
	// Staged is true if the rollout has partitions of its own.
	Staged bool `json:"staged,omitempty"`
	// Causes are those of the Bundle's status, which count even where the cells cannot be known.
	Causes []countedCause `json:"causes,omitempty"`
}

type countedCause struct {
	cause
	Count int `json:"count"`
	// Clusters are a few examples.
	Clusters []string `json:"clusters,omitempty"`
}

// clusterColumn is a column of the map. It holds no state, so that it is seldom sent again.
type clusterColumn struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
}

// newFrame takes over hub. A namespace narrows the frame, and partial says that the user could not read all.
func newFrame(hub *snapshot.Hub, namespace string, partial bool) (*frame, error) {
	if partial {
		hub.Deployments = fromStatuses(hub)
	}
	deployments := hub.Deployments
	outside := func(other string) bool { return namespace != "" && other != namespace }
	if namespace != "" {
		deployments = slices.DeleteFunc(slices.Clone(deployments), func(d snapshot.Deployment) bool { return outside(d.Bundle.Namespace) })
	}
	report := status.Of(hub)
	report.Sources = slices.DeleteFunc(report.Sources, func(s status.Source) bool { return outside(s.Namespace) })
	report.Bundles = slices.DeleteFunc(report.Bundles, func(b status.Bundle) bool { return outside(b.Namespace) })
	if namespace != "" {
		reached := map[snapshot.Key]bool{}
		for i := range deployments {
			reached[deployments[i].Cluster] = true
		}
		report.Clusters = slices.DeleteFunc(report.Clusters, func(c status.Cluster) bool { return outside(c.Namespace) && !reached[c.Key()] })
	}
	rows, columns := bundleRows(hub, report.Bundles, deployments), clusterColumns(report.Clusters)
	f := &frame{hub: hub, parts: parts{}}
	return f, errors.Join(
		put(f.parts, "sources", sourceRows(hub, report.Sources)),
		put(f.parts, "bundles", rows),
		put(f.parts, "clusters", columns),
		put(f.parts, "cells", encodeCells(deployments, rows, columns)),
		put(f.parts, "partial", partial),
	)
}

func put[T any](p parts, name string, value T) (err error) {
	p[name], err = json.Marshal(value)
	return err
}

func bundleRows(hub *snapshot.Hub, bundles []status.Bundle, deployments []snapshot.Deployment) []bundleRow {
	rows := make([]bundleRow, 0, len(bundles))
	for _, bundle := range bundles {
		object := hub.Bundles[bundle.Key()]
		row := bundleRow{Bundle: bundle, Rollout: new(progress.Of(object)), Staged: len(object.Status.Partitions) > 0}
		if kind, name := object.Source(); name != "" {
			row.Source = string(kind) + "/" + name
		}
		for _, group := range object.Status.Summary.NonReadyResources {
			row.Causes = append(row.Causes, countedCause{cause{group.State, group.Reason, group.Message}, group.Count, group.Clusters})
		}
		rows = append(rows, row)
	}
	// An entry outlives its Bundle until the agent has uninstalled it.
	for i := range deployments {
		if key := deployments[i].Bundle; (i == 0 || deployments[i-1].Bundle != key) && hub.Bundles[key] == nil {
			rows = append(rows, bundleRow{Bundle: status.Bundle{Health: status.Health{Namespace: key.Namespace, Name: key.Name, State: "Deleted"}}})
		}
	}
	slices.SortFunc(rows, func(a, b bundleRow) int { return compareHealth(a.Health, b.Health) })
	return rows
}

func clusterColumns(clusters []status.Cluster) []clusterColumn {
	slices.SortFunc(clusters, func(a, b status.Cluster) int { return compareHealth(a.Health, b.Health) })
	columns := make([]clusterColumn, len(clusters))
	for i, c := range clusters {
		columns[i] = clusterColumn{c.Namespace, c.Name, c.Labels}
	}
	return columns
}

func compareHealth(a, b status.Health) int { return snapshot.CompareKeys(a.Key(), b.Key()) }
