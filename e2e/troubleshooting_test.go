package e2e_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestTroubleshootingListsEveryReason(t *testing.T) {
	page, err := os.ReadFile("../docs/troubleshooting.md")
	must.OK(t, err)
	listed := map[string]bool{}
	for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]+\\|").FindAll(page, -1) {
		for _, reason := range regexp.MustCompile(`\w+`).FindAll(cell, -1) {
			listed[string(reason)] = false
		}
	}
	constant := regexp.MustCompile(`(?m)^(?:const|\t)\s*\w+\s+(?:v1alpha1\.)?Reason\s*= "(\w+)"`)
	must.OK(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := os.ReadFile(path)
		for _, found := range constant.FindAllSubmatch(code, -1) {
			if _, ok := listed[string(found[1])]; !ok {
				t.Errorf("docs/troubleshooting.md needs a row for the reason %s of %s", found[1], path)
			}
			listed[string(found[1])] = true
		}
		return err
	}))
	for reason, declared := range listed {
		if !declared {
			t.Errorf("docs/troubleshooting.md lists %s, which is no reason", reason)
		}
	}
}

// trouble is one way to be not Ready. In its texts, $NAME is the name of its object and of the namespace that it
// deploys to.
type trouble struct {
	reason v1alpha1.Reason
	// spec holds fields of a GitRepo, or with cluster set, of a Cluster.
	spec    string
	cluster bool
	// options go into web/fleet.yaml, and files are beside or in place of it and a ConfigMap.
	options string
	files   gitserver.Files
	// existing is applied to the hub first.
	existing string
	// says holds words that name the object, the cause and the next step.
	says [3]string
}

const chartYAML = "apiVersion: v2\nname: web\nversion: 1.0.0\n"

// sourceTroubles are those that the builder finds. $CLOSED is an address that nothing listens on, $UNTRUSTED a server
// with its own CA, and $ANSWER/NNN answers with that status.
func sourceTroubles() []trouble {
	return []trouble{
		{reason: "InvalidURL", spec: "repo: /srv/shop", says: [3]string{"spec.repo", "not a network URL", "https://"}},
		{reason: "InvalidSpec", spec: "helmRepoURLRegex: '('", says: [3]string{"spec.helmRepoURLRegex", "missing closing )", "correct it"}},
		{reason: "InvalidSecret", spec: "clientSecretName: lost", says: [3]string{"Secret lost", "does not exist", "create it"}},
		{reason: "ConnectionFailed", spec: "repo: 'http://$CLOSED/shop'", says: [3]string{"$CLOSED", "refused", "check"}},
		{reason: "TLSFailed", spec: "repo: '$UNTRUSTED/shop'", says: [3]string{"$UNTRUSTED", "certificate", "caBundle"}},
		{reason: "AuthenticationFailed", spec: "repo: '$ANSWER/401'", says: [3]string{"$ANSWER/401", "wants a credential", "give"}},
		{reason: "RepositoryNotFound", spec: "repo: '$ANSWER/404'", says: [3]string{"$ANSWER/404", "repository", "check the URL"}},
		{reason: "FetchFailed", spec: "repo: '$ANSWER/503'", says: [3]string{"$ANSWER/503", "503 ", "check"}},
		{reason: "RefNotFound", spec: "branch: mian", says: [3]string{"$NAME.git", "mian", "correct the branch"}},
		{reason: "PathNotFound", spec: "paths: [wbe]", says: [3]string{"wbe", "matches nothing", `did you mean "web"`}},
		{reason: "NoResources", spec: "paths: [docs]", files: gitserver.Files{"docs/README.md": "Words.\n"}, says: [3]string{`"docs"`, "holds no resources", "add manifests"}},
		{reason: "RemoteNotFound", options: "helm: {chart: '$ANSWER/404/web.tgz'}", says: [3]string{"web/fleet.yaml", "404/web.tgz", "check"}},
		{reason: "InvalidYAML", files: gitserver.Files{"web/config.yaml": "a: b\nc: d: e\n"}, says: [3]string{"web/config.yaml:2", "invalid YAML", "indentation"}},
		{reason: "InvalidField", options: "keepResources: [a]", says: [3]string{"web/fleet.yaml:2", "keepResources", "true or false"}},
		{
			reason: "DuplicateName", options: "name: twin", says: [3]string{"api and web", `same bundle name "twin"`, "set name"},
			files: gitserver.Files{"api/fleet.yaml": "name: twin", "api/config.yaml": configMap("api", "one")},
		},
		{
			reason: "InvalidTemplate", says: [3]string{"web/templates/a.yaml:1", "nonsense", "correct"},
			files: gitserver.Files{"web/Chart.yaml": chartYAML, "web/templates/a.yaml": "{{ nonsense }}"},
		},
		{
			reason: "ClusterScopedObject", spec: "targetNamespace: $NAME", says: [3]string{"web/config.yaml", "confines", "use defaultNamespace"},
			files: gitserver.Files{"web/config.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: other}}"},
		},
	}
}

// deploymentTroubles are those that the controller and the agents find.
func deploymentTroubles() []trouble {
	object := func(manifest string) gitserver.Files { return gitserver.Files{"web/config.yaml": manifest} }
	return []trouble{
		{reason: "NoTargets", spec: "targets: [{clusterName: lcoal}]", says: [3]string{"Bundle $NAME-web", "clusterName lcoal", "--show-labels"}},
		{reason: "ClusterGroupMissing", spec: "targets: [{clusterGroup: lost}]", says: [3]string{"Bundle $NAME-web", `"lost"`, "create it"}},
		{
			reason: "InvalidTarget", spec: "targets: [{clusterSelector: {matchExpressions: [{key: a, operator: Near}]}}]",
			says: [3]string{"Bundle $NAME-web", "Near", "correct it"},
		},
		{
			reason: "OutsideSourceTargets", spec: "targets: [{clusterName: other}]", options: "overrideTargets: [{clusterName: local}]",
			says: [3]string{"Bundle $NAME-web", "fleet-local/local", "allowTargetOverride"},
		},
		{reason: "Paused", spec: "paused: true", says: [3]string{"Bundle $NAME-web", "paused", "set spec.paused to false"}},
		{reason: "DependencyMissing", options: "dependsOn: [{name: lost}]", says: [3]string{"Bundle $NAME-web", "lost", "correct"}},
		{
			reason: "DependencyCycle", options: "dependsOn: [{name: $NAME-api}]", says: [3]string{"Bundle $NAME-", "cycle", "remove"},
			files: gitserver.Files{"api/fleet.yaml": "dependsOn: [{name: $NAME-web}]", "api/config.yaml": configMap("api", "one")},
		},
		{reason: "ServiceAccountMissing", spec: "serviceAccount: lost", says: [3]string{"/lost", "does not exist", "create it"}},
		{reason: "ValuesUnavailable", options: "helm: {valuesFrom: [{configMapKeyRef: {name: lost}}]}", says: [3]string{"ConfigMap $NAME/lost", "does not exist", "create it"}},
		{
			reason: "PolicyViolation", spec: "targetNamespace: $NAME", options: "helm: {valuesFrom: [{secretKeyRef: {name: theirs, namespace: other}}]}",
			says: [3]string{"Secret other/theirs", "confined to the namespace $NAME", "keep the values there"},
		},
		{reason: "RenderFailed", options: "helm: {values: {site: '${ .ClusterLabels.site }'}}", says: [3]string{"Bundle $NAME-web", "site", "set it on the Cluster"}},
		{reason: "UnknownKind", files: object("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"), says: [3]string{"Widget a", "no kind Widget", "install its CustomResourceDefinition"}},
		{
			reason: "ProtectedObject", says: [3]string{"ConfigMap fleet-agent-web", "reserved", "rename it"},
			files: object("{apiVersion: v1, kind: ConfigMap, metadata: {name: fleet-agent-web, namespace: cattle-fleet-local-system}}"),
		},
		{
			reason: "ObjectConflict", says: [3]string{"ConfigMap $NAME/web", "exists", "takeOwnership"},
			existing: "{apiVersion: v1, kind: Namespace, metadata: {name: $NAME}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: $NAME}}",
		},
		{reason: "ReleaseFailed", files: object("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, daat: {}}"), says: [3]string{"$NAME/$NAME-web", "daat", "correct the bundle"}},
		{reason: "ObjectsNotReady", files: object(strings.Split(workloads("broken"), "---")[1]), says: [3]string{"Deployment $NAME/a", "Available: 0/1", "kubectl"}},
		{reason: "WaitCheckIn", cluster: true, says: [3]string{"this cluster", "no agent has registered", "install one"}},
		{reason: "KubeconfigInvalid", cluster: true, spec: "kubeConfigSecret: lost", says: [3]string{"Secret troubled/lost", "does not exist", "create it"}},
		{reason: "Offline", cluster: true, says: [3]string{"the agent", "heartbeat has stopped", "check that the cluster runs"}},
	}
}

func TestEachWayToBeNotReadyExplainsItself(t *testing.T) {
	t.Parallel()
	box := useSandbox(t)
	servers := troubledServers(t)
	newNamespace(t, "troubled")
	troubles, checks := append(sourceTroubles(), deploymentTroubles()...), map[v1alpha1.Reason]func(*testing.T){}
	// All are started before any is waited for, and deleted likewise.
	var objects []client.Object
	t.Cleanup(func() {
		for _, object := range objects {
			must.OK(t, box.Hub.Client.Delete(context.Background(), object))
		}
		for _, object := range objects {
			awaitGone(t, box.Hub, client.ObjectKeyFromObject(object), object)
		}
	})
	for _, trouble := range troubles {
		name := "t-" + strings.ToLower(string(trouble.reason))
		expand := strings.NewReplacer(append(servers, "$NAME", name)...).Replace
		object, ready := trouble.start(t, name, expand)
		objects = append(objects, object)
		checks[trouble.reason] = func(t *testing.T) {
			wait.For(t, string(trouble.reason), func() error {
				must.OK(t, box.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
				if got := ready(); got.Status != metav1.ConditionFalse || got.Reason != trouble.reason {
					return fmt.Errorf("the condition Ready is %+v", got)
				}
				return nil
			})
			t.Log(ready().Message)
			must.OK(t, containsAll(ready().Message, expand(trouble.says[0]), expand(trouble.says[1]), expand(trouble.says[2])))
		}
	}
	if len(checks) != len(troubles) {
		t.Errorf("%d troubles have only %d reasons", len(troubles), len(checks))
	}
	for _, trouble := range troubles {
		t.Run(string(trouble.reason), checks[trouble.reason])
	}
}

// start creates the trouble's object. ready reads the condition from the object that is returned.
func (tr trouble) start(t *testing.T, name string, expand func(string) string) (_ client.Object, ready func() v1alpha1.Condition) {
	t.Helper()
	spec := []byte("{" + expand(tr.spec) + "}")
	if tr.cluster {
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "troubled", Name: name}}
		must.OK(t, yaml.UnmarshalStrict(spec, &cluster.Spec))
		must.OK(t, shared.Hub.Client.Create(t.Context(), cluster))
		if tr.reason == v1alpha1.ReasonOffline {
			beatOnce(t, cluster)
		}
		return cluster, func() v1alpha1.Condition { return conditions.Get(cluster.Status.Conditions, v1alpha1.ConditionReady) }
	}
	if tr.existing != "" {
		must.OK(t, shared.Hub.Apply(t.Context(), expand(tr.existing)))
	}
	s := newSource(t, v1alpha1.LocalNamespace, name)
	files := gitserver.Files{"web/fleet.yaml": s.fleetYAML(expand(tr.options))}
	for path, content := range tr.files {
		files[path] = expand(content)
	}
	s.push(s.app("web", "one"), files)
	repo := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: name}}
	must.OK(t, yaml.UnmarshalStrict(spec, &repo.Spec))
	repo.Spec.Repo = cmp.Or(repo.Spec.Repo, s.repo.URL)
	must.OK(t, shared.Hub.Client.Create(t.Context(), repo))
	return repo, func() v1alpha1.Condition { return conditions.Get(repo.Status.Conditions, v1alpha1.ConditionReady) }
}

// troubledServers returns the variables of [sourceTroubles], each followed by its value.
func troubledServers(t *testing.T) []string {
	t.Helper()
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
		w.WriteHeader(status)
	})
	plain, untrusted := httptest.NewServer(answer), httptest.NewUnstartedServer(answer)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(untrusted.Close)
	return []string{"$ANSWER", plain.URL, "$UNTRUSTED", untrusted.URL, "$CLOSED", freePort(t)}
}
