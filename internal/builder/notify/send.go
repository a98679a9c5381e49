package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/text"
)

const (
	sendTimeout = 15 * time.Second
	// maxDescription keeps within GitHub's 140 characters, with the mark of a cut.
	maxDescription = 135
)

// Target is one place to tell.
type Target struct {
	Type v1alpha1.NotificationType
	// URL is where a message goes, or the root of a git host's API. That has a default.
	URL   string
	Token string
	// Repo is the repository that a commit status is for.
	Repo      git.URL
	Transport http.RoundTripper
}

// Host tells the servers of targets apart.
func (t Target) Host() string {
	if address, err := url.Parse(t.URL); err == nil && address.Host != "" {
		return address.Host
	}
	return t.Repo.Host()
}

// Send delivers an event. It follows no redirect, and its error shows neither the URL's path nor the answer's body.
func (t Target) Send(ctx context.Context, event Event) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := t.request(ctx, event)
	if err != nil || request.URL.Host == "" {
		return network.Errorf(v1alpha1.ReasonInvalidURL, "the address is not a URL; write https://HOST/PATH")
	}
	client := http.Client{Transport: t.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return network.Explain(err, request.URL.Host)
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	status := response.StatusCode
	// GitLab refuses the state that a commit has already.
	if status/100 == 2 || t.Type == v1alpha1.NotifyGitLab && bytes.Contains(answer, []byte("Cannot transition status")) {
		return nil
	}
	advice := "check the Secret's url and token"
	if isCommitStatus(t.Type) {
		advice = "check apiURL, and that the token may write this repository's commit statuses"
	}
	return fmt.Errorf("%s answered %d %s; %s", request.URL.Host, status, http.StatusText(status), advice)
}

func (t Target) request(ctx context.Context, event Event) (*http.Request, error) {
	address, header := t.URL, http.Header{"Content-Type": {"application/json"}, "User-Agent": {"fleet-builder"}}
	var payload any = event
	if isCommitStatus(t.Type) {
		address, payload = t.commitStatus(event)
		scheme := "Bearer "
		if t.Type == v1alpha1.NotifyGitea {
			scheme = "token "
		}
		header.Set("Authorization", scheme+t.Token)
	} else if t.Type == v1alpha1.NotifySlack {
		payload = slackMessage(event)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	if t.Type == v1alpha1.NotifyWebhook {
		mac := hmac.New(sha256.New, []byte(t.Token))
		mac.Write(body)
		header.Set("X-Fleet-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err == nil {
		request.Header = header
	}
	return request, err
}

// commitStatus is read alike by all three hosts.
type commitStatus struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
}

func (t Target) commitStatus(event Event) (address string, status commitStatus) {
	status = commitStatus{State: string(event.State), Context: "fleet/" + event.Namespace + "/" + event.Name, Description: description(event.Message)}
	api, project := strings.TrimRight(t.URL, "/"), t.Repo.Project()
	if t.Type == v1alpha1.NotifyGitLab {
		if event.State == v1alpha1.DeployFailure {
			status.State = "failed"
		}
		api = cmp.Or(api, t.Repo.Site()+"/api/v4")
		// A GitLab below a path has that path in the repository's URL too.
		if root, err := url.Parse(api); err == nil {
			project = strings.TrimPrefix("/"+project, strings.TrimSuffix(root.Path, "api/v4"))
		}
		return api + "/projects/" + url.PathEscape(strings.TrimPrefix(project, "/")) + "/statuses/" + event.Commit, status
	}
	owner := path.Dir("/" + project)
	if t.Type == v1alpha1.NotifyGitea {
		api = cmp.Or(api, t.Repo.Site()+path.Join(path.Dir(owner), "api/v1"))
	}
	return cmp.Or(api, t.Repo.GitHubAPI()) + "/repos/" + url.PathEscape(path.Base(owner)) + "/" + url.PathEscape(path.Base(project)) + "/statuses/" + event.Commit, status
}

// description suits GitHub, which refuses a status with a character of four bytes, such as an emoji.
func description(message string) string {
	return text.Line(strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == utf8.UTFMax {
			return '?'
		}
		return r
	}, message), maxDescription)
}

type slackText struct {
	Text string `json:"text"`
	// Markdown is off, so that a cause is shown as it is.
	Markdown bool `json:"mrkdwn"`
}

func slackMessage(event Event) slackText {
	subject := "GitRepo " + event.Namespace + "/" + event.Name
	if event.Commit != "" {
		subject += fmt.Sprintf(" at %.7s", event.Commit)
	}
	// Unescaped, a file's name could mention a whole channel.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	return slackText{Text: escape(fmt.Sprintf("%s: %s. %s", subject, event.State, event.Message))}
}
