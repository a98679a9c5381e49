package builder_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/builder/sweep"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// swept is a world with the GitRepo "shop", whose sweeps the test makes itself.
type swept struct {
	*world
	*sweep.Sweeper
	log      strings.Builder
	versions map[string]oci.DigestRef
	set      oci.DigestRef
}

func newSwept(t *testing.T) *swept {
	s := &swept{world: newWorld(t), versions: map[string]oci.DigestRef{}}
	own := func(repository oci.Repository) *registry.Client {
		if !strings.HasPrefix(repository.String(), s.registry.Host+"/fleet/"+s.namespace+"/") {
			return nil
		}
		return s.publisher.Client
	}
	s.Sweeper = &sweep.Sweeper{
		Hub: admin, Signer: signer, Guard: &sweep.Guard{}, Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		Clients: func(context.Context) (keyring.Registries, error) { return own, nil },
	}
	s.follow("shop", v1alpha1.GitRepoSpec{})
	return s
}

// release builds each version in turn. Its content is this world's alone, since a sweep reads the whole hub.
func (s *swept) release(versions ...string) {
	for _, version := range versions {
		report := s.built(s.push(map[string]string{"config.yaml": configMap(s.namespace, version)}))
		s.versions[version], s.set = refOf(s.bundles()["shop"]), must.Get(oci.ParseDigestRef(report.Set))
	}
}

// wantAfterSweep compares the versions that the registry has whole after a sweep, given with spaces between.
func (s *swept) wantAfterSweep(want string) {
	s.Helper()
	s.Sweep(s.Context())
	wantEqual(s.T, "versions in the registry", want, s.whole())
}

func (s *swept) whole() string {
	var found []string
	for version := 'a'; version <= 'z'; version++ {
		if ref, ok := s.versions[string(version)]; ok && must.Get(s.publisher.Whole(s.Context(), ref, s.namespace)) {
			found = append(found, string(version))
		}
	}
	return strings.Join(found, " ")
}

// record makes a cluster's record hold one version, and an answer to it or to an earlier one.
func (s *swept) record(version string, stamp int64, line v1alpha1.EntryStatus) {
	record := &v1alpha1.ClusterRecord{ObjectMeta: s.meta("record")}
	_ = admin.Delete(s.Context(), record)
	line.Bundle = s.namespace + "/shop"
	record.Spec.Entries = []v1alpha1.Entry{{Bundle: line.Bundle, Artifact: s.versions[version].String(), Stamp: stamp}}
	must.Do(admin.Create(s.Context(), record))
	record.Status.Entries = []v1alpha1.EntryStatus{line}
	must.Do(admin.Status().Update(s.Context(), record))
}

func TestASweepKeepsWhatIsNamedTaggedOrNotOurs(t *testing.T) {
	s := newSwept(t)
	s.release("a", "b", "c", "d", "e")
	s.record("b", 5, v1alpha1.EntryStatus{Stamp: 5, State: v1alpha1.StateReady})
	history := &appsv1.ControllerRevision{ObjectMeta: s.meta("undo"), Data: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"digest":%q}`, s.versions["c"].Digest)}}
	history.Labels = map[string]string{protocol.RevisionLabel: "true"}
	must.Do(admin.Create(t.Context(), history))
	name := s.versions["d"].Repository
	repository := s.publisher.Client.Repository(name)
	must.Do(repository.PushManifest(t.Context(), must.Get(repository.Manifest(t.Context(), s.versions["d"].Digest)), "audited"))
	content := s.content("shop")
	content.Config.Name = "another"
	stranger := publish.Publisher{Client: s.publisher.Client, Signer: newSigner()}
	foreign := must.Get(stranger.Publish(t.Context(), publish.Source{Repository: name}, []publish.Bundle{{Path: ".", Content: content}})).Set

	s.Grace = time.Hour
	s.wantAfterSweep("a b c d e")
	s.wantAfterSweep("a b c d e")
	s.Grace = 0
	s.wantAfterSweep("b c d e")
	wantEqual(t, "another's set is whole", true, must.Get(stranger.Whole(t.Context(), foreign, "")))
	wantEqual(t, "the newest set is whole", true, must.Get(s.publisher.Whole(t.Context(), s.set, s.namespace)))
	writes := len(s.registry.Writes())
	s.wantAfterSweep("b c d e")
	wantEqual(t, "writes of a second sweep", writes, len(s.registry.Writes()))
}

func TestASweepKeepsWhatMayRunWithoutTheHubsNamingIt(t *testing.T) {
	s := newSwept(t)
	s.release("a", "b")
	s.record("b", 5, v1alpha1.EntryStatus{Stamp: 5, State: v1alpha1.StateWaitApplied, Reason: v1alpha1.ReasonHubRewound})
	s.wantAfterSweep("a b")

	// A cluster that stopped answering may run what was there before, and nothing that came later.
	answered := time.Now().UnixMicro()
	s.record("b", answered+1, v1alpha1.EntryStatus{Stamp: answered, State: v1alpha1.StateNotReady})
	s.wantAfterSweep("a b")
	s.release("c", "d")
	s.wantAfterSweep("a b d")

	cluster := &v1alpha1.Cluster{ObjectMeta: s.meta("edge")}
	must.Do(admin.Create(t.Context(), cluster))
	cluster.Status.Agent.Orphans = []string{s.namespace + "/renamed"}
	must.Do(admin.Status().Update(t.Context(), cluster))
	s.release("e")
	s.record("e", 9, v1alpha1.EntryStatus{Stamp: 9, State: v1alpha1.StateReady})
	s.wantAfterSweep("a b d e")
	s.release("f", "g")
	s.wantAfterSweep("a b d e g")

	must.Do(admin.Delete(t.Context(), cluster))
	s.gitServer.Down()
	s.fails(v1alpha1.ReasonConnectionFailed, "")
	s.wantAfterSweep("a b d e g")
	must.Do(s.gitServer.Up())
	s.report("shop", "a poll", func(r *v1alpha1.SourceBuild) bool { return r.FetchError == nil })
	s.wantAfterSweep("e g")
}

func TestASweepYieldsToABuildAndNamesARefusalOnce(t *testing.T) {
	s := newSwept(t)
	s.release("a", "b")
	end := s.Guard.Build(s.key("shop"))
	s.wantAfterSweep("a b")
	end("")

	storage := *s.storage.Load()
	var during func(http.ResponseWriter, *http.Request) bool
	s.storage.Store(new(http.Handler(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !during(out, r) {
			storage.ServeHTTP(out, r)
		}
	}))))
	during = func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/tags/list") { // A whole build, after the hub was read.
			s.Guard.Build(s.key("shop"))("")
		}
		return false
	}
	s.wantAfterSweep("a b")

	during = func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			out.WriteHeader(http.StatusMethodNotAllowed)
		}
		return r.Method == http.MethodDelete
	}
	s.wantAfterSweep("a b")
	s.release("c")
	s.wantAfterSweep("a b c")
	if log := s.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "does not allow deletes") || !strings.Contains(log, s.registry.Host) {
		t.Errorf("the log is not one line about the refusal:\n%s", log)
	}
	s.storage.Store(&storage)
	s.wantAfterSweep("c")
}

func TestRevertsSurviveABuilderThatSweepsAllTheTime(t *testing.T) {
	s := newSwept(t)
	s.configure = func(o *builder.Options) { o.PruneAfter = 400 * time.Millisecond }
	s.restart()
	for _, version := range strings.Fields("a b a b a") {
		s.release(version)
		wantEqual(t, version+" is whole", true, strings.Contains(s.whole(), version))
	}
	wait.For(t, "the old version's removal", func() error {
		if whole := s.whole(); whole != "a" {
			return errors.New("the registry has " + whole)
		}
		return nil
	})
	s.release("b")
	wantEqual(t, "the removed version is published again", true, strings.Contains(s.whole(), "b"))
}
