package builder_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func (w *world) gitRepo() *v1alpha1.GitRepo {
	repo := &v1alpha1.GitRepo{}
	must.Do(admin.Get(w.Context(), w.key("shop"), repo))
	return repo
}

// rollUp does the controller's part: it makes one condition true for a commit.
func (w *world) rollUp(commit, condition, message string) {
	repo := w.gitRepo()
	patch := client.MergeFrom(repo.DeepCopy())
	status := &repo.Status
	status.Commit, status.ObservedGeneration, status.ReadyClusters, status.DesiredReadyClusters = commit, repo.Generation, 412, 412
	status.Conditions = []v1alpha1.Condition{{Type: condition, Status: metav1.ConditionTrue, Reason: "Some", Message: message}}
	must.Do(admin.Status().Patch(w.Context(), repo, patch))
}

func TestTheAuthorIsToldOfEachChangeOfStateOnce(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var heard []string
	host := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var status struct{ State, Description string }
		switch {
		case !strings.HasPrefix(r.URL.Path, "/api/v3/repos/org/shop/statuses/"):
			http.StripPrefix("/org", w.gitServer).ServeHTTP(out, r)
		case r.Header.Get("Authorization") != "Bearer "+password || json.NewDecoder(r.Body).Decode(&status) != nil:
			out.WriteHeader(http.StatusUnauthorized)
		default:
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, fmt.Sprint(r.URL.Path[len(r.URL.Path)-40:], " ", status.State, " ", status.Description))
			out.WriteHeader(http.StatusCreated)
		}
	}))
	t.Cleanup(host.Close)
	var want []string
	hears := func(status string) {
		t.Helper()
		want = append(want, status)
		wait.For(t, status, func() error {
			told := w.gitRepo().Status.Notifications
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(heard, want) || len(told) == 0 || !strings.HasPrefix(status, told[0].Commit+" "+string(told[0].State)+" ") {
				return fmt.Errorf("the host heard %q, and the status is %+v", heard, told)
			}
			return nil
		})
	}
	first := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	w.opaqueSecret("gitcredential", map[string]string{"username": "ci", "password": password})
	w.follow("shop", v1alpha1.GitRepoSpec{
		Repo: host.URL + "/org/shop.git", ClientSecretName: "gitcredential",
		Notifications: []v1alpha1.Notification{{Type: v1alpha1.NotifyGitHub}, {Type: v1alpha1.NotifySlack, SecretName: "absent"}},
	})
	hears(first + " pending Deploying")
	if slack := w.gitRepo().Status.Notifications[1]; !strings.Contains(slack.Error, "Secret absent: it does not exist") {
		t.Errorf("a failed delivery shows as %+v", slack)
	}
	w.rollUp(first, v1alpha1.ConditionReady, "")
	hears(first + " success Ready on 412 of 412 clusters")

	w.restart()
	w.rollUp(first, v1alpha1.ConditionReconciling, "a pod restarts")
	second := w.push(gitserver.Files{"app/a.yaml": configMap("a", "2")})
	hears(second + " pending Deploying")
	w.rollUp(second, v1alpha1.ConditionStalled, "the quota is used up")
	hears(second + " failure the quota is used up")
}
