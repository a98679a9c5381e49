// Package install writes an agent into a cluster, given a kubeconfig. The objects are those of the fleet-agent chart.
package install

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	name        = v1alpha1.AgentName
	healthPort  = 8081
	metricsPort = 9090
	// installAnnotation on the pod differs with each installation, so that each restarts the agent.
	installAnnotation = "fleet.cattle.io/installation"
)

// Agent describes an agent to install.
type Agent struct {
	Namespace string
	Image     string `json:"-"`
	Hub       protocol.TokenValues
	ClientID  string
	// Random is the secret with which the hub expects it to register.
	Random   string
	Settings v1alpha1.AgentSettings
}

// Digest stands for all but the image.
func (a Agent) Digest() string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(a) // Every field can be encoded.
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// Objects returns the agent's objects in the order in which they are written. The namespace is not among them.
func (a Agent) Objects() []client.Object {
	objects := []client.Object{&corev1.ServiceAccount{ObjectMeta: a.meta(name)}, a.binding(), a.Bootstrap(), a.networkPolicy()}
	scheduling := a.scheduling()
	if wanted := scheduling.PriorityClass; wanted != nil {
		class := a.priorityClass()
		class.Value, class.PreemptionPolicy = wanted.Value, cmp.Or(wanted.PreemptionPolicy, new(corev1.PreemptLowerPriority))
		objects = append(objects, class)
	}
	if wanted := scheduling.PodDisruptionBudget; wanted != nil {
		objects = append(objects, &policyv1.PodDisruptionBudget{ObjectMeta: a.meta(name), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector(), MinAvailable: amount(wanted.MinAvailable), MaxUnavailable: amount(wanted.MaxUnavailable),
		}})
	}
	return append(objects, a.deployment())
}

func (a Agent) scheduling() v1alpha1.AgentScheduling {
	return *cmp.Or(a.Settings.AgentSchedulingCustomization, &v1alpha1.AgentScheduling{})
}

func amount(text string) *intstr.IntOrString {
	if text == "" {
		return nil
	}
	return new(intstr.Parse(text))
}

func (a Agent) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: name}
}

// clusterMeta names an object outside any namespace, where two agents must not meet.
func (a Agent) clusterMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name + "-" + a.Namespace}
}

// selector is Rancher Fleet's, since a Deployment's cannot change.
func selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func (a Agent) priorityClass() *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{ObjectMeta: a.clusterMeta()}
}

func (a Agent) binding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: a.clusterMeta(),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: name}},
	}
}

// networkPolicy allows all egress, so that the agent works in a namespace that denies by default.
func (a Agent) networkPolicy() *networkingv1.NetworkPolicy {
	var open []networkingv1.NetworkPolicyPort
	for _, port := range []int32{healthPort, metricsPort} {
		open = append(open, networkingv1.NetworkPolicyPort{Port: new(intstr.FromInt32(port)), Protocol: new(corev1.ProtocolTCP)})
	}
	return &networkingv1.NetworkPolicy{ObjectMeta: a.meta(name), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *selector(), PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{Ports: open}}, Egress: []networkingv1.NetworkPolicyEgressRule{{}},
	}}
}

// Bootstrap returns the Secret that tells the agent how to register.
func (a Agent) Bootstrap() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: a.meta(protocol.BootstrapSecret), Data: map[string][]byte{}}
	for key, value := range map[string]string{
		"apiServerURL": a.Hub.APIServerURL, "apiServerCA": a.Hub.APIServerCA, "token": a.Hub.Token, "tokenName": a.Hub.TokenName,
		"clusterNamespace": a.Hub.ClusterNamespace, "systemRegistrationNamespace": a.Hub.SystemRegistrationNamespace,
		"agentTLSMode": string(cmp.Or(a.Hub.AgentTLSMode, protocol.TLSSystemStore)), "clientID": a.ClientID, protocol.BootstrapRandomKey: a.Random,
	} {
		if value != "" {
			secret.Data[key] = []byte(value)
		}
	}
	return secret
}

func (a Agent) deployment() *appsv1.Deployment {
	pod := corev1.PodSpec{
		ServiceAccountName: name,
		Containers:         []corev1.Container{a.container()},
		Volumes:            []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		NodeSelector:     map[string]string{corev1.LabelOSStable: "linux"},
		Affinity:         a.Settings.AgentAffinity,
		ImagePullSecrets: a.Settings.AgentPullSecrets,
		Tolerations: slices.Concat([]corev1.Toleration{
			{Key: "node.cloudprovider.kubernetes.io/uninitialized", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			{Key: "cattle.io/os", Operator: corev1.TolerationOpEqual, Value: "linux", Effect: corev1.TaintEffectNoSchedule},
		}, a.Settings.AgentTolerations),
		HostNetwork: a.onHostNetwork(),
	}
	if a.scheduling().PriorityClass != nil {
		pod.PriorityClassName = a.priorityClass().Name
	}
	deployment := &appsv1.Deployment{ObjectMeta: a.meta(name), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)), Selector: selector(), MinReadySeconds: 15, ProgressDeadlineSeconds: new(int32(600)),
		Strategy: appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: amount("0"), MaxSurge: amount("1")},
		},
		Template: corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{
			Labels: selector().MatchLabels, Annotations: map[string]string{installAnnotation: a.Digest()},
		}},
	}}
	deployment.Labels = map[string]string{installedByLabel: installer}
	return deployment
}

func (a Agent) onHostNetwork() bool { return a.Settings.HostNetwork != nil && *a.Settings.HostNetwork }

func (a Agent) container() corev1.Container {
	container := corev1.Container{
		Name: name, Image: a.Image, Env: a.Settings.AgentEnvVars,
		Args: []string{"--namespace=" + a.Namespace, "--cache-dir=/tmp/artifacts", "--lock-default-account", "--accept-upgrades"},
		Resources: *cmp.Or(a.Settings.AgentResources, &corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
		}),
		VolumeMounts:             []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	// On the host's network, the new pod could not have the port while the old one runs.
	if !a.onHostNetwork() {
		container.Args = append(container.Args, fmt.Sprintf("--health-addr=:%d", healthPort))
		container.ReadinessProbe, container.LivenessProbe = probe("/readyz"), probe("/healthz")
	}
	return container
}

func probe(path string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(healthPort)}},
		TimeoutSeconds: 10, FailureThreshold: 6,
	}
}
