package incumbent

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

// DeploysAgent reports whether b is one by which Rancher Fleet upgrades its own agent.
func DeploysAgent(b *v1alpha1.Bundle) bool {
	_, source := b.Source()
	return source == "" && strings.HasPrefix(b.Name, v1alpha1.AgentName+"-") && b.Spec.Inline()
}

// Unmigrated returns why b must be neither packed nor deployed as Rancher Fleet stored it, or nil.
func Unmigrated(b *v1alpha1.Bundle) *v1alpha1.Problem {
	if DeploysAgent(b) {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonNotMigrated, Message: "a Bundle named fleet-agent-* holds Rancher Fleet's agent, and is never deployed; " +
			"fleet migrate deletes it at the end, and one of your own needs another name"}
	}
	return Incomplete(&b.Spec)
}

// Incomplete returns what of the spec's content Rancher Fleet keeps elsewhere, or nil.
func Incomplete(s *v1alpha1.BundleSpec) *v1alpha1.Problem {
	switch {
	case s.ContentsID != "":
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonNotMigrated, Message: "spec.contentsId names files in Rancher Fleet's OCI storage, which is not read; " +
			"let the Bundle's source build it again, or run fleet apply"}
	case s.ValuesHash != "":
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonNotMigrated, Message: "spec.valuesHash says that Rancher Fleet keeps the Helm values in a Secret; " +
			"let the Bundle's source build it again, or run fleet migrate"}
	}
	return nil
}

// Granted reports whether Rancher Fleet answered the registration. It then owns the roles of that agent.
func Granted(r *v1alpha1.ClusterRegistration) bool {
	return r.Status.Granted && !slices.Contains(r.Finalizers, v1alpha1.RegistrationFinalizer)
}
