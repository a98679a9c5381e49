package webhook_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/builder/webhook"
)

const token = "s3cret-token"

// directory has one source, which follows the branch main if it is in git.
type directory struct {
	keys   []string
	secret webhook.Secret
	polls  int
}

func (d *directory) Subscribers(_ context.Context, push webhook.Push) ([]webhook.Subscriber, error) {
	if !slices.ContainsFunc(d.keys, func(key string) bool { return slices.Contains(push.Repositories, key) }) {
		return nil, nil
	}
	subscriber := webhook.Subscriber{Secret: d.secret}
	if push.Registry || slices.Contains(push.Refs, "refs/heads/main") {
		subscriber.Poll = func() { d.polls++ }
	}
	return []webhook.Subscriber{subscriber}, nil
}

func (d *directory) DefaultSecret(context.Context) (webhook.Secret, error) { return d.secret, nil }

// post sends headers as "Name: value". SIGNATURE stands for that of the body.
func (d *directory) post(target, body string, headers ...string) int {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(body))
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, strings.Replace(value, "SIGNATURE", hex.EncodeToString(mac.Sum(nil)), 1))
	}
	answer := httptest.NewRecorder()
	webhook.Handler{Directory: d}.ServeHTTP(answer, request)
	return answer.Code
}

const gitHubPush = `{"ref": "refs/heads/main", "before": "28e1879d", "after": "bffeb742", "commits": [{"id": "bffeb742"}], "repository": {"id": 1,
	"html_url": "https://git.example.com/Team/Shop", "clone_url": "https://git.example.com/Team/Shop.git", "ssh_url": "git@ssh.example.com:Team/Shop.git", "default_branch": "main"}}`

func TestEachSenderIsVerifiedAndMatched(t *testing.T) {
	gitHub := []string{"X-GitHub-Event: push", "X-Hub-Signature-256: sha256=SIGNATURE"}
	gogs := []string{"X-Gogs-Event: push", "X-Gogs-Signature: SIGNATURE"}
	gitea := slices.Concat(gitHub, gogs, []string{"X-Gitea-Event: push", "X-Gitea-Signature: SIGNATURE"})
	azure := `{"eventType": "git.push", "publisherId": "tfs", "resource": {"refUpdates": [{"name": "refs/heads/main", "newObjectId": "33b55f7c"}],
		"repository": {"name": "Shop", "project": {"name": "My Team"}, "defaultBranch": "refs/heads/main", "remoteUrl": "https://org.visualstudio.com/DefaultCollection/My%20Team/_git/Shop"}}}`
	azureLogin := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(":"+token))
	for name, c := range map[string]struct {
		repo, key, query, body string
		headers                []string
	}{
		"GitHub": {repo: "https://me@GIT.example.com:8443/team/shop.git/", key: "github", body: gitHubPush, headers: gitHub},
		"GitHub as a form": {
			repo: "git@git.example.com:team/shop", key: "github", body: url.Values{"payload": {gitHubPush}}.Encode(),
			headers: append([]string{"Content-Type: application/x-www-form-urlencoded"}, gitHub...),
		},
		"Gogs":                     {repo: "ssh://git@ssh.example.com:2222/team/shop", key: "gogs", body: gitHubPush, headers: gogs},
		"Gitea":                    {repo: "https://git.example.com/team/shop", key: "gitea", body: gitHubPush, headers: gitea},
		"Gitea with the key, gogs": {repo: "https://git.example.com/team/shop", key: "gogs", body: gitHubPush, headers: gitea},
		"Forgejo":                  {repo: "https://git.example.com/team/shop", key: "gitea", body: gitHubPush, headers: []string{"X-Forgejo-Event: push", "X-Forgejo-Signature: SIGNATURE"}},
		"GitLab": {
			repo: "git@git.example.com:team/sub/shop.git", key: "gitlab", headers: []string{"X-Gitlab-Event: Push Hook", "X-Gitlab-Token: " + token},
			body: `{"object_kind": "push", "ref": "refs/heads/main", "project": {"id": 15, "web_url": "https://git.example.com/team/sub/shop", "default_branch": "main"}}`,
		},
		"Bitbucket Cloud": {
			repo: "git@bitbucket.org:team/shop.git", key: "bitbucket", headers: []string{"X-Event-Key: repo:push", "X-Hook-UUID: {" + token + "}"},
			body: `{"repository": {"links": {"html": {"href": "https://bitbucket.org/team/shop"}}},
				"push": {"changes": [{"new": null, "old": {"type": "tag", "name": "v1"}}, {"new": {"type": "branch", "name": "main"}, "old": null}]}}`,
		},
		"Bitbucket Server": {
			repo: "https://git.example.com/scm/team/shop.git", key: "bitbucket-server", headers: []string{"X-Event-Key: repo:refs_changed", "X-Hub-Signature: sha256=SIGNATURE"},
			body: `{"eventKey": "repo:refs_changed", "changes": [{"refId": "refs/heads/main", "type": "UPDATE"}], "repository": {"slug": "shop", "links": {"clone": [
				{"href": "ssh://git@git.example.com:7999/team/shop.git", "name": "ssh"}, {"href": "https://git.example.com/scm/team/shop.git", "name": "http"}]}}}`,
		},
		"Bitbucket Server without links": {
			repo: "ssh://git@git.example.com:7999/team/shop.git", key: "bitbucket-server", headers: []string{"X-Event-Key: repo:refs_changed", "X-Hub-Signature: sha256=SIGNATURE"},
			body: `{"eventKey": "repo:refs_changed", "changes": [{"ref": {"id": "refs/heads/main", "type": "BRANCH"}}], "repository": {"slug": "shop", "project": {"key": "TEAM"}}}`,
		},
		"Bitbucket Cloud with a secret": {
			repo: "https://me@bitbucket.org/team/shop.git", key: "bitbucket", headers: []string{"X-Event-Key: repo:push", "X-Hook-UUID: 1", "X-Hub-Signature: sha256=SIGNATURE"},
			body: `{"repository": {"links": {"html": {"href": "https://bitbucket.org/team/shop"}}}, "push": {"changes": [{"new": {"type": "branch", "name": "main"}}]}}`,
		},
		"Azure DevOps, in a project of the same name": {
			repo: "https://dev.azure.com/org/Shop/_git/Shop", key: "azure-password", body: strings.Replace(azure, "My%20Team/", "", 1), headers: []string{azureLogin},
		},
		"Azure DevOps":                 {repo: "git@ssh.dev.azure.com:v3/org/My%20Team/Shop", key: "azure-password", body: azure, headers: []string{"X-Vss-Activityid: 1", azureLogin}},
		"Azure DevOps without headers": {repo: "https://org@dev.azure.com/org/My%20Team/_git/Shop", key: "azure-password", body: azure, headers: []string{azureLogin}},
		"Distribution": {
			repo: "oci://registry.example.com:5000/team/shop:prod", key: "registry", headers: []string{"Authorization: Bearer " + token},
			body: `{"events": [{"action": "push", "target": {"repository": "team/shop", "tag": "prod"}, "request": {"host": "registry.example.com:5000"}}]}`,
		},
		"Harbor": {
			repo: "oci://registry.example.com/team/shop", key: "registry", headers: []string{"Authorization: " + token},
			body: `{"type": "PUSH_ARTIFACT", "event_data": {"resources": [{"tag": "prod", "resource_url": "registry.example.com/team/shop@sha256:954b"}]}}`,
		},
		"Harbor as CloudEvents": {
			repo: "oci://registry.example.com/team/shop", key: "registry", headers: []string{"Authorization: " + token},
			body: `{"specversion": "1.0", "type": "harbor.artifact.pushed", "data": {"resources": [{"resource_url": "registry.example.com/team/shop:prod"}]}}`,
		},
		"Docker Hub": {repo: "oci://registry-1.docker.io/team/shop", key: "registry", query: "?token=" + token, body: `{"push_data": {"tag": "prod"}, "repository": {"repo_name": "team/shop"}}`},
		"Quay":       {repo: "oci://quay.io/team/shop", key: "registry", query: "?token=" + token, body: `{"repository": "team/shop", "docker_url": "quay.io/team/shop", "updated_tags": ["prod"]}`},
		"GitHub Packages": {
			repo: "oci://ghcr.io/team/shop", key: "github", headers: []string{"X-GitHub-Event: package", gitHub[1]},
			body: `{"action": "published", "package": {"package_version": {"package_url": "ghcr.io/team/shop:prod"}}, "repository": {"id": 1}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			keys := webhook.Keys(c.repo)
			if strings.HasPrefix(c.repo, "oci://") {
				keys = []string{webhook.RegistryKey(c.repo)}
			}
			for _, try := range []struct {
				directory
				status, polls int
			}{
				{directory{keys: keys, secret: webhook.Secret{c.key: []byte(token + "\n")}}, http.StatusOK, 1},
				{directory{keys: keys}, http.StatusOK, 1},
				{directory{keys: webhook.Keys(c.repo + "-other"), secret: webhook.Secret{c.key: []byte(token)}}, http.StatusOK, 0},
				{directory{keys: keys, secret: webhook.Secret{c.key: []byte("other")}}, http.StatusUnauthorized, 0},
				{directory{keys: keys, secret: webhook.Secret{}}, http.StatusUnauthorized, 0},
			} {
				if status := try.post("/any/path"+c.query, c.body, c.headers...); status != try.status || try.directory.polls != try.polls {
					t.Errorf("got %d for %+v", status, try)
				}
			}
		})
	}
}

func TestGitLabsSigningTokenCoversTheIDAndTheTime(t *testing.T) {
	const body = `{"ref": "refs/heads/main", "project": {"web_url": "https://git.example.com/team/shop"}}`
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("id.1790000000." + body))
	signature := "webhook-signature: v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	d := &directory{keys: webhook.Keys("git@git.example.com:team/shop"), secret: webhook.Secret{"gitlab": []byte("whsec_" + base64.StdEncoding.EncodeToString([]byte(token)))}}
	for timestamp, want := range map[string]int{"1790000000": http.StatusOK, "1790000001": http.StatusUnauthorized} {
		if got := d.post("/", body, "X-Gitlab-Event: Push Hook", "webhook-id: id", "webhook-timestamp: "+timestamp, signature); got != want {
			t.Errorf("at %s: got %d, want %d", timestamp, got, want)
		}
	}
}

func TestCallsThatCauseNoPoll(t *testing.T) {
	d := &directory{keys: []string{"git.example.com/team/shop"}}
	for name, c := range map[string]struct {
		body, header string
		want         int
	}{
		"a ping":         {`{"zen": "Keep it simple.", "repository": {"html_url": "https://git.example.com/team/shop"}}`, "X-GitHub-Event: ping", http.StatusOK},
		"a test":         {`{"test": true}`, "X-Event-Key: diagnostics:ping", http.StatusOK},
		"another branch": {strings.Replace(gitHubPush, "heads/main", "heads/topic", 1), "X-GitHub-Event: push", http.StatusOK},
		"a pull":         {`{"events": [{"action": "pull", "target": {"repository": "team/shop"}, "request": {"host": "git.example.com"}}]}`, "Accept: */*", http.StatusOK},
		"no JSON":        {"<html>", "X-GitHub-Event: push", http.StatusBadRequest},
		"a stranger":     {"{}", "Accept: */*", http.StatusBadRequest},
		"too large":      {gitHubPush + strings.Repeat(" ", webhook.DefaultMaxBodyBytes), "X-GitHub-Event: push", http.StatusRequestEntityTooLarge},
	} {
		if got := d.post("/", c.body, c.header); got != c.want || d.polls > 0 {
			t.Errorf("%s: got %d and %d polls, want %d", name, got, d.polls, c.want)
		}
	}
	answer := httptest.NewRecorder()
	if (webhook.Handler{Directory: d}).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)); answer.Code != http.StatusMethodNotAllowed {
		t.Errorf("GET gave %d", answer.Code)
	}
}
