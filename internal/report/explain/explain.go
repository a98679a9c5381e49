// Package explain says why one cluster does or does not run one bundle.
package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/report/status"
)

// Explanation is how one bundle stands on one cluster.
type Explanation struct {
	// Deployment has no state if the cluster has nothing to do with the bundle. Its message says what to do.
	status.Deployment
	// Stage is where the bundle waits, and Since is when that began, if the hub knows.
	Stage Stage     `json:"stage"`
	Since time.Time `json:"since,omitzero"`
	// Source is nil for a Bundle that has none.
	Source *Source `json:"source,omitempty"`
	// Targeted is true if the Bundle's targets choose the cluster.
	Targeted bool `json:"targeted"`
	// Checks are the targets and customizations, each tried on the cluster, and Chosen names the customizations that apply.
	Checks []match.Check `json:"checks"`
	Chosen []string      `json:"chosen,omitempty"`
	// Latest is the Bundle's version, and Sent the cluster's if that is another. Either may be nil.
	Latest *Version `json:"latest,omitempty"`
	Sent   *Version `json:"sent,omitempty"`

	// scope is the Bundle's namespace, for which signatures must count.
	scope string
}

// Source is where a bundle comes from.
type Source struct {
	Kind     v1alpha1.SourceKind `json:"kind"`
	Name     string              `json:"name"`
	Path     string              `json:"path,omitempty"`
	Revision string              `json:"revision,omitempty"`
	// Problem is why the Bundle may be older than what the source holds.
	Problem *v1alpha1.Problem `json:"problem,omitempty"`
}

// Version is one artifact of a bundle.
type Version struct {
	// Artifact is REPOSITORY@DIGEST, and Commit is the commit that introduced it.
	Artifact string `json:"artifact"`
	Commit   string `json:"commit,omitempty"`
	// Signers, or why they are not known, are set by [SignerLookup.AddSigners].
	Signers     []string `json:"signers,omitempty"`
	SignerError string   `json:"signerError,omitempty"`
}

// Explain does no I/O. A key's namespace may be empty if only one object has the name.
func Explain(hub *snapshot.Hub, bundleKey, clusterKey snapshot.Key) (*Explanation, error) {
	bundleKey, err := snapshot.Find("bundle", bundleKey, maps.Keys(hub.Bundles))
	if err != nil {
		return nil, err
	}
	if beside := (snapshot.Key{Namespace: bundleKey.Namespace, Name: clusterKey.Name}); clusterKey.Namespace == "" && hub.Clusters[beside] != nil {
		clusterKey = beside
	}
	if clusterKey, err = snapshot.Find("cluster", clusterKey, maps.Keys(hub.Clusters)); err != nil {
		return nil, err
	}
	b, c := hub.Bundles[bundleKey], hub.Clusters[clusterKey]
	e := &Explanation{Source: sourceOf(hub, b), Checks: []match.Check{}, scope: b.Namespace}
	if b.Spec.Artifact != nil {
		e.Latest = &Version{Artifact: b.Spec.Artifact.Reference(), Commit: b.Labels[v1alpha1.CommitLabel]}
	}
	untargeted := e.tryTargets(hub, b, c)
	ready := conditions.Get(b.Status.Conditions, v1alpha1.ConditionReady)
	switch d := hub.Deployment(bundleKey, clusterKey); {
	case d != nil:
		e.follow(d, b, c)
	case !e.Targeted:
		e.Stage, e.Reason, e.Message = StageTargeting, untargeted.Reason, untargeted.Message
	default: // The Bundle cannot be planned, and says why.
		e.Stage, e.Reason, e.Message, e.Since = StageBuild, ready.Reason, ready.Message, timeOf(ready)
	}
	e.Bundle, e.Cluster = bundleKey.String(), clusterKey.String()
	return e, nil
}

func sourceOf(hub *snapshot.Hub, b *v1alpha1.Bundle) *Source {
	object := hub.SourceOf(b)
	if object == nil {
		return nil
	}
	source := &Source{Kind: object.SourceKind(), Name: object.GetName(), Path: b.Annotations[v1alpha1.PathAnnotation], Revision: snapshot.Revision(object)}
	if build := object.SharedStatus().Build; build != nil {
		source.Problem = cmp.Or(build.Rejected, build.FetchError)
		if i := slices.IndexFunc(build.Errors, func(p v1alpha1.Problem) bool { return p.Path == "" || p.Path == source.Path }); i >= 0 {
			source.Problem = cmp.Or(source.Problem, &build.Errors[i])
		}
	}
	return source
}

// tryTargets fills in the checks. If the cluster is not targeted, it returns why.
func (e *Explanation) tryTargets(hub *snapshot.Hub, b *v1alpha1.Bundle, c *v1alpha1.Cluster) v1alpha1.Problem {
	problem := func(reason v1alpha1.Reason, format string, args ...any) v1alpha1.Problem {
		return v1alpha1.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	matcher, err := match.Compile(&b.Spec)
	if err != nil {
		return problem(v1alpha1.ReasonInvalidTarget, "%v; correct it", err)
	}
	view := match.Cluster{Name: c.Name, Labels: c.Labels, Groups: match.GroupsOf(c, hub.Groups)}
	e.Checks = append(e.Checks, matcher.Explain(view)...)
	for i, check := range e.Checks {
		e.Checks[i].Misses = slices.Concat(check.Misses, whyNotInGroup(hub, c, check.Group))
	}
	mappings := slices.DeleteFunc(slices.Clone(hub.Mappings), func(m v1alpha1.BundleNamespaceMapping) bool { return m.Namespace != b.Namespace })
	switch decision := matcher.Match(view); {
	case b.Namespace != c.Namespace && !match.MappedNamespaces(mappings, b.Labels).Include(hub.NamespaceLabels[c.Namespace]):
		return problem(v1alpha1.ReasonNoTargets, "the cluster is in the namespace %s, which no BundleNamespaceMapping in %s opens to the bundle; add one, or move the source", c.Namespace, b.Namespace)
	case b.Spec.Withdrawn || b.DeletionTimestamp != nil:
		return problem(v1alpha1.ReasonRemoving, "the bundle has left its source, or is being deleted; put it back to deploy it")
	case decision.Outside:
		return problem(v1alpha1.ReasonOutsideSourceTargets, "overrideTargets matches the cluster, but the source does not target it; add it to the source's spec.targets, or set its spec.allowTargetOverride")
	case decision.ExcludedBy != "":
		return problem(v1alpha1.ReasonNoTargets, "the customization %q matches the cluster and sets doNotDeploy; change it to deploy there", decision.ExcludedBy)
	case !decision.Deploy:
		return problem(v1alpha1.ReasonNoTargets, "no target matches the cluster; change the targets, or the cluster's labels")
	default:
		e.Targeted, e.Chosen = true, decision.Customizations
		return v1alpha1.Problem{}
	}
}

// whyNotInGroup is empty if name is, or if the cluster is in that group.
func whyNotInGroup(hub *snapshot.Hub, c *v1alpha1.Cluster, name string) []string {
	if name == "" {
		return nil
	}
	i := slices.IndexFunc(hub.Groups, func(g v1alpha1.ClusterGroup) bool { return g.Namespace == c.Namespace && g.Name == name })
	if i < 0 {
		return []string{"that group does not exist in " + c.Namespace}
	}
	group, err := match.NewGroupSelector(&hub.Groups[i])
	if err != nil {
		return []string{err.Error()}
	}
	return group.Misses(c.Labels)
}

// follow fills in how far a deployment has come.
func (e *Explanation) follow(d *snapshot.Deployment, b *v1alpha1.Bundle, c *v1alpha1.Cluster) {
	e.Deployment, e.Stage = status.DeploymentOf(*d), stageOf(d)
	if e.Artifact != "" && (e.Latest == nil || e.Artifact != e.Latest.Artifact) {
		e.Sent = &Version{Artifact: e.Artifact}
	}
	ready := conditions.Get(b.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case d.State == v1alpha1.StateOffline && c.Status.Agent.LastSeen != nil:
		e.Since = c.Status.Agent.LastSeen.UTC()
	case d.Reason == v1alpha1.ReasonWaitCheckIn:
		e.Since = c.CreationTimestamp.UTC()
	case e.Targeted && !d.Targeted && d.State == v1alpha1.StateReady:
		e.Stage, e.Since, e.Reason, e.Message = StageBuild, timeOf(ready), ready.Reason, "the cluster keeps its version: "+ready.Message
	case d.Entry != nil && (d.Current || d.Entry.Remove):
		e.Since = time.UnixMicro(d.Entry.Stamp).UTC().Truncate(time.Second)
	default:
		e.Since = timeOf(ready)
	}
}

func timeOf(condition v1alpha1.Condition) time.Time {
	at, _ := time.Parse(time.RFC3339, condition.LastTransitionTime) // With no time, none is shown.
	return at
}
