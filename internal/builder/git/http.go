package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// maxListingBytes has room for about a million references.
const maxListingBytes = 64 << 20

// service is the program at the server's end.
type service string

const (
	uploadPack  service = "git-upload-pack"
	receivePack service = "git-receive-pack"
)

// connection is one conversation with a service: the references, then at most one request.
type connection interface {
	references(ctx context.Context) (*packp.AdvRefs, error)
	exchange(ctx context.Context, request []byte) (io.ReadCloser, error)
	close()
}

// connect uses transports of our own. go-git's are in a global table, run git for file:// URLs, and hide the
// capabilities that Azure DevOps and incremental fetches need.
func (c *Client) connect(ctx context.Context, remote Remote, service service) (connection, error) {
	switch remote.URL.address.Scheme {
	case "ssh":
		return c.connectSSH(ctx, remote, service)
	case "git":
		return c.connectDaemon(remote.URL, service), nil
	}
	login, err := c.Login(ctx, remote)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: network.WithLogin(c.Transport(remote), &remote.URL.address, login), CheckRedirect: checkRedirect}
	return &httpConnection{client: client, service: service, origin: remote.URL, base: remote.URL.String(), hasLogin: login != network.Login{}}, nil
}

// Transport returns the transport for a remote's server and its API. It sends no login.
func (c *Client) Transport(remote Remote) http.RoundTripper {
	return c.Connections.Identified(remote.Trust, &remote.URL.address, remote.Certificate)
}

// checkRedirect follows redirects as git does: for the listing only.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	next.Header.Del("Referer")
	switch last := earlier[len(earlier)-1]; {
	case last.Method != http.MethodGet || len(earlier) > maxRedirects:
		return http.ErrUseLastResponse
	case last.URL.Scheme == "https" && next.URL.Scheme != "https":
		return network.Errorf(v1alpha1.ReasonTLSFailed, "%s redirects out of TLS, to %s; correct the URL or the server", last.URL.Host, next.URL.Host)
	}
	return nil
}

type httpConnection struct {
	client   *http.Client
	service  service
	origin   URL
	hasLogin bool
	// base is where the repository was found.
	base string
}

func (h *httpConnection) references(ctx context.Context) (*packp.AdvRefs, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.base+"/info/refs?service="+string(h.service), nil)
	if err != nil {
		return nil, err
	}
	response, err := h.do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	h.base, _, _ = strings.Cut(response.Request.URL.String(), "/info/refs")
	refs, body := packp.NewAdvRefs(), limitListing(response.Body)
	if err = refs.Decode(body); errors.Is(err, packp.ErrEmptyAdvRefs) || err == nil && refs.IsEmpty() {
		return nil, errEmpty()
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, body) // Only then is the connection used again.
	}
	return refs, err
}

func (h *httpConnection) exchange(ctx context.Context, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.base+"/"+string(h.service), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-"+string(h.service)+"-request")
	request.Header.Set("Accept", "application/x-"+string(h.service)+"-result")
	response, err := h.do(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (*httpConnection) close() {}

func (h *httpConnection) do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "git/fleet") // Some hosts serve the protocol only to agents that start so.
	response, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		err = errNoRepository("the server answered 404")
	case status >= http.StatusMultipleChoices:
		err = network.AnswerError(response, &h.origin.address, h.hasLogin)
	case !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-"):
		err = errNoRepository("the answer is not in git's smart HTTP protocol, and may be a web or sign-in page")
	default:
		return response, nil
	}
	_ = response.Body.Close()
	return nil, err
}

// Login returns the user name and password for a remote. A GitHub App's is a token, which is renewed as needed.
func (c *Client) Login(ctx context.Context, remote Remote) (network.Login, error) {
	if remote.App == nil {
		return cmp.Or(remote.Login, remote.URL.login), nil
	}
	token, err := c.appToken(ctx, remote)
	return network.Login{Username: "x-access-token", Password: token}, err
}

func limitListing(r io.Reader) io.Reader {
	return network.LimitReader(r, maxListingBytes, network.Errorf(v1alpha1.ReasonFetchTooLarge,
		"the list of references is larger than %d MiB; delete old branches and tags", maxListingBytes>>20))
}

func errEmpty() error {
	return network.Errorf(v1alpha1.ReasonRefNotFound, "the repository is empty; push a commit to it")
}

func errNoRepository(evidence string) error {
	return network.Errorf(v1alpha1.ReasonRepositoryNotFound,
		"no such repository: %s; check the URL, and for a private repository the credential", evidence)
}
