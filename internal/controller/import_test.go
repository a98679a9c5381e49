package controller_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	agenthub "github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/registration/install"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// everySetting is in a Cluster's words, and everyValue is the same in the chart's.
const (
	everySetting = `
agentEnvVars: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
agentTolerations: [{key: edge, operator: Exists}]
agentAffinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}
agentResources: {limits: {memory: 1Gi}}
agentPullSecrets: [{name: pull}]
hostNetwork: true
agentSchedulingCustomization: {priorityClass: {value: 1000000, preemptionPolicy: Never}, podDisruptionBudget: {maxUnavailable: 50%}}`
	everyValue = `
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
fleetAgent: {tolerations: [{key: edge, operator: Exists}], hostNetwork: true}
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}
resources: {limits: {memory: 1Gi}}
imagePullSecrets: [{name: pull}]
priorityClass: {value: 1000000, preemptionPolicy: Never}
podDisruptionBudget: {maxUnavailable: 50%}`
	requiredValues = "apiServerURL: https://hub\napiServerCA: pem\ntoken: secret\ntokenName: join\nclusterNamespace: shop\nclientID: id\n"
)

func agentChart(t *testing.T, values string) (map[string]client.Object, error) {
	cmd := exec.CommandContext(t.Context(), tools.Path(t, "helm"), "template", "fleet-agent", "../../charts/fleet-agent", "-n", "agent", "-f", "-")
	cmd.Stdin = strings.NewReader(requiredValues + values)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, errors.New(string(out))
	}
	objects := map[string]client.Object{}
	decoder := serializer.NewCodecFactory(clientgoscheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		object, err := runtime.Decode(decoder, []byte(document))
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		objects[fmt.Sprintf("%T %s", object, object.(client.Object).GetName())] = object.(client.Object)
	}
	return objects, nil
}

func TestTheHubInstallsWhatTheChartDoes(t *testing.T) {
	t.Parallel()
	for settings, values := range map[string]string{"": "", everySetting: everyValue} {
		want, err := agentChart(t, values+"\nimage: {repository: quay.io/fleet/agent, tag: 2}\nglobal: {cattle: {systemDefaultRegistry: mirror:5000/}}")
		if err != nil {
			t.Fatal(err)
		}
		agent := install.Agent{Namespace: "agent", Image: "mirror:5000/fleet/agent:2", ClientID: "id"}
		agent.Hub.SystemRegistrationNamespace = v1alpha1.RegistrationNamespace
		if err := errors.Join(yaml.UnmarshalStrict([]byte(settings), &agent.Settings), yaml.Unmarshal([]byte(requiredValues), &agent.Hub)); err != nil {
			t.Fatal(err)
		}
		got := map[string]client.Object{}
		for _, object := range agent.Objects() {
			got[fmt.Sprintf("%T %s", object, object.GetName())] = object
		}
		// Each installer marks its work in its own way.
		for _, objects := range []map[string]client.Object{want, got} {
			deployment := objects["*v1.Deployment fleet-agent"].(*appsv1.Deployment)
			delete(deployment.Spec.Template.Annotations, "fleet.cattle.io/installation")
			deployment.Labels = nil
		}
		if diff := gocmp.Diff(want, got); diff != "" {
			t.Errorf("with the settings %q (-chart +hub):\n%s", settings, diff)
		}
	}
}

func TestTheAgentsChartKeepsKeysAndCredentialsInSecrets(t *testing.T) {
	t.Parallel()
	objects, err := agentChart(t, "sops: {keys: {fleet-default: AGE-KEY}}\nregistry: {config: {auths: {}}, ca: PEM}")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Secret:
			got = append(got, fmt.Sprintf("%s %s", object.Name, object.Data))
		case *appsv1.Deployment:
			got = append(got, object.Spec.Template.Spec.Containers[0].Args...)
		}
	}
	for _, want := range []string{
		"fleet-agent-sops map[fleet-default:AGE-KEY]", `fleet-agent-registry map[ca.crt:PEM config.json:{"auths":{}}]`,
		"--registry-config=/etc/fleet/registry/config.json", "--registry-ca-file=/etc/fleet/registry/ca.crt",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not among %q", want, got)
		}
	}
}

func TestTheAgentsChartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"agentTLSMode: lax": "use system-store or strict",
		"agentTLSMode: strict\ninsecureSkipTLSVerify: true": "accepts apiServerCA alone",
		"garbageCollectionInterval: 15m":                    "garbageCollectionInterval is not supported",
		"internal: {systemNamespace: other}":                "not the release's namespace",
		"strict: true":                                      "set trust",
	} {
		if _, err := agentChart(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", values, err, want)
		}
	}
}

func TestTheAgentsPodIsRestricted(t *testing.T) {
	w := newWorkspace(t, "restricted")
	must.OK(w, hub.Apply(t.Context(), "{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}"))
	admit := func(values string) error {
		objects, err := agentChart(t, values)
		must.OK(w, err)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "agent"}}
		pod.Spec = objects["*v1.Deployment fleet-agent"].(*appsv1.Deployment).Spec.Template.Spec
		return admin.Create(t.Context(), pod, client.DryRunAll)
	}
	wait.For(t, "the policy to count", func() error {
		if err := admit("fleetAgent: {hostNetwork: true}"); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
			return fmt.Errorf("the host's network gives %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
	must.OK(w, admit("proxy: http://proxy\nstrict: true\ntrust: {rules: []}\nmirrors: [{from: a, to: b}]\nimages: {registry: c, except: [d]}"))
}

func importState(c *v1alpha1.Cluster) string {
	imported := conditions.Get(c.Status.Conditions, v1alpha1.ConditionImported)
	return cmp.Or(string(imported.Reason), "none") + " " + imported.Message
}

// kubeconfig stores one that leads to the hub, which stands in for the cluster to import.
func (w workspace) kubeconfig(name, cluster, user string, extra ...string) {
	w.Helper()
	cluster = cmp.Or(cluster, "certificate-authority-data: "+base64.StdEncoding.EncodeToString(hub.CA))
	file := fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"+
		"clusters: [{name: c, cluster: {server: %q, %s}}]\nusers: [{name: u, user: {%s}}]\n", hub.URL, cluster, cmp.Or(user, "token: "+hub.Config().BearerToken))
	must.OK(w, hub.Apply(w.Context(), fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {value: %q, %s}}",
		w.namespace, name, "\ufeff"+strings.ReplaceAll(file, "\n", "\r\n"), strings.Join(extra, ", "))))
}

// installed returns an agent that has what the hub wrote into namespace.
func (w workspace) installed(namespace string) *site {
	w.Helper()
	store := agenthub.SecretStore{Client: corev1client.NewForConfigOrDie(hub.Config()), Namespace: namespace}
	bootstrap, _, err := store.Load(w.Context())
	must.OK(w, err)
	s := w.newSite(bootstrap.TokenValues, bootstrap.ClientID)
	s.bootstrap.ClientRandom, s.report.Namespace = bootstrap.ClientRandom, namespace
	store.Strict = true
	if _, _, err := store.Load(w.Context()); err == nil || !strings.Contains(err.Error(), "a strict agent refuses manager-initiated registration") {
		w.Errorf("a strict agent answers %v", err)
	}
	return s
}

func TestTheHubInstallsAnAgentAndAgainWhenAsked(t *testing.T) {
	w := newWorkspace(t, "import")
	downstream, err := client.New(hub.Config(), client.Options{})
	must.OK(w, err)
	deployment, key := &appsv1.Deployment{}, client.ObjectKey{Namespace: "import-agent", Name: v1alpha1.AgentName}
	edit := func(fields string, generation int64) corev1.PodSpec {
		t.Helper()
		spec, err := yaml.YAMLToJSON([]byte("kubeConfigSecret: edge\nagentNamespace: import-agent\n" + fields))
		must.OK(w, err)
		w.apply("Cluster", "edge", "spec: "+string(spec))
		await(w, w.key("edge"), func(c *v1alpha1.Cluster) string {
			return fmt.Sprint(conditions.Get(c.Status.Conditions, v1alpha1.ConditionImported).ObservedGeneration == c.Generation, " ", importState(c))
		}, "true Imported")
		deployment = &appsv1.Deployment{}
		if must.OK(w, downstream.Get(t.Context(), key, deployment)); deployment.Generation != generation {
			t.Fatalf("the Deployment has the generation %d, want %d", deployment.Generation, generation)
		}
		return deployment.Spec.Template.Spec
	}
	// The CA is not the server's, and client-go would refuse it beside the flag.
	other, _ := w.newAuthority()
	w.kubeconfig("edge", "insecure-skip-tls-verify: true, certificate-authority-data: "+base64.StdEncoding.EncodeToString([]byte(other)), "")
	if pod := edit("", 1); pod.Containers[0].Image != agentImage {
		t.Errorf("the image is %s", pod.Containers[0].Image)
	}
	s := w.installed(key.Namespace)
	stranger := w.newSite(s.bootstrap.TokenValues, s.bootstrap.ClientID)
	stranger.start().awaitLog("has an agent already")
	stranger.stop()
	s.start().awaitBeats()
	await(w, w.key("edge"), clusterState, "0/0 Ready")
	w.awaitGone(w.key("import-token-edge"), &v1alpha1.ClusterRegistrationToken{})
	edit("paused: true", 1)

	pod := edit("privateRepoURL: mirror:5000"+everySetting, 2)
	class, budget := &schedulingv1.PriorityClass{}, &policyv1.PodDisruptionBudget{}
	must.OK(w, errors.Join(downstream.Get(t.Context(), client.ObjectKey{Name: pod.PriorityClassName}, class), downstream.Get(t.Context(), key, budget)))
	if !pod.HostNetwork || pod.Containers[0].Image != "mirror:5000/fleet/fleet-agent:v2" || class.Value != 1000000 || budget.Spec.MaxUnavailable.String() != "50%" {
		t.Errorf("the pod is %+v, with %v and %v", pod, class, budget)
	}
	edit("agentSchedulingCustomization: {priorityClass: {value: 7}}", 3)
	if must.OK(w, downstream.Get(t.Context(), client.ObjectKeyFromObject(class), class)); class.Value != 7 || downstream.Get(t.Context(), key, budget) == nil {
		t.Errorf("the priority is %d, or the budget is still there", class.Value)
	}

	// The cluster is rebuilt, and has lost the agent's memory.
	s.stop()
	old := agent{w, w.bearer(s.state.Credential.Token), "edge", s.state.Credential.Namespace}
	must.OK(w, old.listRecords())
	must.OK(w, downstream.Delete(t.Context(), deployment))
	edit("redeployAgentGeneration: 1", 1)
	w.installed(key.Namespace).start().awaitBeats()
	w.awaitRevoked(old.listRecords)

	w.apply("Cluster", "edge", "spec: {kubeConfigSecret: edge, agentNamespace: elsewhere}")
	await(w, w.key("edge"), importState, "UnsupportedField spec.agentNamespace cannot change")
}

func TestWhatStopsAnImportIsNamedOnTheCluster(t *testing.T) {
	w := newWorkspace(t, "refusals")
	marker := t.TempDir() + "/ran"
	const wayOut = ", which the hub does not do for anyone; use the token of a service account"
	cases := map[string]struct{ cluster, user, extra, spec, want string }{
		"exec":     {user: "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: touch, args: [" + marker + "]}", want: "has exec, to run a program" + wayOut},
		"provider": {user: "auth-provider: {name: oidc}", want: "has auth-provider, to run a plugin" + wayOut},
		"token":    {user: "tokenFile: " + marker, want: "has tokenFile, to read a file" + wayOut},
		"cert":     {user: "client-certificate: " + marker, want: "has client-certificate, to read a file" + wayOut},
		"key":      {user: "client-key: " + marker, want: "has client-key, to read a file" + wayOut},
		"ca":       {cluster: "certificate-authority: " + marker, want: "has certificate-authority, to read a file" + wayOut},
		"garbled":  {user: "token: [hunter2", want: "KubeconfigInvalid the Secret refusals/garbled: its value is not a kubeconfig"},
		"denied":   {user: "token: hunter2", want: "give the kubeconfig a valid credential"},
		"unknown":  {cluster: "insecure-skip-tls-verify: false", want: "trusts its certificate"},
		"loopback": {extra: "apiServerURL: 'https://localhost:6443'", want: "HubURLLoopback the hub's URL https://localhost:6443 leads an agent to its own pod"},
		"foreign":  {spec: "kubeConfigSecretNamespace: import", want: "no Secret import/foreign is shared with the namespace refusals"},
		"invalid":  {spec: "agentNamespace: refusals-invalid, agentTolerations: [{operator: Equal}]", want: "correct the agent's settings"},
	}
	for name, c := range cases {
		w.kubeconfig(name, c.cluster, c.user, c.extra)
		w.apply("Cluster", name, fmt.Sprintf("spec: {kubeConfigSecret: %s, %s}", name, c.spec))
	}
	for name, c := range cases {
		cluster := await(w, w.key(name), func(cluster *v1alpha1.Cluster) string {
			if state := importState(cluster); !strings.Contains(state, c.want) {
				return state
			}
			return c.want
		}, c.want)
		if status, _ := json.Marshal(cluster.Status); strings.Contains(string(status), "hunter2") {
			t.Errorf("the status of %s holds the credential: %s", name, status)
		}
		must.OK(w, admin.Delete(t.Context(), cluster))
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the kubeconfig's program ran")
	}
	w.apply("Cluster", "settings", "spec: {hostNetwork: true}")
	await(w, w.key("settings"), importState, "UnsupportedField spec.hostNetwork can take effect only with spec.kubeConfigSecret")
}

func TestTheHubReplacesAnotherAgentOnlyWhenAllowedAndAStrictOneNever(t *testing.T) {
	w := newWorkspace(t, "occupied")
	install := func(arg string) {
		must.OK(w, hub.Apply(t.Context(), `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: occupied, name: fleet-agent}, spec: {
  selector: {matchLabels: {app: fleet-agent}},
  template: {metadata: {labels: {app: fleet-agent}}, spec: {containers: [{name: other, image: other, args: [`+arg+`]}]}}}}`))
	}
	const spec, allow = "spec: {kubeConfigSecret: edge, agentNamespace: occupied}", `annotations: {fleet.cattle.io/allow-registration: "true"}`
	install("--debug")
	w.apply("Cluster", "edge", spec)
	await(w, w.key("edge"), importState, "KubeconfigInvalid the Secret occupied/edge does not exist")
	w.kubeconfig("edge", "", "")
	await(w, w.key("edge"), importState, "AgentExists the cluster has an agent in occupied that this hub did not install")
	install("--strict")
	w.apply("Cluster", "edge", allow, spec)
	await(w, w.key("edge"), importState, "AgentExists the cluster's agent in occupied is strict")
	install("--debug")
	await(w, w.key("edge"), importState, "Imported")
	downstream, err := client.New(hub.Config(), client.Options{})
	must.OK(w, err)
	deployment := &appsv1.Deployment{}
	must.OK(w, downstream.Get(t.Context(), w.key(v1alpha1.AgentName), deployment))
	if containers := deployment.Spec.Template.Spec.Containers; len(containers) != 1 || containers[0].Image != agentImage {
		t.Errorf("the containers are %+v", containers)
	}
}
