package builder_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// followRarely creates the GitRepo "shop", which no poll will move while the test runs.
func (w *world) followRarely(spec v1alpha1.GitRepoSpec) {
	if spec.Repo == "" {
		spec.Repo = w.repo.URL
	}
	spec.PollingInterval = &metav1.Duration{Duration: time.Hour}
	must.Do(admin.Create(w.Context(), &v1alpha1.GitRepo{ObjectMeta: w.meta("shop"), Spec: spec}))
}

func (w *world) opaqueSecret(name string, data map[string]string) {
	must.Do(admin.Create(w.Context(), &corev1.Secret{ObjectMeta: w.meta(name), StringData: data}))
}

func TestAChangedSecretIsTriedWithoutWaitingForAPoll(t *testing.T) {
	w := newWorld(t)
	w.private.Store(true)
	commit := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	w.followRarely(v1alpha1.GitRepoSpec{ClientSecretName: "login"})
	w.fails(v1alpha1.ReasonInvalidSecret, "does not exist")
	w.opaqueSecret("login", nil)
	for _, c := range []struct {
		data   map[string]string
		reason v1alpha1.Reason
		text   string
	}{
		{map[string]string{"username": "ci", "password": "expired"}, v1alpha1.ReasonAuthenticationFailed, "refused the credential"},
		{map[string]string{"token": password}, v1alpha1.ReasonInvalidSecret, "holds no credential"},
		{map[string]string{"tls.crt": password}, v1alpha1.ReasonInvalidSecret, "tls.crt and tls.key"},
		{map[string]string{"github_app_id": "1", "github_app_private_key": password}, v1alpha1.ReasonInvalidSecret, "lacks github_app_installation_id"},
	} {
		edit(w, "login", func(secret *corev1.Secret) { secret.Data, secret.StringData = nil, c.data })
		w.fails(c.reason, c.text)
	}
	edit(w, "login", func(secret *corev1.Secret) {
		secret.Data, secret.StringData = nil, map[string]string{"username": "ci", "password": password}
	})
	w.built(commit)
}

func TestAWorkingSourceTriesItsChangedSecretAndWritesOnlyIfThatFails(t *testing.T) {
	w := newWorld(t)
	w.private.Store(true)
	w.opaqueSecret("login", map[string]string{"username": "ci", "password": password})
	commit := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	w.followRarely(v1alpha1.GitRepoSpec{ClientSecretName: "login", DisablePolling: true})
	w.built(commit)
	w.push(gitserver.Files{"app/a.yaml": configMap("a", "2")}) // Trying a Secret must not move the GitRepo.
	set := func(key, value string) {
		edit(w, "login", func(secret *corev1.Secret) { secret.Data[key] = []byte(value) })
	}
	version := w.gitRepo().ResourceVersion
	for _, user := range []string{"second", "third"} { // The second poll shows that the first has ended.
		listings := w.listings.Load()
		set("username", user)
		w.awaitCount("listings", listings+1, &w.listings)
	}
	wantEqual(t, "the GitRepo's version", version, w.gitRepo().ResourceVersion)
	set("password", "expired")
	w.fails(v1alpha1.ReasonAuthenticationFailed, "refused the credential")
	set("password", password)
	w.built(commit)
}

func TestRanchersCAIsTrusted(t *testing.T) {
	w := newWorld(t)
	commit := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	secure := httptest.NewUnstartedServer(w.gitServer)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	w.followRarely(v1alpha1.GitRepoSpec{Repo: secure.URL + "/shop"})
	w.fails(v1alpha1.ReasonTLSFailed, "caBundle")
	rancher := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "cattle-system", Name: "tls-ca-additional"},
		Data:       map[string][]byte{"ca-additional.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})},
	}
	_ = admin.Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cattle-system"}}) // An earlier run may have.
	must.Do(admin.Create(w.Context(), rancher))
	defer func() { must.Do(admin.Delete(w.Context(), rancher)) }()
	w.built(commit)
}

func TestPollsSpareTheHubAndACommitCostsTheRegistryOnlyItsBundle(t *testing.T) {
	w := newWorld(t)
	const bundles = 20
	files := gitserver.Files{}
	for i := range bundles {
		files[fmt.Sprintf("app%d/a.yaml", i)] = configMap(fmt.Sprintf("a%d", i), "1")
	}
	w.opaqueSecret("gitcredential", map[string]string{"username": "ci", "password": password})
	commit := w.push(files)
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"app*"}})
	w.built(commit)
	w.idle()
	began, reads, requests := time.Now(), w.hubReads.Load(), len(w.registry.Requests())
	w.idle()
	// Rancher's two CAs are looked for once a minute, and the credential is looked at once a second.
	if made := int(w.hubReads.Load() - reads); made > 4+int(time.Since(began)/time.Second) {
		t.Errorf("idle polls read the hub %d times", made)
	}
	w.built(w.push(gitserver.Files{"app0/a.yaml": configMap("a0", "2")}))
	if made := len(w.registry.Requests()) - requests; made > 4*bundles {
		t.Errorf("the commit cost the registry %d requests", made)
	}
}

// hook posts GitLab's notice of a push, and returns the answer.
func (w *world) hook(token, branch string) string {
	body := fmt.Sprintf(`{"ref": "refs/heads/%s", "after": %q, "project": {"git_http_url": %q, "default_branch": "master"}}`, branch, strings.Repeat("a", 40), w.repo.URL)
	request := must.Get(http.NewRequestWithContext(w.Context(), http.MethodPost, w.webhookURL, strings.NewReader(body)))
	request.Header.Set("X-Gitlab-Event", "Push Hook")
	request.Header.Set("X-Gitlab-Token", token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprintf("%d %s", response.StatusCode, strings.TrimSpace(string(must.Get(io.ReadAll(response.Body)))))
}

func TestAWebhookBringsOnAPollAndABurstMakesOneBuild(t *testing.T) {
	w := newWorld(t)
	w.opaqueSecret("gitjob-webhook", map[string]string{"gitlab": "for-the-others"})
	commit := w.push(gitserver.Files{"app/a.yaml": configMap("a", "1")})
	w.followRarely(v1alpha1.GitRepoSpec{DisablePolling: true, WebhookSecret: "hook"})
	w.built(commit)
	const refusal = "401 the call does not match the key gitlab of the webhook Secret"
	wantEqual(t, "without the Secret", refusal, w.hook(password, "master"))
	w.opaqueSecret("hook", map[string]string{"gitlab": password})
	wait.For(t, "a push to another branch to be ignored", func() error {
		if answer := w.hook(password, "topic"); answer != "200 sources to be polled: 0" {
			return fmt.Errorf("the answer is %s", answer)
		}
		return nil
	})
	wantEqual(t, "with the default Secret's token", refusal, w.hook("for-the-others", "master"))

	commit, fetches := w.push(gitserver.Files{"app/a.yaml": configMap("a", "2")}), w.fetches.Load()
	for range 20 {
		wantEqual(t, "the answer", "200 sources to be polled: 1", w.hook(password, "master"))
	}
	wantEqual(t, "the generation", 1, w.built(commit).ObservedGeneration)
	wantEqual(t, "fetches", 1, w.fetches.Load()-fetches)
}
