// Package notify tells people how their commit fares: by a commit status, a signed webhook or a Slack message.
package notify

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/text"
)

// Event is the state of a GitRepo. Its JSON form is the body of a webhook.
type Event struct {
	Namespace string               `json:"namespace"`
	Name      string               `json:"name"`
	Repo      string               `json:"repo"`
	Commit    string               `json:"commit,omitempty"`
	State     v1alpha1.DeployState `json:"state"`
	// Reason is set for a failure.
	Reason          v1alpha1.Reason `json:"reason,omitempty"`
	Message         string          `json:"message"`
	ReadyClusters   int             `json:"readyClusters"`
	DesiredClusters int             `json:"desiredClusters"`
}

// EventOf reads a GitRepo's status. It reports false while that is between states. Commit is empty for a failure that
// is no commit's, such as an unreachable server.
func EventOf(repo *v1alpha1.GitRepo) (Event, bool) {
	status, build := &repo.Status, repo.Status.Build
	if repo.DeletionTimestamp != nil || build == nil || build.ObservedGeneration != repo.Generation {
		return Event{}, false
	}
	event := Event{
		Namespace: repo.Namespace, Name: repo.Name, Repo: network.Display(repo.Spec.Repo), Commit: build.Revision,
		ReadyClusters: status.ReadyClusters, DesiredClusters: status.DesiredReadyClusters,
	}
	ready, stalled := conditions.Get(status.Conditions, v1alpha1.ConditionReady), conditions.Get(status.Conditions, v1alpha1.ConditionStalled)
	switch problem := cmp.Or(build.Rejected, build.FetchError, unbuilt(build)); {
	case problem != nil:
		event.Commit, event.State, event.Reason, event.Message = "", v1alpha1.DeployFailure, problem.Reason, problem.Message
	case status.Commit != build.Revision:
		event.State, event.Message, event.ReadyClusters = v1alpha1.DeployPending, "Deploying", 0
	case status.ObservedGeneration != repo.Generation || build.Revision == "" || ready.Reason == v1alpha1.ReasonBuilding ||
		conditions.Get(status.Conditions, v1alpha1.ConditionGitPolling).Status == metav1.ConditionFalse ||
		conditions.Get(status.Conditions, v1alpha1.ConditionAccepted).Status == metav1.ConditionFalse:
		// The conditions have yet to follow the report.
		return Event{}, false
	case ready.Status == metav1.ConditionTrue:
		event.State, event.Message = v1alpha1.DeploySuccess, fmt.Sprintf("Ready on %d of %s", event.ReadyClusters, text.Count(event.DesiredClusters, "cluster"))
	case stalled.Status == metav1.ConditionTrue:
		event.State, event.Reason, event.Message = v1alpha1.DeployFailure, cmp.Or(stalled.Reason, ready.Reason), cmp.Or(stalled.Message, ready.Message)
	default:
		event.State, event.Message = v1alpha1.DeployPending, "Deploying to "+text.Count(event.DesiredClusters, "cluster")
	}
	return event, true
}

// unbuilt returns the failure that stopped a whole build, whose report still names the commit before.
func unbuilt(build *v1alpha1.SourceBuild) *v1alpha1.Problem {
	if len(build.Errors) == 1 && build.Errors[0].Reason == v1alpha1.ReasonPublishFailed && build.Errors[0].Path == "" {
		return &build.Errors[0]
	}
	return nil
}

// NewTo reports whether a place should be told of the event. A commit is pending only once, so that a pod's restart
// tells nobody.
func (e Event) NewTo(last v1alpha1.NotificationStatus) bool {
	switch {
	case e.Commit == "" && isCommitStatus(last.Type):
		return false
	case e.Commit != last.Commit:
		return true
	}
	return e.State != v1alpha1.DeployPending && (e.State != last.State || e.Reason != last.Reason)
}

// isCommitStatus reports whether a type of notification goes to the git host.
func isCommitStatus(kind v1alpha1.NotificationType) bool {
	return kind != v1alpha1.NotifyWebhook && kind != v1alpha1.NotifySlack
}
