package node

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	system       = "--namespace=cattle-fleet-system"
	firstVersion = "v0.0.1-test"
	nextVersion  = "v0.0.2-test"
)

// tour is an operator who follows the manual on a node.
type tour struct {
	*node
	options doctest.Options
	repo    *gitserver.Repo
	// workload and key identify the deployed container and the signing key, which nothing may replace.
	workload, key string
}

func TestTheQuickStartOnARealNode(t *testing.T) {
	tour := newTour(t, startNode(t))
	page := doctest.Open(t, "docs/quickstart.md", tour.options)
	step := func(name string) { t.Log(time.Now().Format(time.TimeOnly), name) }
	step("build")
	page.Run("Build")
	step("install in a restricted namespace")
	tour.install(t, page)
	step("deploy from git")
	tour.deploy(t, page)
	step("check how the programs are confined")
	tour.checkConfinement(t)
	step("upgrade to a new version and two replicas")
	tour.upgrade(t, page)
	step("lose each leader")
	tour.loseLeaders(t)
	step("uninstall")
	tour.uninstall(t, page)
	step("install again, from the air-gap archive")
	tour.installAcrossAirGap(t)
}

func newTour(t *testing.T, n *node) *tour {
	root, err := tools.RepositoryRoot()
	must.OK(t, err)
	git := gitserver.New(t, gitserver.Options{})
	repo, err := git.NewRepo(t.Context(), "fleet")
	must.OK(t, err)
	must.OK(t, repo.Copy("examples", os.DirFS(filepath.Join(root, "examples"))))
	_, err = repo.Git(t.Context(), "checkout", "-b", "main")
	must.OK(t, err)
	_, err = repo.Push(t.Context(), "Add the examples", nil)
	must.OK(t, err)

	env := []string{"KUBECONFIG=" + n.kubeconfig, "NO_PROXY=127.0.0.1," + n.hostIP, "VERSION=" + firstVersion, "COMMIT=test"}
	var goEnv map[string]string
	must.OK(t, json.Unmarshal([]byte(run(t, "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS")), &goEnv))
	for name, value := range goEnv {
		env = append(env, name+"="+value)
	}
	t.Cleanup(func() {
		if t.Failed() {
			n.describe(t.Output())
		}
	})
	return &tour{node: n, repo: repo, options: doctest.Options{Dir: root, Env: env, Replace: []string{
		"https://github.com/fleet/fleet", "http://" + n.expose(t, git.Addr()) + "/fleet.git",
		"registry.example.com", n.registry, "site.example.com", n.registry,
		"linux-amd64/fleet push-images", "linux-" + runtime.GOARCH + "/fleet push-images --plain-http",
	}}}
}

func (n *node) describe(w io.Writer) {
	for _, args := range []string{
		"get pods,persistentvolumeclaims,leases --all-namespaces",
		"get gitrepos,bundles,clusters.fleet.cattle.io --all-namespaces",
		"get events --all-namespaces --field-selector type=Warning,reason!=Unhealthy",
		"logs " + system + " --selector app --prefix --tail 15",
	} {
		out, err := n.tryKubectl(strings.Fields(args)...)
		fmt.Fprintf(w, "$ kubectl %s (%v)\n%s\n", args, err, out)
	}
}

func (tr *tour) install(t *testing.T, page *doctest.Page) {
	tr.kubectl(t, "create", "namespace", "cattle-fleet-system")
	tr.kubectl(t, "label", "namespace", "cattle-fleet-system", "pod-security.kubernetes.io/enforce=restricted")
	page.Run("Install")
	tr.awaitPrograms(t, firstVersion, 1)
}

func (tr *tour) deploy(t *testing.T, page *doctest.Page) {
	if out := page.Run("Deploy"); !strings.Contains(out, "Running") {
		t.Fatalf("the GitRepo is Ready, but no pod runs:\n%s", out)
	}
	// Only a port-forward leads from here to the built-in registry.
	if out, err := page.Shell("CGO_ENABLED=0 go run ./cmd/fleet audit"); err != nil {
		t.Errorf("fleet audit: %v\n%s", err, out)
	}
	tr.workload, tr.key = tr.workloadNow(t), tr.keyNow(t)
	tr.checkNothingWasReplaced(t)
}

func (tr *tour) upgrade(t *testing.T, page *doctest.Page) {
	_, err := page.Shell("VERSION=" + nextVersion + " HELMFLAGS='--set controller.replicas=2,builder.replicas=2,agent.replicas=2'")
	must.OK(t, err)
	page.Run("Upgrade")
	tr.awaitPrograms(t, nextVersion, 2)
	tr.deliver(t, "after the upgrade")
	tr.checkNothingWasReplaced(t)
	wait.For(t, "the agent to report its version", tr.prints(nextVersion,
		"get", "clusters.fleet.cattle.io/local", "--namespace=fleet-local", "--output=jsonpath={.status.agent.version}"))
}

// loseLeaders freezes them first, since a killed one is started again, and may take its own place.
func (tr *tour) loseLeaders(t *testing.T) {
	frozen := map[string]string{}
	for _, program := range elected() {
		frozen[program] = tr.leader(t, program)
		tr.sh(t, "kill -STOP "+tr.processOf(t, frozen[program]))
	}
	tr.deliver(t, "from the standbys")
	for program, pod := range frozen {
		if tr.leader(t, program) == pod {
			t.Errorf("the frozen %s still leads", pod)
		}
	}
	for _, pod := range frozen {
		// The liveness probe ends it.
		tr.kubectl(t, "wait", system, "pod/"+pod, "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", "--timeout=5m")
		tr.kubectl(t, "wait", system, "pod/"+pod, "--for=condition=Ready", "--timeout=2m")
	}
	for _, program := range elected() {
		tr.sh(t, "kill -KILL "+tr.processOf(t, tr.leader(t, program)))
	}
	tr.deliver(t, "after the crashes")
	tr.checkNothingWasReplaced(t)
}

func (tr *tour) uninstall(t *testing.T, page *doctest.Page) {
	page.Run("Uninstall")
	wait.For(t, "Fleet's pods to end", tr.prints("", "get", "pods", system, "--output=name"))
	tr.checkNothingWasReplaced(t)
}

func (tr *tour) installAcrossAirGap(t *testing.T) {
	options := tr.options
	options.Only = "Installing Fleet itself"
	page := doctest.Open(t, "docs/air-gap.md", options)
	out, err := page.Shell(fmt.Sprintf("make dist VERSION=%s PLATFORMS=linux/%s; cp dist/release/*-airgap.tar.gz %[3]q; cd %[3]q",
		nextVersion, runtime.GOARCH, t.TempDir()))
	if err != nil {
		t.Fatalf("make dist: %v\n%s", err, out)
	}
	page.RunRest()
	tr.awaitPrograms(t, nextVersion, 1)
	tr.deliver(t, "after installing again")
	tr.checkNothingWasReplaced(t)
}

// deliver pushes a change that restarts no pod, and waits until it is deployed and reported.
func (tr *tour) deliver(t *testing.T, note string) {
	t.Helper()
	commit, err := tr.repo.Push(t.Context(), "Change a note", gitserver.Files{
		"examples/raw/note.yaml": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: %q}}\n", note),
	})
	must.OK(t, err)
	wait.For(t, "the note "+note, tr.prints(note, "get", "configmap/note", "--namespace=example-raw", "--output=jsonpath={.data.text}"))
	wait.For(t, "the GitRepo to be Ready", tr.prints(commit+" True", "get", "gitrepo/sample", "--namespace=fleet-local",
		`--output=jsonpath={.status.commit} {.status.conditions[?(@.type=="Ready")].status}`))
}

func (tr *tour) workloadNow(t *testing.T) string {
	return tr.kubectl(t, "get", "pods", "--namespace=example-raw", "--output=jsonpath={.items[*].status.containerStatuses[*].containerID}")
}

func (tr *tour) keyNow(t *testing.T) string {
	return tr.kubectl(t, "get", "secret/fleet-signing-key", system, `--output=jsonpath={.metadata.uid} {.data.cosign\.pub}`)
}

func (tr *tour) checkNothingWasReplaced(t *testing.T) {
	t.Helper()
	if now := tr.workloadNow(t); now != tr.workload {
		t.Fatalf("the workload's container was %s, and is now %q", tr.workload, now)
	}
	if tr.keyNow(t) != tr.key {
		t.Fatal("the signing key was replaced")
	}
	service := tr.kubectl(t, "get", "service/site", "--namespace=example-raw", "--output=jsonpath={.spec.clusterIP}")
	wait.For(t, "the site to answer at its Service", func() error {
		_, err := tr.trySh(`exec 3<>/dev/tcp/` + service + `/80 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep '<h1>Welcome</h1>' <&3`)
		return err
	})
}
