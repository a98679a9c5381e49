package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/report/status"
)

type sourceRow struct {
	status.Source
	// Location is the repository, and Follows the branch, tag or range.
	Location string `json:"location,omitempty"`
	Follows  string `json:"follows,omitempty"`
	// Problems are why its Bundles may be older than what it holds.
	Problems []v1alpha1.Problem `json:"problems,omitempty"`
}

func sourceRows(hub *snapshot.Hub, sources []status.Source) []sourceRow {
	rows := make([]sourceRow, len(sources))
	for i, source := range sources {
		object := hub.Sources[snapshot.SourceKey{Kind: source.Kind, Key: source.Key()}]
		location, follows := origin(object)
		rows[i] = sourceRow{Source: source, Location: withoutCredentials(location), Follows: follows}
		if build := object.SharedStatus().Build; build != nil {
			rows[i].Problems = build.Errors
			if problem := cmp.Or(build.Rejected, build.FetchError); problem != nil {
				rows[i].Problems = slices.Concat([]v1alpha1.Problem{*problem}, build.Errors)
			}
		}
	}
	slices.SortFunc(rows, func(a, b sourceRow) int {
		return cmp.Or(compareHealth(a.Health, b.Health), cmp.Compare(a.Kind, b.Kind))
	})
	return rows
}

func origin(source v1alpha1.Source) (location, follows string) {
	switch source := source.(type) {
	case *v1alpha1.GitRepo:
		return source.Spec.Repo, cmp.Or(source.Spec.Revision, source.Spec.Branch)
	case *v1alpha1.OCIRepo:
		return source.Spec.Repo, cmp.Or(source.Spec.Digest, source.Spec.Semver, source.Spec.Tag)
	case *v1alpha1.HelmOp:
		if helm := source.Spec.Helm; helm != nil && helm.Repo != nil {
			return *helm.Repo, strings.TrimSpace(withoutCredentials(helm.Chart) + " " + helm.Version)
		} else if helm != nil {
			return helm.Chart, helm.Version
		}
	}
	return "", ""
}

// withoutCredentials cuts the user and the query from what may be no valid URL. A dashboard hangs on walls.
func withoutCredentials(location string) string {
	scheme, rest, found := strings.Cut(location, "://")
	if !found {
		scheme, rest = "", location
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	// With an @ in the query, what follows it is still part of the query.
	if query := strings.Index(location, "?"); query >= 0 && query < strings.LastIndex(location, "@") {
		rest = "..."
	}
	if found {
		return scheme + "://" + rest
	}
	return rest
}
