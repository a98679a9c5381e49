package release

import (
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
)

func marked(fingerprint string) marks {
	return marks{owner: Owner{"team", "app"}, agentNamespace: "system", fingerprint: fingerprint}
}

// historyOf reads revisions written as STATUS:FINGERPRINT.
func historyOf(text string) history {
	var revisions history
	for i, word := range strings.Fields(text) {
		status, fingerprint, _ := strings.Cut(word, ":")
		revisions = append(revisions, &helmrelease.Release{
			Version: i + 1,
			Info:    &helmrelease.Info{Status: helmrelease.Status(status)},
			Chart:   &chart.Chart{Metadata: &chart.Metadata{Annotations: marked(fingerprint).annotations()}},
		})
	}
	return revisions
}

func numbers(revisions history) string {
	var text string
	for _, revision := range revisions {
		text += fmt.Sprint(revision.Version)
	}
	return text
}

func TestHistoryDecidesTheStepTowardsA(t *testing.T) {
	for _, test := range []struct {
		history            string
		step               step
		interrupted        bool
		inEffect, repeated string
	}{
		{"", install, false, "", ""},
		{"deployed:a", keep, false, "1", ""},
		{"superseded:a deployed:b", upgrade, false, "2", ""},
		{"deployed:a failed:b", upgrade, false, "12", ""},
		{"deployed:b failed:c failed:a failed:a", upgrade, false, "1234", "3"},
		{"failed:a failed:a", install, false, "12", "1"},
		{"pending-install:a", install, true, "1", ""},
		{"superseded:b pending-upgrade:a", upgrade, true, "12", ""},
		{"deployed:b failed:a pending-rollback:b", upgrade, true, "123", ""},
		{"superseded:b uninstalling:a", install, true, "12", ""},
		{"superseded:b uninstalled:a", install, false, "12", ""},
	} {
		h := historyOf(test.history)
		got := fmt.Sprintf("%s %t %q %q", h.nextStep(marked("a")), h.interrupted(), numbers(h.inEffect()), numbers(h.repeatedFailures()))
		if want := fmt.Sprintf("%s %t %q %q", test.step, test.interrupted, test.inEffect, test.repeated); got != want {
			t.Errorf("%q: got %s, want %s", test.history, got, want)
		}
	}
}

func TestOnlyOurAgentsReleasesAreOurs(t *testing.T) {
	if owner, ours := historyOf("deployed:a").owner("system"); !ours || owner != (Owner{"team", "app"}) {
		t.Errorf("got %v, %t", owner, ours)
	}
	if _, ours := historyOf("deployed:a").owner("another-agent"); ours {
		t.Error("another agent's release is ours")
	}
	ranchers := historyOf("deployed:a")
	delete(ranchers[0].Chart.Metadata.Annotations, bundleNamespaceAnnotation)
	if _, ours := ranchers.owner("system"); ours {
		t.Error("a release of Rancher Fleet is ours")
	}
}

func TestARevisionReplacesThoseInEffectBeforeIt(t *testing.T) {
	for statuses, want := range map[string]string{
		"deployed": "", "superseded superseded superseded deployed": "3", "superseded superseded failed deployed": "23", "failed deployed": "1",
	} {
		if got := numbers(historyOf(statuses).replaced()); got != want {
			t.Errorf("%s: the last replaces %q, want %q", statuses, got, want)
		}
	}
}

func TestTrimmingSparesTheRevisionsThatNameObjects(t *testing.T) {
	for _, c := range []struct {
		statuses string
		limit    int
		want     string
	}{
		{"superseded deployed", 2, ""},
		{"superseded superseded deployed", 2, "1"},
		{"superseded deployed failed", 2, "1"},
		{"deployed failed", 1, ""},
		{"deployed failed failed", 1, "2"},
		{"superseded failed failed", 2, "2"},
		{"failed", 1, ""},
		{"failed failed", 1, "1"},
	} {
		if got := numbers(historyOf(c.statuses).excess(c.limit)); got != c.want {
			t.Errorf("%s, with room for %d: trims %q, want %q", c.statuses, c.limit, got, c.want)
		}
	}
}
