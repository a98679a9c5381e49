package release

import (
	"slices"
	"strconv"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
)

// The annotations on a release's chart. The first four are Rancher Fleet's.
const (
	bundleIDAnnotation        = "fleet.cattle.io/bundle-id"
	agentNamespaceAnnotation  = "fleet.cattle.io/agent-namespace"
	serviceAccountAnnotation  = "fleet.cattle.io/service-account"
	keepResourcesAnnotation   = "fleet.cattle.io/keep-resources"
	bundleNamespaceAnnotation = "fleet.cattle.io/bundle-namespace"
	deleteNamespaceAnnotation = "fleet.cattle.io/delete-namespace"
	fingerprintAnnotation     = "fleet.cattle.io/fingerprint"
	setScopeAnnotation        = "fleet.cattle.io/set-scope"
)

// marks are what a revision records about its origin, and all that a removal needs to know.
type marks struct {
	owner           Owner
	agentNamespace  string
	serviceAccount  string
	keepResources   bool
	deleteNamespace bool
	fingerprint     string
	// setScope is empty, unless the release came with one from Rancher Fleet.
	setScope string
}

func marksOf(revision *helmrelease.Release) marks {
	if revision.Chart == nil || revision.Chart.Metadata == nil {
		return marks{}
	}
	annotations := revision.Chart.Metadata.Annotations
	return marks{
		owner:           Owner{Namespace: annotations[bundleNamespaceAnnotation], Name: annotations[bundleIDAnnotation]},
		agentNamespace:  annotations[agentNamespaceAnnotation],
		serviceAccount:  annotations[serviceAccountAnnotation],
		keepResources:   annotations[keepResourcesAnnotation] == "true",
		deleteNamespace: annotations[deleteNamespaceAnnotation] == "true",
		fingerprint:     annotations[fingerprintAnnotation],
		setScope:        annotations[setScopeAnnotation],
	}
}

func (m marks) annotations() map[string]string {
	return map[string]string{
		bundleNamespaceAnnotation: m.owner.Namespace,
		bundleIDAnnotation:        m.owner.Name,
		agentNamespaceAnnotation:  m.agentNamespace,
		serviceAccountAnnotation:  m.serviceAccount,
		keepResourcesAnnotation:   strconv.FormatBool(m.keepResources),
		deleteNamespaceAnnotation: strconv.FormatBool(m.deleteNamespace),
		fingerprintAnnotation:     m.fingerprint,
		setScopeAnnotation:        m.setScope,
	}
}

// history is the stored revisions of one release, oldest first.
type history []*helmrelease.Release

func (h history) last() *helmrelease.Release { return h[len(h)-1] }

// owner returns the Bundle that the last revision names, if the agent in that namespace made it.
func (h history) owner(agentNamespace string) (owner Owner, ours bool) {
	if len(h) == 0 {
		return Owner{}, false
	}
	m := marksOf(h.last())
	return m.owner, m.agentNamespace == agentNamespace && m.owner.Namespace != "" && m.owner.Name != ""
}

func succeeded(revision *helmrelease.Release) bool {
	return revision.Info.Status == helmrelease.StatusDeployed || revision.Info.Status == helmrelease.StatusSuperseded
}

// inEffect returns the revisions whose objects may be in the cluster: the last that succeeded, and all after it.
func (h history) inEffect() history {
	for i, revision := range slices.Backward(h) {
		if succeeded(revision) {
			return h[i:]
		}
	}
	return h
}

// replaced returns the revisions that were in effect before the last one, and so wrote what that has dropped.
func (h history) replaced() history { return h[:len(h)-1].inEffect() }

// unfinished tells whether a revision's action has not ended. Helm refuses to go on from there.
func unfinished(revision *helmrelease.Release) bool {
	status := revision.Info.Status
	return status.IsPending() || status == helmrelease.StatusUninstalling || status == helmrelease.StatusUnknown
}

// interrupted tells whether the last action was cut short.
func (h history) interrupted() bool {
	return len(h) > 0 && (unfinished(h.last()) || strings.HasPrefix(h.last().Info.Description, interruptedWhile))
}

// repeatedFailures returns the failed revisions that the last one tried again.
func (h history) repeatedFailures() history {
	if len(h) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h[:len(h)-1]), func(revision *helmrelease.Release) bool {
		return revision.Info.Status != helmrelease.StatusFailed || marksOf(revision) != marksOf(h.last())
	})
}

// excess returns the oldest revisions that make the history longer than limit. It never holds the last revision, or the
// last that succeeded, which between them name every object of the release.
func (h history) excess(limit int) history {
	if len(h) <= limit {
		return nil
	}
	running := h.inEffect()[0]
	spare := slices.DeleteFunc(slices.Clone(h[:len(h)-1]), func(revision *helmrelease.Release) bool {
		return revision == running && succeeded(revision)
	})
	return spare[:min(len(spare), len(h)-limit)]
}

type step string

const (
	keep    step = "keep"
	install step = "install"
	upgrade step = "upgrade"
)

// nextStep decides how a release comes to have the wanted marks. One that never succeeded is installed again, so that
// its install hooks run.
func (h history) nextStep(want marks) step {
	if !slices.ContainsFunc(h, succeeded) {
		return install
	}
	switch last := h.last(); {
	case last.Info.Status == helmrelease.StatusUninstalled || last.Info.Status == helmrelease.StatusUninstalling:
		return install
	case last.Info.Status == helmrelease.StatusDeployed && marksOf(last) == want:
		return keep
	}
	return upgrade
}
