package bench

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

const (
	webhookToken  = "benchmark"
	webhookSecret = "{apiVersion: v1, kind: Secret, metadata: {name: gitjob-webhook, namespace: " + v1alpha1.SystemNamespace +
		"}, stringData: {github: " + webhookToken + "}}"
	progressInterval = 30 * time.Second
)

// source is a git repository, and the GitRepo that sends it to every cluster of a namespace.
type source struct {
	rig  *rig
	repo *gitserver.Repo
	key  client.ObjectKey
	// commit is the last that was pushed.
	commit string
}

func (g *rig) newSource(ctx context.Context, namespace, name string) (*source, error) {
	repo, err := g.box.Git.NewRepo(ctx, name)
	return &source{rig: g, repo: repo, key: client.ObjectKey{Namespace: namespace, Name: name}}, err
}

// push commits files, and tells the builder: the first time by creating the GitRepo, and then by a webhook.
func (s *source) push(ctx context.Context, files gitserver.Files) (err error) {
	first := s.commit == ""
	if s.commit, err = s.repo.Push(ctx, "Change", files); err != nil {
		return err
	}
	if !first {
		return s.callWebhook(ctx)
	}
	return s.rig.box.Hub.Client.Create(ctx, &v1alpha1.GitRepo{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.key.Name},
		Spec: v1alpha1.GitRepoSpec{
			Repo: s.repo.URL, Targets: []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}},
		},
	})
}

// callWebhook does what GitHub would.
func (s *source) callWebhook(ctx context.Context) error {
	body := fmt.Sprintf(`{"ref": "refs/heads/%s", "repository": {"clone_url": %q}}`, gitserver.DefaultBranch, s.repo.URL)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.rig.webhook, strings.NewReader(body))
	if err != nil {
		return err
	}
	signature := hmac.New(sha256.New, []byte(webhookToken))
	signature.Write([]byte(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", "push")
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the builder answers the webhook with %s: %s", response.Status, answer)
	}
	return err
}

// awaitReady returns once the GitRepo says that so many deployments of the last commit are Ready.
func (s *source) awaitReady(ctx context.Context, deployments int) error {
	return s.await(ctx, func(repo *v1alpha1.GitRepo) bool {
		return sandbox.CheckReady(repo, s.commit) == nil && repo.Status.Summary.Ready == deployments
	})
}

// awaitBuilt returns once the controller has all the Bundles of the last commit.
func (s *source) awaitBuilt(ctx context.Context) error {
	return s.await(ctx, func(repo *v1alpha1.GitRepo) bool { return repo.Status.Commit == s.commit })
}

func (s *source) await(ctx context.Context, done func(*v1alpha1.GitRepo) bool) error {
	said := time.Now()
	return await(ctx, s.rig.box.Hub, &v1alpha1.GitRepoList{}, s.key, func(repo *v1alpha1.GitRepo) (bool, error) {
		build, summary := repo.Status.Build, repo.Status.Summary
		if summary.ErrApplied > 0 || build != nil && (build.ErrorCount > 0 || build.Rejected != nil) {
			return false, fmt.Errorf("the GitRepo %s fails: %s", s.key, sandbox.ReadyCondition(repo).Message)
		}
		if time.Since(said) > progressInterval {
			said = time.Now()
			s.rig.sayf("%d of %d deployments are Ready", summary.Ready, summary.DesiredReady)
		}
		return done(repo), nil
	})
}
