package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/notify"
	"github.com/fleet/fleet/internal/testbed/must"
)

const token = "s3cret-token"

func TestEachTypeGetsItsOwnRequest(t *testing.T) {
	event := notify.Event{Namespace: "team", Name: "shop", Repo: "r", Commit: "0123456789", State: v1alpha1.DeployFailure, Reason: "InvalidYAML", Message: "<!here>"}
	const status = `{"state":"failure","context":"fleet/team/shop","description":"\u003c!here\u003e"}`
	const whole = `{"namespace":"team","name":"shop","repo":"r","commit":"0123456789","state":"failure","reason":"InvalidYAML","message":"\u003c!here\u003e","readyClusters":0,"desiredClusters":0}`
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(whole))
	type request struct{ Path, Proof, Body string }
	got := make(chan request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- request{r.URL.EscapedPath(), r.Header.Get("Authorization") + r.Header.Get("X-Fleet-Signature-256"), string(body)}
		w.WriteHeader(http.StatusCreated)
	}))
	defer server.Close()
	gitLab := request{"/api/v4/projects/org%2Fsub%2Fapp/statuses/0123456789", "Bearer " + token, strings.Replace(status, "failure", "failed", 1)}
	for _, c := range []struct {
		kind      v1alpha1.NotificationType
		repo, url string
		want      request
	}{
		{v1alpha1.NotifyGitHub, "/org/app.git", "", request{"/api/v3/repos/org/app/statuses/0123456789", "Bearer " + token, status}},
		{v1alpha1.NotifyGitea, "/git/org/app", "", request{"/git/api/v1/repos/org/app/statuses/0123456789", "token " + token, status}},
		{v1alpha1.NotifyGitLab, "/org/sub/app.git", "", gitLab},
		{v1alpha1.NotifyGitLab, "/lab/org/sub/app.git", server.URL + "/lab/api/v4/", request{"/lab" + gitLab.Path, gitLab.Proof, gitLab.Body}},
		{v1alpha1.NotifyWebhook, "/a", server.URL + "/hook", request{"/hook", "sha256=" + hex.EncodeToString(mac.Sum(nil)), whole}},
		{v1alpha1.NotifySlack, "/a", server.URL + "/T0/B0", request{"/T0/B0", "", `{"text":"GitRepo team/shop at 0123456: failure. \u0026lt;!here\u0026gt;","mrkdwn":false}`}},
	} {
		repo, _ := git.ParseURL(server.URL + c.repo)
		must.OK(t, (notify.Target{Type: c.kind, URL: c.url, Token: token, Repo: repo}).Send(t.Context(), event))
		if diff := cmp.Diff(c.want, <-got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.kind, diff)
		}
	}
}

func TestADescriptionKeepsToGitHubsRules(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var status struct{ Description string }
		if json.NewDecoder(r.Body).Decode(&status) != nil || len([]rune(status.Description)) > 140 || !strings.HasPrefix(status.Description, "é?.yaml") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	defer server.Close()
	repo, _ := git.ParseURL(server.URL + "/org/app")
	if err := (notify.Target{Type: v1alpha1.NotifyGitHub, Repo: repo}).Send(t.Context(), notify.Event{Message: strings.Repeat("é🚀.yaml ", 50)}); err != nil {
		t.Error(err)
	}
}

func TestRefusalsAreErrorsThatShowNoSecret(t *testing.T) {
	for _, c := range []struct {
		kind       v1alpha1.NotificationType
		status     int
		body, want string
	}{
		{v1alpha1.NotifyGitLab, http.StatusBadRequest, `{"message": "Cannot transition status via :enqueue from :pending"}`, ""},
		{v1alpha1.NotifyGitHub, http.StatusUnauthorized, `{"message": "Bad credentials ` + token + `"}`, "401"},
		{v1alpha1.NotifySlack, http.StatusNotFound, "no_service", "404"},
		{v1alpha1.NotifyWebhook, http.StatusTemporaryRedirect, "", "307"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, c.body, c.status)
		}))
		err := notify.Target{Type: c.kind, URL: server.URL + "/" + token, Token: token}.Send(t.Context(), notify.Event{})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), token)) {
			t.Errorf("%s: got %v, want %q", c.kind, err, c.want)
		}
		server.Close()
	}
}

func TestAFailedPollIsNotHeldAgainstACommit(t *testing.T) {
	repo := &v1alpha1.GitRepo{}
	repo.Status.Commit = "abc"
	repo.Status.Build = &v1alpha1.SourceBuild{Revision: "abc", FetchError: &v1alpha1.Problem{Reason: v1alpha1.ReasonFetchTimeout}}
	repo.Status.Conditions = []v1alpha1.Condition{{Type: v1alpha1.ConditionStalled, Status: "True"}, {Type: v1alpha1.ConditionGitPolling, Status: "False"}}
	event, _ := notify.EventOf(repo)
	for kind, want := range map[v1alpha1.NotificationType]bool{v1alpha1.NotifyGitHub: false, v1alpha1.NotifySlack: true} {
		if event.NewTo(v1alpha1.NotificationStatus{Notification: v1alpha1.Notification{Type: kind}, Commit: "abc", State: v1alpha1.DeploySuccess}) != want {
			t.Errorf("%s is told of %+v: %v", kind, event, !want)
		}
	}
	repo.Status.Build.FetchError = nil
	if event, settled := notify.EventOf(repo); settled {
		t.Errorf("the conditions of the failed poll gave %+v", event)
	}
}
