package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/text"
)

// upgrader changes the image in the agent's own Deployment when the hub says so. Kubernetes does the rest: it keeps
// the old pod until the new one passes [Agent.ReadyCheck].
type upgrader struct {
	accepts     bool
	deployments dynamic.ResourceInterface
	pods        corev1client.PodInterface
	log         *slog.Logger
	last        rollout
}

// rollout is the state of the agent's Deployment.
type rollout struct {
	image, failure string
	finished       bool
}

func newUpgrader(a *Agent) *upgrader {
	return &upgrader{
		accepts: a.options.AcceptUpgrades && !a.options.Strict, pods: a.core.Pods(a.options.Namespace), log: a.options.Log,
		deployments: a.objects.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(a.options.Namespace),
	}
}

// follow upgrades to image, if there is one, and says in report how things stand.
func (u *upgrader) follow(ctx context.Context, image string, report *v1alpha1.AgentReport) {
	if !u.accepts {
		return
	}
	now, err := u.observe(ctx)
	switch {
	case apierrors.IsNotFound(err):
		now = rollout{finished: true}
	case err != nil:
		now = u.last
	case image != "" && now.image != "" && image != now.image:
		if err := u.setImage(ctx, image); err == nil {
			u.log.Info("upgrading, as the hub orders", "image", image)
			now = rollout{image: image}
		} else if ctx.Err() == nil {
			now.failure = fmt.Sprintf("its Deployment cannot be given the image %s: %v", image, err)
		}
	}
	u.last = now
	report.Image, report.Upgrading = text.Line(now.image, v1alpha1.MaxMessageLength), !now.finished
	report.UpgradeFailure = text.Line(now.failure, v1alpha1.MaxMessageLength/2)
}

func (u *upgrader) setImage(ctx context.Context, image string) error {
	quoted, err := json.Marshal(image)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%s}]}}}}`, v1alpha1.AgentName, quoted)
	_, err = u.deployments.Patch(ctx, v1alpha1.AgentName, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (u *upgrader) observe(ctx context.Context) (now rollout, err error) {
	object, err := u.deployments.Get(ctx, v1alpha1.AgentName, metav1.GetOptions{})
	if err != nil {
		return now, err
	}
	var d appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &d); err != nil {
		return now, err
	}
	for _, container := range d.Spec.Template.Spec.Containers {
		if container.Name == v1alpha1.AgentName {
			now.image = container.Image
		}
	}
	current, status := d.Status.ObservedGeneration >= d.Generation, d.Status
	now.finished = current && status.UpdatedReplicas == status.Replicas && status.AvailableReplicas > 0
	if current && !now.finished && slices.ContainsFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	}) {
		now.failure = fmt.Sprintf("the pod with the image %s %s", now.image, u.podTrouble(ctx, d.Spec.Selector))
	}
	return now, nil
}

// podTrouble words the cause so that it stays the same while Kubernetes backs off and tries again.
func (u *upgrader) podTrouble(ctx context.Context, selector *metav1.LabelSelector) string {
	if pods, err := u.pods.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)}); err == nil {
		for _, pod := range pods.Items {
			for _, container := range pod.Status.ContainerStatuses {
				switch waiting := container.State.Waiting; {
				case container.Ready:
				case waiting != nil && strings.Contains(waiting.Reason, "Image"):
					return "cannot pull it"
				case container.RestartCount > 0:
					return "keeps crashing; see the log of " + pod.Name
				}
			}
		}
	}
	return "does not become ready; see its events and its log"
}

// ReadyCheck returns the check behind the pod's readiness. An agent that leads is ready, hub or no hub. One that
// stands by must once have shown that it could take over, since its readiness is what ends the pod before it.
func (a *Agent) ReadyCheck(elected <-chan struct{}) func(*http.Request) error {
	var proven atomic.Bool
	return func(request *http.Request) error {
		select {
		case <-elected:
			return nil
		default:
		}
		if proven.Load() {
			return nil
		}
		err := hub.Probe(request.Context(), a.store())
		if err != nil {
			a.options.Log.Warn("not ready to take over from the running agent", "cause", err)
		}
		proven.Store(err == nil)
		return err
	}
}
