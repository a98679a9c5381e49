package builder_test

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// replica starts another builder for the same namespace.
func (w *world) replica(lease string, configure func(*builder.Options)) *world {
	other := &world{T: w.T, namespace: w.namespace, repo: w.repo, registry: w.registry, publisher: w.publisher, lease: lease, configure: configure}
	other.start()
	return other
}

// awaitMark waits until the GitRepo has the mark of a webhook, or lacks it.
func (w *world) awaitMark(want bool) {
	w.Helper()
	wait.For(w, fmt.Sprint("a mark to be ", want), func() error {
		if repo := w.gitRepo(); metav1.HasAnnotation(repo.ObjectMeta, v1alpha1.PollNowAnnotation) != want {
			return fmt.Errorf("the annotations are %v", repo.Annotations)
		}
		return nil
	})
}

func TestAWebhookWorksWhicheverReplicaGetsIt(t *testing.T) {
	w := newWorld(t)
	commit := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	w.followRarely(v1alpha1.GitRepoSpec{DisablePolling: true})
	w.built(commit)
	must.Do(admin.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: w.meta("held"), Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("the-leader"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
	}}))
	standby := w.replica("held", nil)
	burstAt := func(receiver *world, value string) (commit string) {
		commit = w.push(gitserver.Files{"app/a.yaml": configMap("a", value)})
		for range 20 {
			wantEqual(t, "the answer", "200 sources to be polled: 1", receiver.hook("", "master"))
		}
		return commit
	}
	fetches := w.fetches.Load()
	wantEqual(t, "the generation", 1, w.built(burstAt(standby, "2")).ObservedGeneration)
	wantEqual(t, "fetches", 1, w.fetches.Load()-fetches)
	w.awaitMark(false)

	// A call that comes while no replica leads is kept for the next leader.
	w.stop()
	commit = burstAt(standby, "3")
	w.awaitMark(true)
	w.start()
	w.built(commit)
	w.awaitMark(false)

	shard := w.replica("", func(o *builder.Options) { o.Share.Shard = "other" })
	w.built(burstAt(shard, "4"))
}

func TestARegistrysNoticeBringsOnAPollOfItsOCIRepo(t *testing.T) {
	w := newWorld(t)
	w.opaqueSecret("hook", map[string]string{"registry": password})
	w.registry = registryserver.New(t, registryserver.Options{Notify: w.webhookURL + "/?token=" + password})
	first := w.pushSet(signer, "", "latest", map[string]string{"web": "1"})
	w.kind = v1alpha1.OCIRepoKind
	must.Do(admin.Create(t.Context(), &v1alpha1.OCIRepo{ObjectMeta: w.meta("shop"), Spec: v1alpha1.OCIRepoSpec{
		Repo: w.ciRepository().String(), WebhookSecret: "hook", DisablePolling: true, PollingInterval: &metav1.Duration{Duration: time.Hour},
	}}))
	w.built(revisionOf("latest", first))
	second := w.pushSet(signer, "", "latest", map[string]string{"web": "2"})
	wantEqual(t, "the generation", 1, w.built(revisionOf("latest", second)).ObservedGeneration)
	w.wantRunning(second)
}
