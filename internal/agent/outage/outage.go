// Package outage owns the question whether a piece of work failed because the cluster's API server did. It watches the
// requests themselves, since Helm and the renderer pass errors on as text.
package outage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// maxAnswer is how much of a refusal is read to find its cause.
const maxAnswer = 4 << 10

// Message returns what a status says of a failure of the API server.
func Message(cause string) string {
	return fmt.Sprintf("the cluster's API server has failed a request: %s; if this lasts, check that server", cause)
}

// Note collects the requests of one piece of work that the API server failed, and did not serve when asked again.
// The zero value works, and is safe for concurrent use.
type Note struct {
	mu     sync.Mutex
	causes map[string]string // by method and path
}

type noteKey struct{}

// Attach returns a context whose requests are noted, if they pass through [Watch].
func (n *Note) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, noteKey{}, n)
}

// Inherit returns ctx with the Note of another context, if that has one.
func Inherit(ctx, from context.Context) context.Context {
	if note, found := from.Value(noteKey{}).(*Note); found {
		return note.Attach(ctx)
	}
	return ctx
}

// Cause says how a request failed, and is empty if none did. It names no object, since a name may come from a Secret.
func (n *Note) Cause() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.causes) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Values(n.causes)))
}

// set records how a request went. An empty cause says that it was served.
func (n *Note) set(request *http.Request, cause string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch key := request.Method + " " + request.URL.Path; {
	case request.Context().Err() != nil: // The caller gave up.
	case cause == "":
		delete(n.causes, key)
	case n.causes == nil:
		n.causes = map[string]string{key: cause}
	default:
		n.causes[key] = cause
	}
}

// Watch wraps the transport to the API server.
func Watch(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	note, noted := request.Context().Value(noteKey{}).(*Note)
	switch {
	case !noted:
	case err != nil:
		note.set(request, err.Error())
	case unserved(request, response):
		note.set(request, describe(request, response))
	default:
		// A watch always ends by being cut.
		if note.set(request, ""); !request.URL.Query().Has("watch") {
			response.Body = body{response.Body, func(err error) { note.set(request, "its answer broke off: "+err.Error()) }}
		}
	}
	return response, err
}

// unserved tells a failure of the server from its judgement of a request.
func unserved(request *http.Request, response *http.Response) bool {
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
	default:
		return false
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // What has come is enough to go by.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	says := func(part string) bool { return bytes.Contains(start, []byte(part)) }
	switch {
	case says("webhook"):
		return false
	case response.StatusCode != http.StatusInternalServerError || request.Method == http.MethodGet || !says("Status"):
		return true
	}
	// The API server also answers 500 to some writes that it cannot decode or store.
	return (says("etcdserver: ") || says("rpc error: ") || says("context deadline exceeded")) && !says("large")
}

// describe names an API group, since another server may stand behind that one alone.
func describe(request *http.Request, response *http.Response) string {
	cause := fmt.Sprintf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if _, rest, grouped := strings.Cut(request.URL.Path, "/apis/"); grouped {
		group, _, _ := strings.Cut(rest, "/")
		return cause + " for the API group " + group
	}
	return cause
}

// body reports an answer that breaks off.
type body struct {
	io.ReadCloser
	broken func(error)
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.broken(err)
	}
	return n, err
}
