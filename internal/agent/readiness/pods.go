package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/internal/agent/informer"
)

// podTrouble is why a pod does not run. The cause is the same for every pod and cluster with that fault.
type podTrouble struct{ cause, detail string }

func troubleOfPod(object *unstructured.Unstructured) podTrouble {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil || pod.DeletionTimestamp != nil {
		return podTrouble{}
	}
	trouble := func(cause, detail string) podTrouble {
		return podTrouble{cause: cause, detail: fmt.Sprintf("Pod %s: %s", pod.Name, cmp.Or(detail, cause))}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return trouble("a pod is Unschedulable", condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause, detail := troubleOfContainer(container); cause != "" {
			return trouble("the container "+container.Name+" "+cause, detail)
		}
	}
	return podTrouble{}
}

// troubleOfContainer gives one cause for all the states that a failing container goes round in.
func troubleOfContainer(container corev1.ContainerStatus) (cause, detail string) {
	waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
	ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	switch {
	case container.Ready || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		return "", ""
	case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff":
		return "is in ImagePullBackOff for " + container.Image, waiting.Message
	case waiting.Reason != "" && (waiting.Reason != "CrashLoopBackOff" || ended == nil):
		return "is in " + waiting.Reason, waiting.Message
	case ended == nil || ended.ExitCode == 0 && waiting.Reason == "":
		return "", ""
	case container.RestartCount > 0 || waiting.Reason != "":
		return fmt.Sprintf("is in CrashLoopBackOff (%s, exit code %d)", ended.Reason, ended.ExitCode), ""
	}
	return fmt.Sprintf("has failed (%s, exit code %d)", ended.Reason, ended.ExitCode), ""
}

// podSelector returns the label selector of a workload's pods, and is empty for any other object.
func podSelector(object *unstructured.Unstructured) string {
	fields, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
	var selector metav1.LabelSelector
	if group := object.GroupVersionKind().Group; group != "apps" && group != "batch" ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
		return ""
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}

// podWatch follows the pods of one workload, for as long as that is not ready.
type podWatch struct {
	*informer.Informer
	stop   context.CancelFunc
	failed atomic.Bool
}

func (w *Watcher) watchPods(namespace, selector string, changed func()) *podWatch {
	pods := &podWatch{}
	pods.Informer = informer.New(w.client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace), informer.Options{
		Example: &unstructured.Unstructured{},
		Labels:  selector,
		Trim: func(item metav1.Object) {
			if pod, ok := item.(*unstructured.Unstructured); ok {
				delete(pod.Object, "spec")
			}
		},
		Failed:  func(error) { pods.failed.Store(true); changed() },
		Changed: func(informer.Event) { changed() },
	})
	ctx, stop := context.WithCancel(context.Background())
	pods.stop = stop
	w.running.Go(func() { pods.Run(ctx) })
	w.running.Go(func() {
		if pods.Wait(ctx) == nil {
			changed()
		}
	})
	return pods
}

// trouble returns the first of the pods' troubles in the order of their text, so that the choice is stable.
func (p *podWatch) trouble() (first podTrouble, known bool) {
	known = p.HasSynced() || p.failed.Load()
	for _, item := range p.List() {
		if pod, ok := item.(*unstructured.Unstructured); ok {
			if found := troubleOfPod(pod); found.cause != "" && (first.cause == "" || found.cause+found.detail < first.cause+first.detail) {
				first = found
			}
		}
	}
	return first, known
}
