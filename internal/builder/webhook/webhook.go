// Package webhook takes the notices of a push that git hosts and registries send. A notice only says whom to poll:
// nothing in it is trusted further.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// DefaultMaxBodyBytes has room for the largest notice that GitHub sends.
const DefaultMaxBodyBytes = 25 << 20

// Push is what a notice says has changed.
type Push struct {
	// Registry is true for a push to a registry, and false for one to git.
	Registry bool
	// Repositories holds the keys of the repository. One of its [Keys], or its [RegistryKey], is among them.
	Repositories []string
	// Refs are the full names of the git references that moved.
	Refs []string
	// DefaultBranch is empty if the notice does not say.
	DefaultBranch string
}

// Secret holds what each provider proves itself by. If it is nil, no proof is asked for.
type Secret map[string][]byte

// Subscriber is a source that follows the repository of a push.
type Subscriber struct {
	Secret Secret
	// Poll is nil if the push is not to what the source follows there.
	Poll func()
}

// Directory knows the sources.
type Directory interface {
	// Subscribers returns those of a push.
	Subscribers(context.Context, Push) ([]Subscriber, error)
	// DefaultSecret is for a notice that no source subscribes to.
	DefaultSecret(context.Context) (Secret, error)
}

// Handler serves notices on any path.
type Handler struct {
	Directory Directory
	// MaxBodyBytes bounds a notice. The default is [DefaultMaxBodyBytes].
	MaxBodyBytes int64
}

// call is one request, with its body read.
type call struct {
	*http.Request
	body []byte
}

func (h Handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	status, message := h.answer(w, request)
	http.Error(w, message, status) // It suits any answer in plain text.
}

func (h Handler) answer(w http.ResponseWriter, request *http.Request) (status int, message string) {
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "send webhooks with POST"
	}
	limit := cmp.Or(h.MaxBodyBytes, DefaultMaxBodyBytes)
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than the builder's --max-webhook-bytes, %d; the next poll finds this push", limit)
	}
	c := call{Request: request, body: body}
	sender, known := senderOf(c)
	if err != nil || !known {
		return http.StatusBadRequest, "this is not a webhook of a git host or registry that Fleet knows"
	}
	push, err := sender.parse(c.payload())
	if err != nil {
		return http.StatusBadRequest, "the body is not the JSON that " + sender.name + " sends"
	}
	subscribers, err := h.subscribers(request.Context(), push)
	if err != nil {
		return http.StatusServiceUnavailable, "the builder cannot take webhooks now; send it again"
	}
	accepted, polled := false, 0
	for _, subscriber := range subscribers {
		if subscriber.Secret != nil && !sender.verify(c, subscriber.Secret) {
			continue
		}
		if accepted = true; subscriber.Poll != nil {
			subscriber.Poll()
			polled++
		}
	}
	if !accepted {
		return http.StatusUnauthorized, fmt.Sprintf("the call does not match the key %s of the webhook Secret", sender.key)
	}
	return http.StatusOK, fmt.Sprintf("sources to be polled: %d", polled)
}

func (h Handler) subscribers(ctx context.Context, push Push) ([]Subscriber, error) {
	subscribers, err := h.Directory.Subscribers(ctx, push)
	if err != nil || len(subscribers) > 0 {
		return subscribers, err
	}
	secret, err := h.Directory.DefaultSecret(ctx)
	return []Subscriber{{Secret: secret}}, err
}

// payload returns the JSON, which GitHub, Gitea and Gogs can be told to send in a form.
func (c call) payload() []byte {
	if strings.HasPrefix(c.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		if form, err := url.ParseQuery(string(c.body)); err == nil && form.Has("payload") {
			return []byte(form.Get("payload"))
		}
	}
	return c.body
}

// gitKey is equal for the addresses of one git repository, whatever their scheme, user, port, case and .git.
func gitKey(address string) string {
	address = strings.ToLower(strings.TrimSpace(address))
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	host, path := parsed.Hostname(), strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")
	switch organization, isAzure := strings.CutSuffix(host, ".visualstudio.com"); {
	case host == "ssh.dev.azure.com" || host == "vs-ssh.visualstudio.com":
		return azureKey(strings.TrimPrefix(path, "v3/"))
	case host == "dev.azure.com":
		return azureKey(path)
	case isAzure:
		return azureKey(organization + "/" + strings.TrimPrefix(path, "defaultcollection/"))
	}
	sshHosts := map[string]string{"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "altssh.bitbucket.org": "bitbucket.org"}
	return cmp.Or(sshHosts[host], host) + "/" + path
}

// Keys returns all that a notice about a git repository may name it by.
func Keys(address string) []string {
	key := gitKey(address)
	return []string{key, slugKey(path.Base(path.Dir(key)) + "/" + path.Base(key))}
}

// slugKey takes PROJECT/REPOSITORY, which is all that some versions of Bitbucket Server send. It equals no [gitKey].
func slugKey(name string) string { return "/" + strings.ToLower(name) }

// azureKey takes ORGANIZATION/PROJECT/_git/REPOSITORY, where the project may be left out if it has the same name.
func azureKey(path string) string {
	parts := strings.Split(strings.Replace(path, "/_git/", "/", 1), "/")
	if len(parts) == 2 {
		parts = append(parts, parts[1])
	}
	return "dev.azure.com/" + strings.Join(parts, "/")
}

// RegistryKey is equal for all references to one HOST/PATH in a registry, whatever their scheme, tag or digest.
func RegistryKey(reference string) string {
	if _, rest, ok := strings.Cut(reference, "://"); ok {
		reference = rest
	}
	reference, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(reference)), "@")
	host, path, _ := strings.Cut(reference, "/")
	path, _, _ = strings.Cut(path, ":")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return gitKey("oci://" + host + "/" + path)
}
