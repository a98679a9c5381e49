package builder_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/apply"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func writeFiles(dir string, files gitserver.Files) {
	for name, content := range files {
		must.Do(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func planFor(t *testing.T, request apply.Request, paths ...string) (*apply.Plan, error) {
	request.Local, request.Build.Renderer = must.Get(build.OpenLocal(paths)), renderer
	defer func() { must.Do(request.Local.Close()) }()
	return apply.Build(t.Context(), request)
}

func TestApplyCreatesUpdatesAndPrunesSafely(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	run := func(name, commit string, files gitserver.Files, removed ...string) (done []string, err error) {
		for _, path := range removed {
			must.Do(os.RemoveAll(filepath.Join(dir, path)))
		}
		writeFiles(dir, files)
		plan, err := planFor(t, apply.Request{Source: hub.Source{Namespace: w.namespace, Name: name, Commit: commit, Unrestricted: true}}, dir)
		if err == nil {
			err = plan.Write(t.Context(), admin, func(name string, action hub.Action) { done = append(done, name+" "+string(action)) })
		}
		return done, err
	}
	wantEqual(t, "the first run", []string{"local-a created", "local-b created"}, must.Get(run("local", "1", gitserver.Files{
		"a/fleet.yaml": "helm: {values: {z: null, big: 9007199254740993, html: <&>, a: [1.0, {y: 1, b: 2}]}}",
		"a/Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0", "a/templates/cm.yaml": configMap("a", "1"),
		"b/fleet.yaml": "", "b/cm.yaml": configMap("b", "1"),
	})))
	first := w.packed("local-a")
	wantEqual(t, "the builder's error", nil, first.Status.Build.Error)
	w.packed("local-b")
	wantEqual(t, "a change", []string{"local-a unchanged", "local-b updated"}, must.Get(run("local", "2", gitserver.Files{"b/cm.yaml": configMap("b", "2")})))
	wantEqual(t, "the unchanged Bundle", first, w.bundles()["local-a"])
	w.packed("local-b")

	before := w.bundles()
	if done, err := run("local", "3", gitserver.Files{"b/cm.yaml": "kind: ["}); err == nil || len(done) > 0 {
		t.Errorf("with a broken bundle: %v, %v", done, err)
	}
	if done, err := run("local", "3", nil, "b/cm.yaml"); err == nil || len(done) > 0 {
		t.Errorf("with an emptied bundle: %v, %v", done, err)
	}
	if done, err := run("other", "3", gitserver.Files{"a/fleet.yaml": "name: local-a"}, "b"); !errors.Is(err, hub.ErrNameTaken) || len(done) > 0 {
		t.Errorf("with another source's name: %v, %v", done, err)
	}
	wantEqual(t, "the Bundles after three failures", before, w.bundles())
	wantEqual(t, "a removal", []string{"local-a updated", "local-b withdrawn"}, must.Get(run("local", "4", nil)))

	w.push(gitserver.Files{"cm.yaml": configMap("a", "1")})
	w.follow("local", v1alpha1.GitRepoSpec{})
	w.report("local", "the clash", func(r *v1alpha1.SourceBuild) bool {
		return len(problemsOf(r)) == 1 && strings.Contains(problemsOf(r)[0].Message, "fleet apply local")
	})
	if _, err := run("local", "5", nil); !errors.Is(err, hub.ErrNameTaken) {
		t.Errorf("with a GitRepo's name: %v", err)
	}
	wantEqual(t, "withdrawn by the GitRepo", false, w.bundles()["local-a"].Spec.Withdrawn)
}

func TestApplyNamesBundlesFromTheCurrentDirectoryAndImposesSettings(t *testing.T) {
	top := t.TempDir()
	writeFiles(top, gitserver.Files{
		".git/HEAD": "", "base/kustomization.yaml": "resources: [cm.yaml]", "base/cm.yaml": configMap("a", "1"),
		"apps/web/kustomization.yaml": "resources: [../../base]", "apps/db/cm.yaml": configMap("db", "1"),
		"apps/db/fleet.yaml": "name: z-db\ntargetCustomizations: [{name: prod, clusterGroup: prod, namespace: prod}]",
	})
	t.Chdir(filepath.Join(top, "apps"))
	source := hub.Source{Namespace: "ns", Name: "shop", Unrestricted: true, Paused: true, Settings: v1alpha1.Settings{TargetNamespace: "forced"}}
	stream := must.Get(must.Get(planFor(t, apply.Request{Source: source, Compress: true}, "web", "db")).YAML())
	var got []string
	for document := range strings.SplitSeq(string(stream), "\n---\n") {
		var b v1alpha1.Bundle
		must.Do(yaml.UnmarshalStrict([]byte(document), &b))
		got = append(got, strings.Join([]string{b.Kind, b.Name, b.Spec.Namespace, b.Spec.Targets[0].Name, b.Spec.Targets[0].Namespace, b.Spec.Resources[0].Encoding}, ","))
		wantEqual(t, "paused", true, b.Spec.Paused)
	}
	wantEqual(t, "the Bundles", []string{"Bundle,shop-web,forced,default,,base64+gz", "Bundle,z-db,forced,prod,forced,base64+gz"}, got)
}

func TestATargetsFile(t *testing.T) {
	const prod = "[{name: prod, clusterGroup: prod}]"
	for file, want := range map[string]string{
		"targets: " + prod: "unrestricted", "targets: " + prod + "\r\ntargetRestrictions: " + prod: "restricted", "targetRestrictions: " + prod: "restricted",
		"targets: " + prod + "\ntargetRestrictions: [{clusterName: a}]": "differs", "targets: [{clusterGrop: a}]": "clusterGrop", "": "names no clusters",
	} {
		targets, unrestricted, err := apply.ParseTargets([]byte(file))
		if err == nil && (targets[0].ClusterGroup != "prod" || want != map[bool]string{true: "unrestricted", false: "restricted"}[unrestricted]) ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v, %v; want %s", file, targets, unrestricted, err, want)
		}
	}
}

func TestTheLocalRepositoryIsTheWorkTreeOrElseTheCurrentDirectory(t *testing.T) {
	repo := must.Get(gitserver.New(t, gitserver.Options{}).NewRepo(t.Context(), "local"))
	commit := must.Get(repo.Push(t.Context(), "first", gitserver.Files{"apps/web/cm.yaml": ""}))
	must.Get(repo.Git(t.Context(), "config", "remote.origin.url", "https://ci:"+password+"@example.com/shop.git"))
	plain := t.TempDir()
	writeFiles(plain, gitserver.Files{"here/a/cm.yaml": "", "there/cm.yaml": ""})
	must.Do(os.Symlink(filepath.Join(plain, "there"), filepath.Join(plain, "here/out")))
	describe := func(workDir string, paths ...string) []string {
		t.Chdir(workDir)
		local := must.Get(build.OpenLocal(paths))
		defer func() { must.Do(local.Close()) }()
		if _, err := fs.ReadFile(local.FS, "out/cm.yaml"); err == nil {
			t.Error("a link led out of the repository")
		}
		return append([]string{filepath.Base(local.Root), local.URL, local.Commit}, local.Paths...)
	}
	inGit := []string{filepath.Base(repo.Dir), "https://example.com/shop.git", commit}
	wantEqual(t, "in a work tree", append(inGit, "apps/w*", "."), describe(filepath.Join(repo.Dir, "apps"), "w*", ".."))
	wantEqual(t, "a work tree elsewhere", append(inGit, "apps/web"), describe(plain, filepath.Join(repo.Dir, "apps/web")))
	wantEqual(t, "without git", []string{"here", "", "", "a"}, describe(filepath.Join(plain, "here"), "a/"))
	wantEqual(t, "a directory elsewhere", []string{"there", "", "", "."}, describe(filepath.Join(plain, "here"), "../there"))
}
