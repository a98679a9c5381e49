package cli

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/internal/testbed/must"
)

const plantedLog = `level=INFO msg=KEPT-log
level=WARN cause="clone https://me:PLANTED-log-url@git.example.com/a: 401"
level=WARN cause="the chart refuses PLANTED-helm-password" token=PLANTED-log-token
level=WARN cause="cannot open the key with PLANTED-pod-env"
`

// frontOfHub returns the kubeconfig of a server that passes requests on to the hub, but forbids reading Schedules, and
// answers for the kubelets that the hub lacks.
func frontOfHub(t *testing.T, laterPages *atomic.Int32) string {
	t.Helper()
	hub := sharedHub(t)
	target, _ := url.Parse(hub.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, _ = rest.TransportFor(hub.Config())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || strings.Contains(r.URL.Path, "/secrets") {
			t.Errorf("the dump asks for %s %s", r.Method, r.URL)
		}
		if r.URL.Query().Has("continue") {
			laterPages.Add(1)
		}
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/log") && r.URL.Query().Get("container") == "sidecar":
			fmt.Fprintln(w, "PLANTED-sidecar-log")
		case strings.HasSuffix(path, "/log"):
			fmt.Fprint(w, plantedLog)
		case strings.Contains(path, "/proxy"):
			fmt.Fprintln(w, `fleet_leader{program="KEPT-metrics"} 1`)
		case strings.HasSuffix(path, "/schedules"):
			http.Error(w, "forbidden", http.StatusForbidden)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	content := `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + front.URL + `"}}]}`
	must.OK(t, os.WriteFile(kubeconfig, []byte(content), 0o600))
	return kubeconfig
}

func unzip(t *testing.T, archive string) map[string]string {
	t.Helper()
	reader, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	must.OK(t, err)
	files := map[string]string{}
	for _, file := range reader.File {
		content, err := file.Open()
		must.OK(t, err)
		data, _ := io.ReadAll(content)
		files[strings.TrimPrefix(file.Name, "fleet-dump/")] = string(data)
	}
	return files
}

func TestDumpKeepsTheFactsAndNoPlantedSecret(t *testing.T) {
	planted, err := os.ReadFile("testdata/planted.yaml")
	must.OK(t, err)
	const groups = 101
	manifests := string(planted)
	for i := range groups {
		manifests += fmt.Sprintf("\n---\n{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterGroup, metadata: {namespace: dumped, name: g%d}}", i)
	}
	applyForTest(t, manifests)
	var laterPages atomic.Int32
	got := runCLI(t, "", "dump", "-f", "-", "-n", "dumped", "--system-namespace", "dumped", "--kubeconfig", frontOfHub(t, &laterPages))
	if got.err != nil || !regexp.MustCompile(`^warning: objects/schedules.jsonl .*forbidden.*\n$`).MatchString(got.stderr) {
		t.Fatalf("got %v and %q, want one warning", got.err, got.stderr)
	}

	files, all := unzip(t, got.stdout), ""
	for name, content := range files {
		all += content
		if leaks := regexp.MustCompile(`PLANTED[\w-]*`).FindAllString(content, -1); leaks != nil {
			t.Errorf("%s holds %v", name, leaks)
		}
	}
	for _, fact := range regexp.MustCompile(`KEPT[\w-]*`).FindAllString(manifests+" KEPT-log KEPT-metrics", -1) {
		if !strings.Contains(all, fact) {
			t.Errorf("the archive lacks %s", fact)
		}
	}
	for name, want := range map[string]string{
		"summary.json": `"file": "objects/schedules.jsonl"`, "doctor.json": `"check": "CRDs"`, "programs/dumped/builder.previous.log": "KEPT-log",
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %s:\n%s", name, want, files[name])
		}
	}
	if lines := strings.Count(files["objects/clustergroups.jsonl"], "\n"); lines != groups || laterPages.Load() == 0 {
		t.Errorf("got %d of %d ClusterGroups, with %d later pages", lines, groups, laterPages.Load())
	}
}

func TestDumpReplacesAFileOnlyWhenAskedAndOnlyWithAWholeArchive(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	enterNewDir(t, map[string]string{
		"old.zip":    "precious",
		"kubeconfig": `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + gone.URL + `"}}]}`,
	})
	hub := " -n default --kubeconfig " + sharedHub(t).Kubeconfig
	for args, want := range map[string]string{
		"-f old.zip" + hub:                           "old.zip exists",
		"-f . --force" + hub:                         "not a regular file",
		"-f old.zip --force --kubeconfig kubeconfig": "reach the cluster",
		"--kubeconfig kubeconfig":                    "reach the cluster",
	} {
		got := runCLI(t, "", strings.Fields("dump "+args)...)
		old, _ := os.ReadFile("old.zip")
		if left, _ := filepath.Glob("*"); got.err == nil || !strings.Contains(got.err.Error(), want) || string(old) != "precious" || len(left) != 2 {
			t.Errorf("%s gives %v and leaves %v, want an error with %q and no change", args, got.err, left, want)
		}
	}
	got := runCLI(t, "", strings.Fields("dump -f old.zip --force"+hub)...)
	archive, _ := os.ReadFile("old.zip")
	if info, _ := os.Stat("old.zip"); got.stdout != "old.zip\n" || info.Mode().Perm() != 0o600 || unzip(t, string(archive))["summary.json"] == "" {
		t.Errorf("--force gives %+v, and the mode %v", got, info.Mode())
	}
}
