package release

import (
	"fmt"
	"strings"
	"testing"

	helmrelease "helm.sh/helm/v3/pkg/release"
)

func TestTrimmingSparesTheRevisionsThatNameObjects(t *testing.T) {
	for _, c := range []struct {
		statuses string
		limit    int
		want     string
	}{
		{"superseded deployed", 2, "[]"},
		{"superseded superseded deployed", 2, "[1]"},
		{"superseded deployed failed", 2, "[1]"},
		{"deployed failed", 1, "[]"},
		{"deployed failed failed", 1, "[2]"},
		{"superseded failed failed", 2, "[2]"},
		{"failed", 1, "[]"},
		{"failed failed", 1, "[1]"},
	} {
		var revisions history
		for i, status := range strings.Fields(c.statuses) {
			revisions = append(revisions, &helmrelease.Release{Version: i + 1, Info: &helmrelease.Info{Status: helmrelease.Status(status)}})
		}
		var versions []int
		for _, revision := range revisions.excess(c.limit) {
			versions = append(versions, revision.Version)
		}
		if got := fmt.Sprint(versions); got != c.want {
			t.Errorf("%s, with room for %d: trims %s, want %s", c.statuses, c.limit, got, c.want)
		}
	}
}
