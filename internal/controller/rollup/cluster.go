package rollup

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/schedule"
	"github.com/fleet/fleet/internal/text"
)

// Cluster is what the controller knows about one Cluster.
type Cluster struct {
	Object *v1alpha1.Cluster
	// Namespace is its namespace on the hub, once that exists.
	Namespace string
	// Problem is why its records cannot be written.
	Problem  *v1alpha1.Problem
	Presence plan.Presence
	// LastBeat and Report are from the agent's Lease. Both are nil if there is none.
	LastBeat *metav1.Time
	Report   *v1alpha1.AgentReport
	Tally    Tally
	Gate     schedule.Gate
	// Strays are the bundles that have an entry but no Bundle.
	Strays []string

	gitRepos, helmOps struct{ desired, ready int }
}

// CountSource counts a source that has a bundle for the cluster.
func (c *Cluster) CountSource(kind v1alpha1.SourceKind, ready bool) {
	counts := &c.gitRepos
	switch kind {
	case v1alpha1.HelmOpKind:
		counts = &c.helmOps
	case v1alpha1.OCIRepoKind:
		return
	case v1alpha1.GitRepoKind:
	}
	if counts.desired++; ready {
		counts.ready++
	}
}

// Status returns the status that the Cluster should have. A heartbeat alone does not change it.
func (c *Cluster) Status(now time.Time) v1alpha1.ClusterStatus {
	old, summary := c.Object.Status, c.Tally.summary(ofCluster)
	agent := old.Agent
	agent.Offline = c.Presence == plan.Offline
	if c.Report != nil {
		agent.AgentReport = *c.Report
	}
	v := c.verdict(summary, agent.AgentReport)
	status := v1alpha1.ClusterStatus{
		ObservedGeneration:   c.Object.Generation,
		Conditions:           conditions.Replace(old.Conditions, v.conditions(), c.Object.Generation, now),
		Namespace:            c.Namespace,
		Summary:              summary,
		DesiredReadyGitRepos: c.gitRepos.desired,
		ReadyGitRepos:        c.gitRepos.ready,
		DesiredReadyHelmOps:  c.helmOps.desired,
		ReadyHelmOps:         c.helmOps.ready,
		ResourceCounts:       c.Tally.objects,
		Scheduled:            c.Gate.Scheduled,
		ActiveSchedule:       c.Gate.Scheduled && c.Gate.Reason == "",
		Agent:                agent,
		Display:              v1alpha1.ClusterDisplay{ReadyBundles: ratio(summary.Ready, summary.DesiredReady), State: v.state},
	}
	// Registration owns this condition.
	if imported := conditions.Get(old.Conditions, v1alpha1.ConditionImported); imported.Type != "" {
		status.Conditions = append(status.Conditions, imported)
	}
	if c.LastBeat != nil && (agent.LastSeen == nil || agent.Offline || !equality.Semantic.DeepEqual(old, status)) {
		status.Agent.LastSeen = c.LastBeat
	}
	return status
}

func (c *Cluster) verdict(summary v1alpha1.Summary, agent v1alpha1.AgentReport) *verdict {
	v := &verdict{}
	if c.Problem != nil {
		v.stall(*c.Problem)
	}
	if imported := conditions.Get(c.Object.Status.Conditions, v1alpha1.ConditionImported); imported.Status == metav1.ConditionFalse {
		v.stall(v1alpha1.Problem{Reason: imported.Reason, Message: imported.Message})
	}
	switch c.Presence {
	case plan.NeverSeen:
		message := plan.NeverSeenMessage
		if c.Object.Spec.KubeConfigSecret != "" {
			message = "no agent has registered for this cluster yet; once the hub has installed it, see the log of the Deployment fleet-agent there"
		}
		v.wait(v1alpha1.Problem{Reason: v1alpha1.ReasonWaitCheckIn, Message: message})
	case plan.Offline:
		v.wait(v1alpha1.Problem{Reason: v1alpha1.ReasonOffline, Message: plan.OfflineMessage})
	case plan.Online:
		v.addSummary(summary, "Bundle")
	}

	if agent.VerificationDisabled {
		v.warnings = append(v.warnings, v1alpha1.Problem{
			Reason:  v1alpha1.ReasonVerificationDisabled,
			Message: "the agent is set to install artifacts without checking their signatures; run it without --insecure-skip-verify",
		})
	}
	if agent.UpgradeFailure != "" {
		v.warnings = append(v.warnings, v1alpha1.Problem{
			Reason:  v1alpha1.ReasonAgentUpgradeFailed,
			Message: "the new agent does not start, so the old one goes on: " + agent.UpgradeFailure,
		})
	}
	if orphans := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Strays, agent.Orphans)))); len(orphans) > 0 {
		v.warnings = append(v.warnings, v1alpha1.Problem{
			Reason:  v1alpha1.ReasonOrphaned,
			Message: fmt.Sprintf("no Bundle asks for the release of %s, which keeps running; to uninstall it, run fleet prune", text.Some(orphans)),
		})
	}
	if summary.DesiredReady == 0 && v.ready() {
		v.warnings = append(v.warnings, v1alpha1.Problem{Reason: v1alpha1.ReasonNoTargets, Message: "no bundle targets this cluster"})
	}
	return v
}
