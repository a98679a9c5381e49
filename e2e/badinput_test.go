package e2e_test

import (
	"testing"

	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

func TestAMistakeInAGitRepoShowsChangesNothingAndRecovers(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		mistake func(*v1alpha1.GitRepoSpec)
		reason  v1alpha1.Reason
		// words are the cause and the next step.
		words []string
	}{
		"wrong-url": {
			func(spec *v1alpha1.GitRepoSpec) { spec.Repo = shared.Git.URL + "/typo.git" },
			v1alpha1.ReasonRepositoryNotFound, []string{"typo.git", "check the URL"},
		},
		"wrong-branch": {
			func(spec *v1alpha1.GitRepoSpec) { spec.Branch = "mian" },
			v1alpha1.ReasonRefNotFound, []string{"mian", "correct the branch"},
		},
		"wrong-path": {
			func(spec *v1alpha1.GitRepoSpec) { spec.Paths = []string{"wbe"} },
			v1alpha1.ReasonPathNotFound, []string{"wbe", `did you mean "web"`},
		},
		"no-resources": {
			func(spec *v1alpha1.GitRepoSpec) { spec.Paths = []string{"docs"} },
			v1alpha1.ReasonNoResources, []string{"docs", "add manifests"},
		},
		"no-such-label": {
			func(spec *v1alpha1.GitRepoSpec) { spec.Targets = selecting(map[string]string{"name": "lcoal"}) },
			v1alpha1.ReasonNoTargets, []string{"name=lcoal", "--show-labels"},
		},
		"no-such-group": {
			func(spec *v1alpha1.GitRepoSpec) {
				spec.Targets = []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterGroup: "no-group"}}}
			},
			v1alpha1.ReasonClusterGroupMissing, []string{"no-group", "create it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := healthySource(t, name)
			good := s.get().Spec
			s.edit(test.mistake)
			s.awaitProblem(test.reason, test.words...)
			flush(t, s.key.Namespace, name+"-flush")
			s.wantUntouched()

			s.edit(func(spec *v1alpha1.GitRepoSpec) { *spec = good })
			s.awaitReady(1)
			s.wantUntouched()
		})
	}
}

// The GitRepo is right from the start, and the world around it catches up.
func TestANewGitRepoWaitsForEachThingItLacks(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "early")
	url := s.box.Git.URL + "/later.git"
	publish := func(branch string, files gitserver.Files) {
		s.push(files)
		_, err := s.repo.Git(t.Context(), "push", url, "HEAD:refs/heads/"+branch)
		must.OK(t, err)
	}
	s.repo.URL = url
	s.create(v1alpha1.GitRepoSpec{Branch: "release", Paths: []string{"web"}, Targets: selecting(map[string]string{"early": "yes"})})
	s.awaitProblem(v1alpha1.ReasonRepositoryNotFound, "later.git")
	publish("main", gitserver.Files{"README.md": "Nothing yet.\n"})
	s.awaitProblem(v1alpha1.ReasonRefNotFound, "release")
	publish("release", nil)
	s.awaitProblem(v1alpha1.ReasonPathNotFound, "web")
	publish("release", gitserver.Files{"web/README.md": "Nothing yet.\n"})
	s.awaitProblem(v1alpha1.ReasonNoResources, "web")
	publish("release", s.app("web", "one"))
	s.awaitProblem(v1alpha1.ReasonNoTargets, "early=yes")
	label(t, s.box.Hub, "early=yes")
	s.awaitReady(1)
	s.wantUntouched()
}

func TestBrokenYAMLShowsChangesNothingAndRecovers(t *testing.T) {
	t.Parallel()
	s := healthySource(t, "broken-yaml")
	for _, file := range []string{"web/config.yaml", "web/fleet.yaml"} {
		files := s.app("web", "two")
		files[file] = "first: line\nsecond: line: again\n"
		s.push(files)
		s.awaitProblem(bundle.ReasonInvalidYAML, file+":2")
		s.wantUntouched()
	}
	s.push(s.app("web", "two"))
	s.awaitReady(1)
	s.wantApps(apps{"web": {2, "two"}})
}

// forge publishes another version of the app of a [healthySource], to a repository of its own.
func (s *source) forge(repository string, key sandbox.Key) oci.DigestRef {
	s.t.Helper()
	dir := writeFiles(s.t, s.app("web", "forged"))
	ref, err := s.box.PushBundle(s.t.Context(), dir, "web", s.box.Registry.Host+"/"+repository, key)
	must.OK(s.t, err)
	return ref
}

func strangersKey(t *testing.T) sandbox.Key {
	t.Helper()
	key, err := sandbox.NewKey(t.TempDir())
	must.OK(t, err)
	return key
}

func TestAnArtifactSignedByAnotherKeyIsRefused(t *testing.T) {
	t.Parallel()
	s := healthySource(t, "other-key")
	good := s.bundles()["web"].Spec.Artifact
	forged := s.forge("stranger/other-key", strangersKey(t))
	must.OK(t, s.box.PointAt(t.Context(), s.bundles()["web"], forged))
	s.awaitProblem(v1alpha1.ReasonUntrustedSigner, oci.Short(forged.Digest))
	s.wantUntouched()

	ref, err := oci.ParseDigestRef(good.Repository + "@" + good.Digest)
	must.OK(t, err)
	must.OK(t, s.box.PointAt(t.Context(), s.bundles()["web"], ref))
	s.awaitReady(1)
	s.wantUntouched()
}

func TestAnUnsignedArtifactIsRefusedUntilItIsSigned(t *testing.T) {
	t.Parallel()
	s := healthySource(t, "unsigned")
	signed := s.forge("stranger/signed", strangersKey(t))
	unsigned := oci.Repository{Host: signed.Repository.Host, Path: "stranger/unsigned"}.At(signed.Digest)
	copyWithoutSignatures(t, signed, unsigned)
	must.OK(t, s.box.PointAt(t.Context(), s.bundles()["web"], unsigned))
	s.awaitProblem(v1alpha1.ReasonWaitArtifact, oci.Short(unsigned.Digest), "sign")
	s.wantUntouched()

	if got := s.forge(unsigned.Repository.Path, s.box.Key); got != unsigned {
		t.Fatalf("the same files were published as %s, then as %s", unsigned, got)
	}
	s.awaitApps(apps{"web": {2, "forged"}})
	// What runs is now trusted, but it is not what git holds.
	s.awaitProblem(v1alpha1.ReasonBundleEdited, "unsigned-web")

	s.push()
	s.awaitReady(1)
	s.wantApps(apps{"web": {3, "one"}})
}

func copyWithoutSignatures(t *testing.T, from, to oci.DigestRef) {
	t.Helper()
	open := func(ref oci.DigestRef) *remote.Repository {
		repository, err := remote.NewRepository(ref.Repository.String())
		must.OK(t, err)
		repository.PlainHTTP = true
		return repository
	}
	_, err := oras.Copy(t.Context(), open(from), from.Digest.String(), open(to), "", oras.DefaultCopyOptions)
	must.OK(t, err)
}

func TestABrokenImageIsNotReady(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "workloads")
	s.push(gitserver.Files{"fleet.yaml": s.fleetYAML(""), "workloads.yaml": workloads("broken")})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitProblem(v1alpha1.ReasonObjectsNotReady, "Deployment")

	s.push(gitserver.Files{"workloads.yaml": workloads("1.0")})
	s.awaitReady(1)
}

// workloads returns one of each kind that the stand-in for nodes reports on. tag is that of the Deployment's image.
func workloads(tag string) string {
	const (
		containers = "containers: [{name: main, image: 'app:1.0'}]"
		replicated = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {"
	)
	return `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {` + replicated + `containers: [{name: main, image: 'app:` + tag + `'}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {` + replicated + containers + `}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {` + replicated + containers + `}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, ` + containers + `}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {` + containers + `}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
`
}
