package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/checkout"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sigstoreserver"
)

func TestBundlePushPublishesWhatBuildPrintsOnce(t *testing.T) {
	job := newCIJob(t)
	built := resultOf[checkout.Digests](job, "bundle build apps")
	first := job.run("bundle push REPO:main apps --key ../ci.key -o json")
	repo := strings.TrimPrefix(job.repo, oci.Scheme)
	want := fmt.Sprintf(`{"set":"%s@%s","bundles":[{"path":"apps/db","ref":"%[1]s@%[3]s"},{"path":"apps/web","ref":"%[1]s@%[4]s"}]}`,
		repo, built.Set, built.Bundles[0].Digest, built.Bundles[1].Digest)
	if got := strings.Join(strings.Fields(first.stdout), ""); got != want {
		t.Errorf("push printed %s, want %s", got, want)
	}
	expectOutput(t, first.stderr, "published apps/web")
	expectOutput(t, job.run("bundle build apps").stdout, built.Set.String(), "apps/web")

	// Neither a new commit nor the directory that it runs in changes anything.
	introduced, writes := job.git("rev-parse", "HEAD"), len(job.registry.Writes())
	job.write("README.md", "edited\n")
	job.commit()
	t.Chdir("apps")
	again := job.run("bundle push REPO:main --key ../../ci.key")
	if again.stdout != repo+"@"+built.Set.String()+"\n" || len(job.registry.Writes()) != writes {
		t.Errorf("pushing again printed %q and wrote %v", again.stdout, job.registry.Writes()[writes:])
	}
	expectOutput(t, again.stderr, "unchanged apps/web")
	expectOutput(t, job.run("bundle verify REPO:main --key ../../ci.pub").stdout, "verified: set", "verified: bundle apps/db",
		"signature by ../../ci.pub, for every namespace (tag, referrer)",
		"from https://git.example.com/shop.git, commit "+introduced+", path apps/web")
}

func TestBundlePushRefusesMistakesBeforeAnyRequest(t *testing.T) {
	job := newCIJob(t)
	for line, want := range map[string]string{
		"bundle push":                                                           "give one reference",
		"bundle frob":                                                           `unknown command "frob"`,
		"bundle push apps --key ../ci.key":                                      "write it as oci://HOST/REPO",
		"bundle push REPO apps":                                                 "give --key or --identity-token, or --unsigned",
		"bundle push REPO apps --key=":                                          "give --key or --identity-token, or --unsigned",
		"bundle push REPO apps --unsigned --key ../ci.key":                      "--unsigned does not go with",
		"bundle push REPO apps --key ../ci.pub":                                 "this is a public key",
		"bundle push REPO apps --key ../none.key":                               "../none.key",
		"bundle push REPO apps --key env://NO_SUCH_KEY":                         "NO_SUCH_KEY is empty or not set",
		"bundle push REPO apps --key k8s://name":                                "k8s://NAMESPACE/NAME",
		"bundle push REPO apps --key awskms:///alias/a":                         "push with --unsigned, sign with cosign",
		"bundle push REPO apps --key=-----BEGIN":                                "not the key itself",
		"bundle push REPO apps --key ../ci.key --scope=":                        `--scope: "" is not the name of a namespace`,
		"bundle push REPO apps --identity-token a.b.c":                          "needs all of",
		"bundle push REPO apps --unsigned --username me":                        "go together",
		"bundle push REPO apps --unsigned --ca-file ../ci.pub":                  "holds no certificate",
		"bundle push REPO:sha256-abc.sig apps --unsigned":                       "keep for themselves",
		"bundle push REPO absent --unsigned":                                    "absent",
		"bundle push REPO apps --unsigned --max-bundle-files 1":                 "--max-bundle-files",
		"bundle push REPO apps --unsigned --username me --password-stdin":       "standard input is empty",
		"bundle verify REPO:main":                                               "say whom to trust",
		"bundle verify REPO:main --key ../ci.key":                               "this is a private key",
		"bundle verify REPO:main --key ../ci.pub --key ../ci.pub --threshold 2": "one signer cannot count twice",
		"bundle verify REPO:main --key ../ci.pub --rebuild absent":              "absent is not a directory",
		"bundle verify REPO --key ../ci.pub":                                    "neither a :TAG nor a @DIGEST",
		"bundle pull REPO:main":                                                 "with -d",
		"bundle pull REPO:main -d ../out --key=":                                "--key",
		"bundle sign REPO:main":                                                 "give --key",
	} {
		job.refuses(line, want)
	}

	job.write("apps/web/broken.yaml", "a: b: c\n")
	job.refuses("bundle push REPO apps --unsigned", "apps/web/broken.yaml:1")
	job.git("clean", "-fq")
	job.run("key generate --output-key-prefix apps/web/cosign")
	job.refuses("bundle push REPO apps --unsigned", "apps/web/cosign.key is a private signing key")
	t.Setenv(passwordVariable, "wrong")
	job.refuses("bundle push REPO apps --key ../ci.key", "set COSIGN_PASSWORD")
	if requests := job.registry.Requests(); len(requests) != 0 {
		t.Errorf("requests: %v", requests)
	}
}

func TestBundlePushLogsIn(t *testing.T) {
	job := newCIJob(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: job.registry.Host})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ci" || password != " hunter2 " {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	job.repo = oci.Scheme + host + "/shop"
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	job.write("../ca.pem", "\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n"))

	job.refuses("bundle push REPO:main apps --unsigned --ca-file ../ca.pem", "asks for a credential")
	if result := job.try(" hunter2 \r\n", "bundle push REPO:main apps --unsigned --ca-file ../ca.pem --username ci --password-stdin"); result.err != nil {
		t.Fatal(result.err)
	}
	job.write(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"),
		fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ci: hunter2 "))))
	expectOutput(t, job.run("bundle list REPO --ca-file ../ca.pem").stdout, "main", "2 bundles")
}

func TestBundleKeysComeFromVariablesAndSecrets(t *testing.T) {
	hub := sharedHub(t)
	job := newCIJob(t)
	keys := testKeys()
	t.Setenv("CI_KEY", string(keys[0].Private))
	t.Setenv("CI_PUB", string(keys[0].Public))
	job.run("bundle push REPO:main apps --key env://CI_KEY --scope shop")
	secret := fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"default","name":"release-key"},`+
		`"stringData":{"cosign.key":%q,"cosign.pub":%q,"cosign.password":%q}}`, keys[1].Private, keys[1].Public, keyPassword)
	must.OK(t, hub.Apply(t.Context(), secret))
	t.Setenv("KUBECONFIG", hub.Kubeconfig)
	t.Setenv(passwordVariable, "not the Secret's")

	const both = "bundle verify REPO:main --key env://CI_PUB --key k8s://default/release-key --threshold 2"
	expectOutput(t, job.refuses(both, "needs 2 different signers and has 1 (env://CI_PUB)").stdout, "NOT VERIFIED")
	job.refuses("bundle sign REPO:main --key k8s://default/absent", `"absent" not found`)
	signed := resultOf[map[string][]publish.Countersigned](job, "bundle sign REPO:main --key k8s://default/release-key")["artifacts"]
	if len(signed) != 3 || slices.ContainsFunc(signed, func(c publish.Countersigned) bool { return !c.Added }) {
		t.Errorf("signed %+v", signed)
	}
	verdict := resultOf[inspect.Verdict](job, both+" --scope shop")
	if !verdict.Verified || len(verdict.Artifacts) != 3 || len(verdict.Artifacts[2].Signers) != 2 {
		t.Errorf("verdict: %+v", verdict)
	}
	job.refuses(both+" --scope other", `another scope than the namespace "other"`)

	job.write("../rules.yaml", fmt.Sprintf("rules:\n- signers: [{name: CI, key: %q}]\n  deniedDigests: [%s]\n", keys[0].Public, signed[1].Ref.Digest))
	expectOutput(t, job.refuses("bundle verify REPO:main --trust-file ../rules.yaml", "(apps/web) is not verified: it is forbidden").stdout,
		"verified: bundle apps/db", "signature by CI, for the namespace shop", "ignored: it is signed by key")
}

func TestBundlePushSignsKeyless(t *testing.T) {
	job, services := newCIJob(t), sigstoreserver.New(t)
	job.write("../token", sigstoreserver.Token("https://issuer.example.com", "ci@example.com")+"\n")
	job.write("../root.json", services.TrustedRoot)
	job.run("bundle push REPO:main apps --identity-token ../token --fulcio-url " + services.URL + " --rekor-url " + services.URL)
	const verify = "bundle verify REPO:main --trusted-root ../root.json --certificate-oidc-issuer https://issuer.example.com "
	expectOutput(t, job.run(verify+"--certificate-identity ci@example.com").stdout, "provenance by ci@example.com")
	job.refuses(verify+"--certificate-identity-regexp release@.*", `signed by "ci@example.com"`)
}

func TestProvenanceNamesACommitOnlyIfThatWasBuilt(t *testing.T) {
	job := newCIJob(t)
	job.git("mv", "apps/web/other.yaml", "base/linked.yaml")
	must.OK(t, os.Symlink("../../base/linked.yaml", "apps/web/link.yaml"))
	job.commit()
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"
	for file, change := range map[string]func(){
		"apps/web/fleet.yaml":   func() { job.write("apps/web/fleet.yaml", "defaultNamespace: edited\n") },
		"base/map.yaml":         func() { job.write("base/map.yaml", configMap) },
		"base/linked.yaml":      func() { job.write("base/linked.yaml", configMap) },
		"apps/web/a.local.yaml": func() { job.write("apps/web/a.local.yaml", configMap) },
		"apps/web/new/map.yaml": func() { job.write("apps/web/new/map.yaml", configMap) },
		"apps/web/map.yaml":     func() { job.git("rm", "-q", "apps/web/map.yaml") },
		"":                      func() { job.write("README.md", "no bundle reads this\n") },
	} {
		change()
		built, err := checkout.Build(t.Context(), "shop", []string{"apps"}, build.Options{})
		if err != nil || built.Uncommitted != file || (built.Commit == "") != (file != "") {
			t.Errorf("after a change to %q: %+v, %v", file, built, err)
		}
		job.git("reset", "-q", "--hard")
		job.git("clean", "-fdxq")
	}

	// Once the change is committed, the same digest gains provenance that says so.
	job.write("apps/web/map.yaml", configMap)
	expectOutput(t, job.run("bundle push REPO:main apps/web --key ../ci.key").stderr, "apps/web/map.yaml differs from HEAD")
	if shown := job.run("bundle verify REPO:main --key ../ci.pub").stdout; strings.Contains(shown, "commit") {
		t.Errorf("a commit is named:\n%s", shown)
	}
	job.commit()
	job.run("bundle push REPO:main apps/web --key ../ci.key")
	expectOutput(t, job.run("bundle verify REPO:main --key ../ci.pub").stdout, "commit "+job.git("rev-parse", "HEAD"))
}

// growingChartRepository serves versions 1.0.0 to 1.N.0 of a chart, and returns its URL and N.
func growingChartRepository(t *testing.T) (string, *atomic.Int64) {
	newest := &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, "apiVersion: v1\nentries:\n  cache:\n")
			for minor := range newest.Load() + 1 {
				fmt.Fprintf(w, "  - {apiVersion: v2, name: cache, version: 1.%d.0, urls: [1.%[1]d.0.tgz]}\n", minor)
			}
			return
		}
		var archive bytes.Buffer
		zipper := gzip.NewWriter(&archive)
		files := tar.NewWriter(zipper)
		for _, file := range [][2]string{
			{"cache/Chart.yaml", "{apiVersion: v2, name: cache, version: " + strings.TrimSuffix(r.URL.Path[1:], ".tgz") + "}"},
			{"cache/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: cache\n"},
		} {
			_ = files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))})
			_, _ = files.Write([]byte(file[1]))
		}
		_, _ = files.Close(), zipper.Close()
		_, _ = w.Write(archive.Bytes())
	}))
	t.Cleanup(server.Close)
	return server.URL, newest
}

func TestBundleVerifyRebuildsWithTheLock(t *testing.T) {
	job := newCIJob(t)
	charts, newest := growingChartRepository(t)
	job.write("apps/cache/fleet.yaml", "helm: {repo: '"+charts+"', chart: cache, version: 1.x, valuesFiles: [size.yaml]}\n")
	job.write("apps/cache/size.yaml", "size: 1\n")
	job.commit()
	pushed := resultOf[publish.Result](job, "bundle push REPO:main apps --key ../ci.key")
	newest.Add(1)
	if now := resultOf[checkout.Digests](job, "bundle build apps"); now.Set == pushed.Set.Digest {
		t.Fatal("a newer chart changed nothing, so the lock is not put to the test")
	}

	t.Chdir("..")
	const verify = "bundle verify --key ci.pub --rebuild shop "
	if shown := job.run(verify + "REPO:main").stdout; strings.Count(shown, "rebuilt with the same content ID") != 3 {
		t.Errorf("not all three were rebuilt:\n%s", shown)
	}
	job.write("shop/apps/cache/size.yaml", "size: 2\n")
	job.write("shop/apps/web/map.yaml", "edited")
	job.git("-C", "shop", "mv", "apps/web/other.yaml", "apps/web/renamed.yaml")
	expectOutput(t, job.refuses(verify+"REPO:main", "(apps/cache) is not verified: the checkout gives other content").stdout,
		"differs: helm.values.size", "differs: map.yaml", "only in the artifact: other.yaml", "only in the checkout: renamed.yaml")

	// One bundle is found by the path in its provenance.
	expectOutput(t, job.run(verify+pushed.Bundles[1].Ref.String()).stdout, "verified: bundle apps/db", "rebuilt with the same")
	job.git("-C", "shop", "rm", "-qr", "apps/db")
	job.refuses(verify+pushed.Bundles[1].Ref.String(), `the checkout has no directory "apps/db"`)
}

func TestBundleListInspectAndPull(t *testing.T) {
	job := newCIJob(t)
	pushed := resultOf[publish.Result](job, "bundle push REPO:main apps --key ../ci.key")
	db, web := pushed.Bundles[0].Ref, pushed.Bundles[1].Ref
	if diff := cmp.Diff(inspect.Listing{Artifacts: []inspect.Listed{
		{Ref: pushed.Set, Kind: inspect.KindSet, Tags: []string{"main"}, Paths: []string{"apps/db", "apps/web"}},
		{Ref: db, Kind: inspect.KindBundle, Tags: []string{}, Paths: []string{"apps/db"}},
		{Ref: web, Kind: inspect.KindBundle, Tags: []string{}, Paths: []string{"apps/web"}},
	}}, resultOf[inspect.Listing](job, "bundle list REPO")); diff != "" {
		t.Error(diff)
	}
	expectOutput(t, job.run("bundle inspect REPO:main").stdout, "apps/web", web.Digest.String(), "not checked")
	expectOutput(t, job.run("bundle inspect "+web.String()).stdout, "map.yaml", "defaultNamespace: web", "path apps/web")
	if described := resultOf[inspect.Description](job, "bundle inspect "+web.String()); len(described.Files) != 2 || len(described.Attached) != 2 {
		t.Errorf("described as %+v", described)
	}
	job.refuses("bundle inspect REPO:absent", `"fleet bundle list`)

	job.refuses("bundle pull REPO:main -d apps --key ../ci.pub", "apps is not an empty directory")
	job.refuses("bundle pull REPO:main -d ../set --key ../release.pub", "which is not trusted")
	if _, err := os.Stat("../set"); err == nil {
		t.Error("a refused pull left a directory")
	}
	one := resultOf[inspect.Extracted](job, "bundle pull "+web.String()+" -d ../one --key ../ci.pub")
	if diff := cmp.Diff([]string{"fleet.yaml", "map.yaml", "other.yaml"}, one.Files); diff != "" {
		t.Error(diff)
	}
	expectOutput(t, job.run("bundle pull REPO:main -d ../set").stderr, "no signature is checked")
	t.Chdir("../set")
	if again := resultOf[checkout.Digests](job, "bundle build apps"); again.Set != pushed.Set.Digest {
		t.Errorf("what was pulled builds to %s, not %s", again.Set, pushed.Set.Digest)
	}
}

func TestARegistrysTextStaysText(t *testing.T) {
	job := newCIJob(t)
	source := publish.Source{Repository: oci.Repository{Host: job.registry.Host, Path: "shop"}}
	for path, want := range map[string]string{
		"../escape": "outside the directory", "/absolute": "outside the directory", "a/.GIT/hooks": "git's own files", "\x1b[2J\nforged": "",
		"a/.git. /hooks": "git's own files", "GIT~1": "git's own files", ".g\u200cit": "git's own files",
	} {
		content := &bundle.Bundle{Files: bundle.Files{{Path: "file"}}}
		if _, err := newPublisher(nil).Publish(t.Context(), source, []publish.Bundle{{Path: path, Content: content}}, "main"); err != nil {
			t.Fatal(err)
		}
		if want != "" {
			job.refuses("bundle pull REPO:main -d ../out/dir", want)
			continue
		}
		for _, line := range []string{"bundle inspect REPO:main", "bundle list REPO"} {
			expectOutput(t, job.run(line).stdout, `\u001b[2J forged`)
		}
	}
	if _, err := os.Stat("../out"); err == nil {
		t.Error("a refused pull wrote something")
	}
}
