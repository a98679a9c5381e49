package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const tokenValues = "apiServerURL: https://hub\napiServerCA: pem\ntoken: secret\nclusterNamespace: shop\n"

// Between them, the sets of values render every object and pass every flag.
func TestEveryPodIsAdmittedAsRestrictedAndItsFlagsAreKnown(t *testing.T) {
	t.Parallel()
	box := useSandbox(t)
	const namespace = "restricted-charts"
	cluster := box.Downstream[0]
	must.OK(t, cluster.Apply(t.Context(), "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}}"))
	admit := func(spec corev1.PodSpec) error {
		spec.ServiceAccountName = "default" // The chart's own are not stored.
		return cluster.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pod"}, Spec: spec}, client.DryRunAll)
	}
	wait.For(t, "the policy to count", func() error {
		return containsAll(fmt.Sprint(admit(corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}})), "violates PodSecurity")
	})
	for _, test := range []struct {
		chart, values string
		pods          int
	}{
		{"fleet", "", 4},
		{"fleet", `
apiServerURL: https://hub
apiServerCA: pem
agentTLSMode: strict
ignoreClusterRegistrationLabels: true
bootstrap: {repo: "https://git/a", branch: main, paths: "a, b", secret: git, clusterLabels: {a: 1, b: true}}
registry: {builtIn: {address: "hub:443", tlsSecretName: tls, service: {type: LoadBalancer, annotations: {a: 1}}, persistence: {enabled: true}}}
gitops: {enabled: false}
helmops: {enabled: false}
imagescan: {enabled: true}
shards: [{id: 1}, {id: dmz, nodeSelector: {zone: dmz}}]
controller: {replicas: 2, maxViews: 1000000, registrationTokenTTL: {required: true}}
leaderElection: {leaseDuration: 30s, renewDeadline: 25s, retryPeriod: 10s}
proxy: http://proxy:3128
extraEnv: [{name: A, value: b}]
hostAliases: [{ip: 192.0.2.1, hostnames: [git]}]
tolerations: [{operator: Exists}]
resources: {limits: {memory: 1Gi}}
priorityClassName: system-cluster-critical
imagePullSecrets: [{name: pull}]
image: {imagePullPolicy: Always}
debug: true
logFormat: json`, 6},
		{"fleet", "registry: {url: r.test/fleet, secretName: push, ca: pem}\nbootstrap: {enabled: false}\nrunAsUser: 0\nnetworkPolicy: {egress: []}", 2},
		{"fleet", "registry: {url: r.test, plainHTTP: true}\nmetrics: {enabled: false}", 3},
		{"fleet-agent", tokenValues, 1},
		{"fleet-agent", tokenValues + `
strict: true
trust: {rules: []}
mirrors: [{from: a, to: b}]
mirrorsOnly: true
registry: {config: {auths: {}}, ca: pem}
images: {registry: site.test, except: [quay.io/a]}
leaderElection: {leaseDuration: 30s, renewDeadline: 25s, retryPeriod: 10s}
podDisruptionBudget: {minAvailable: 1}
debugLevel: 1`, 1},
	} {
		chart, err := filepath.Abs(filepath.Join("..", "charts", test.chart))
		must.OK(t, err)
		values := filepath.Join(writeFiles(t, gitserver.Files{"values": test.values}), "values")
		manifests := tool(t, "helm", "template", test.chart, chart, "-n", namespace, "-f", values)
		pods := 0
		for document := range strings.SplitSeq(manifests, "\n---\n") {
			object := &unstructured.Unstructured{}
			if must.OK(t, yaml.Unmarshal([]byte(document), &object.Object)); len(object.Object) == 0 {
				continue
			}
			if object.GetNamespace() != "" {
				object.SetNamespace(namespace)
			}
			if err := cluster.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
				t.Errorf("%v in:\n%s", err, document)
			}
			if object.GetKind() != "Deployment" {
				continue
			}
			var deployment appsv1.Deployment
			must.OK(t, yaml.Unmarshal([]byte(document), &deployment))
			spec := deployment.Spec.Template.Spec
			container := spec.Containers[0]
			if err := admit(spec); err != nil || !*container.SecurityContext.ReadOnlyRootFilesystem || spec.NodeSelector[corev1.LabelOSStable] != "linux" ||
				container.ReadinessProbe == nil || container.LivenessProbe == nil || len(container.Resources.Requests)+len(container.Resources.Limits) == 0 {
				t.Errorf("the pod is not admitted (%v), or lacks a read-only root, a Linux node, a probe or resources:\n%s", err, document)
			}
			// Help is given only once all flags have been parsed.
			run(t, workDir, box.Program(programOf(container)), append(container.Args, "--help")...)
			pods++
		}
		if pods != test.pods {
			t.Errorf("%s has %d pods, not %d, with:\n%s", test.chart, pods, test.pods, test.values)
		}
	}
}

func TestHubProgramsHaveOnlyTheirOwnPermissions(t *testing.T) {
	t.Parallel()
	box := useSandbox(t)
	const fleet, rbac = "fleet.cattle.io", "rbac.authorization.k8s.io"
	for _, test := range []struct {
		program, verb, group, resource, name string
		allowed                              bool
	}{
		{"fleet-controller", "bind", rbac, "clusterroles", "fleet-cluster-agent", true},
		{"fleet-controller", "bind", rbac, "clusterroles", "cluster-admin", false},
		{"fleet-controller", "create", rbac, "clusterrolebindings", "", false},
		{"fleet-controller", "update", fleet, "clusterrecords/status", "", false},
		{"fleet-controller", "update", "", "configmaps", protocol.SigningKeysConfigMap, false},
		{"fleet-builder", "update", "", "configmaps", protocol.SigningKeysConfigMap, true},
		{"fleet-builder", "list", "", "secrets", "", false},
		{"fleet-builder", "update", "", "secrets", "", false},
		{"fleet-builder", "update", fleet, "clusterrecords", "", false},
		{"fleet-builder", "create", "", "serviceaccounts/token", "", false},
		{"fleet-controller", "create", fleet, "gitrepos", "", false},
		{"fleet-controller", "patch", "", "serviceaccounts", "fleet-builder", false},
	} {
		resource, subresource, _ := strings.Cut(test.resource, "/")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   "system:serviceaccount:" + v1alpha1.SystemNamespace + ":" + test.program,
			Groups: []string{"system:serviceaccounts", "system:authenticated"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: v1alpha1.RegistrationNamespace, Verb: test.verb, Group: test.group,
				Resource: resource, Subresource: subresource, Name: test.name,
			},
		}}
		must.OK(t, box.Hub.Client.Create(t.Context(), review))
		if review.Status.Allowed != test.allowed {
			t.Errorf("%s may %s %s %s: got %t, want %t", test.program, test.verb, test.resource, test.name, review.Status.Allowed, test.allowed)
		}
	}
}
