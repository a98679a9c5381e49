package registration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/optimistic"
	"github.com/fleet/fleet/internal/text"
)

// tokenClusterProblem judges a Cluster whose agent someone else installs.
func (r *importReconciler) tokenClusterProblem(cluster *v1alpha1.Cluster) *v1alpha1.Problem {
	if cluster.Spec.KubeConfigSecret != "" {
		return nil
	}
	var set map[string]json.RawMessage
	if data, err := json.Marshal(cluster.Spec.AgentSettings); err == nil && json.Unmarshal(data, &set) == nil && len(set) > 0 {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonUnsupportedField, Message: fmt.Sprintf(
			"spec.%s can take effect only with spec.kubeConfigSecret; move the setting to the values of the fleet-agent chart",
			strings.Join(slices.Sorted(maps.Keys(set)), ", spec."))}
	}
	if cluster.Status.Agent.LastSeen == nil && cluster.Annotations[claimAnnotation] == "" {
		return r.options.urlProblem(r.options.APIServerURL)
	}
	return nil
}

func upgradeProblem(cluster *v1alpha1.Cluster) *v1alpha1.Problem {
	agent := cluster.Status.Agent
	if agent.UpgradeFailure == "" || agent.Offline {
		return nil
	}
	return &v1alpha1.Problem{Reason: v1alpha1.ReasonAgentUpgradeFailed, Message: "the old agent still runs, since " + agent.UpgradeFailure +
		"; correct that, the controller's --agent-image or the Cluster's spec.privateRepoURL"}
}

// setCondition writes the Imported condition. A Cluster that the hub installs nothing in has it only for a problem.
func (r *importReconciler) setCondition(ctx context.Context, cluster *v1alpha1.Cluster, problem *v1alpha1.Problem, imports bool) error {
	var wanted []v1alpha1.Condition
	switch {
	case problem != nil:
		wanted = append(wanted, conditions.New(v1alpha1.ConditionImported, false, problem.Reason, text.Line(problem.Message, v1alpha1.MaxMessageLength)))
	case imports:
		wanted = append(wanted, conditions.New(v1alpha1.ConditionImported, true, v1alpha1.ReasonImported, ""))
	}
	generation := cluster.Generation
	// Starting over after a conflict would repeat the attempt that is being reported.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		next := conditions.Replace(cluster.Status.Conditions, wanted, generation, time.Now())
		if conditions.Get(next, v1alpha1.ConditionImported) == conditions.Get(cluster.Status.Conditions, v1alpha1.ConditionImported) {
			return nil
		}
		patch := optimistic.MergeFrom(cluster.DeepCopy())
		others := slices.DeleteFunc(cluster.Status.Conditions, func(c v1alpha1.Condition) bool { return c.Type == v1alpha1.ConditionImported })
		cluster.Status.Conditions = slices.Concat(others, next)
		err := r.Status().Patch(ctx, cluster, patch)
		if apierrors.IsConflict(err) {
			key := client.ObjectKeyFromObject(cluster)
			*cluster = v1alpha1.Cluster{}
			return cmp.Or(r.live.Get(ctx, key, cluster), err)
		}
		return err
	})
}
