package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Every time in a status is the object's creation, so that a status depends on nothing but its object.

func isBroken(container corev1.Container) bool {
	image, _, _ := strings.Cut(container.Image, "@")
	return strings.HasSuffix(image, ":broken")
}

func starts(pod *corev1.PodSpec) bool {
	return !slices.ContainsFunc(pod.InitContainers, isBroken) && !slices.ContainsFunc(pod.Containers, isBroken)
}

// available returns how many of the wanted pods come up.
func available(pod *corev1.PodSpec, wanted int32) int32 {
	if starts(pod) {
		return wanted
	}
	return 0
}

func runDeployment(d *appsv1.Deployment) {
	wanted := *d.Spec.Replicas
	up := available(&d.Spec.Template.Spec, wanted)
	conditions := []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
		{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
	}
	if up < wanted {
		conditions[0].Status, conditions[0].Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
		conditions[0].Message = "Deployment does not have minimum availability."
		conditions[1].Reason = "ReplicaSetUpdated"
	}
	for i := range conditions {
		conditions[i].LastUpdateTime, conditions[i].LastTransitionTime = d.CreationTimestamp, d.CreationTimestamp
	}
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: wanted, UpdatedReplicas: wanted,
		ReadyReplicas: up, AvailableReplicas: up, UnavailableReplicas: wanted - up, Conditions: conditions,
	}
}

func runStatefulSet(s *appsv1.StatefulSet) {
	wanted := *s.Spec.Replicas
	up, revision := available(&s.Spec.Template.Spec, wanted), fmt.Sprintf("%s-%d", s.Name, s.Generation)
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Replicas: wanted, CurrentReplicas: wanted, UpdatedReplicas: wanted,
		ReadyReplicas: up, AvailableReplicas: up, CurrentRevision: revision, UpdateRevision: revision,
	}
}

func runDaemonSet(d *appsv1.DaemonSet) {
	const nodes = 1
	up := available(&d.Spec.Template.Spec, nodes)
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: d.Generation, DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes,
		UpdatedNumberScheduled: nodes, NumberReady: up, NumberAvailable: up, NumberUnavailable: nodes - up,
	}
}

func runJob(j *batchv1.Job) {
	if *j.Spec.Suspend || j.Status.CompletionTime != nil {
		return
	}
	j.Status.StartTime = &j.CreationTimestamp
	if !starts(&j.Spec.Template.Spec) {
		j.Status.Active = 1
		return
	}
	j.Status.CompletionTime, j.Status.Succeeded = &j.CreationTimestamp, *cmp.Or(j.Spec.Completions, j.Spec.Parallelism)
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached,
			LastProbeTime: j.CreationTimestamp, LastTransitionTime: j.CreationTimestamp,
		})
	}
}

// runPod keeps a pod running if it would be restarted, and otherwise lets it succeed, as a hook's or a test's should.
func runPod(p *corev1.Pod) {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: p.CreationTimestamp}
	var state corev1.ContainerState
	switch {
	case p.Status.Phase == corev1.PodSucceeded:
		return
	case !starts(&p.Spec):
		p.Status.Phase, ready.Reason = corev1.PodPending, "ContainersNotReady"
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "an image is tagged broken"}
	case p.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		p.Status.Phase, ready.Status = corev1.PodRunning, corev1.ConditionTrue
		state.Running = &corev1.ContainerStateRunning{StartedAt: p.CreationTimestamp}
	default:
		p.Status.Phase, ready.Reason = corev1.PodSucceeded, "PodCompleted"
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	}
	p.Status.Conditions, p.Status.ContainerStatuses = []corev1.PodCondition{ready}, nil
	for _, container := range p.Spec.Containers {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: state.Running != nil,
		})
	}
}

func bindClaim(c *corev1.PersistentVolumeClaim) {
	c.Status.Phase, c.Status.AccessModes, c.Status.Capacity = corev1.ClaimBound, c.Spec.AccessModes, c.Spec.Resources.Requests
}

func provisionLoadBalancer(s *corev1.Service) {
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: s.Name + "." + s.Namespace + ".invalid"}}
	}
}
