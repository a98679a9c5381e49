package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/version"
)

func hasScheme(rawURL string, schemes ...string) bool {
	scheme, _, ok := strings.Cut(rawURL, "://")
	return ok && slices.Contains(schemes, strings.ToLower(scheme))
}

func parseHTTP(rawURL string) (*url.URL, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, network.Errorf(v1alpha1.ReasonInvalidURL, "%q is not a valid URL; write https://HOST/PATH", network.Display(rawURL))
	}
	return address, nil
}

// download returns the body of a URL, of at most a bundle's size.
func (f *Fetcher) download(ctx context.Context, address *url.URL, access access) ([]byte, error) {
	data, err := f.get(ctx, address, access)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", network.Display(address.String()), network.Explain(err, address.Host))
	}
	return data, nil
}

func (f *Fetcher) get(ctx context.Context, address *url.URL, access access) ([]byte, error) {
	response, err := f.open(ctx, address, access, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(network.LimitReader(response.Body, f.options.Limits.MaxBytes, f.tooLarge()))
}

// open returns an answer with the status 200, or if there are conditions perhaps 304. The caller closes its body.
func (f *Fetcher) open(ctx context.Context, address *url.URL, access access, conditions http.Header) (*http.Response, error) {
	login, bare := cmp.Or(access.login, network.LoginOf(address)), *address
	bare.User = nil
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, bare.String(), nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, conditions)
	request.Header.Set("User-Agent", "fleet/"+version.Get().Version)
	if isArchiveName(address.Path) {
		// Some servers call a .tgz a gzip-encoded tar, which Go would decode, and so change the published bytes.
		request.Header.Set("Accept-Encoding", "identity")
	}
	client := http.Client{Transport: network.WithLogin(f.options.Git.Connections.Transport(access.trust), address, login), CheckRedirect: dropCredentials}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	switch {
	case response.StatusCode == http.StatusNotModified && conditions != nil:
	case response.StatusCode == http.StatusNotFound:
		err = network.Errorf(v1alpha1.ReasonRemoteNotFound, "the server has no such file (404); check the URL")
	case response.StatusCode != http.StatusOK:
		err = network.AnswerError(response, address, login != network.Login{})
	case response.ContentLength > f.options.Limits.MaxBytes:
		err = f.tooLarge()
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// dropCredentials keeps a credential from following a redirect to another server. Go would pass a password on to other
// ports and to subdomains, and a token in the query to anyone, in the Referer.
func dropCredentials(request *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	request.Header.Del("Referer")
	if !network.SameServer(via[0].URL, request.URL) {
		request.Header.Del("Authorization")
	}
	return nil
}

func (f *Fetcher) tooLarge() error {
	return network.Errorf(v1alpha1.ReasonFetchTooLarge, "the download is larger than %d bytes; raise --max-bundle-bytes", f.options.Limits.MaxBytes)
}

// checkPin returns the digest of data, which must be the pinned one if there is a pin.
func checkPin(source string, data []byte, pin bundle.Pin) (string, error) {
	got := digest.FromBytes(data).String()
	if pin.Digest != "" && pin.Digest != got {
		return "", network.Errorf(v1alpha1.ReasonChecksumMismatch,
			"%s was %s when the bundle was built, and is now %s; raise forceSyncGeneration to accept the change", network.Display(source), pin.Digest, got)
	}
	return got, nil
}

func (f *Fetcher) remoteFile(ctx context.Context, request bundle.RemoteRequest, access access) (bundle.FetchedRemote, error) {
	address, err := parseHTTP(request.URL)
	if err != nil {
		return bundle.FetchedRemote{}, err
	}
	data, err := f.download(ctx, address, access)
	if err != nil {
		return bundle.FetchedRemote{}, err
	}
	if !request.FileOnly && isWebPage(data) {
		return bundle.FetchedRemote{}, network.Errorf(v1alpha1.ReasonRemoteNotFound,
			"%s is a web page; give the URL of the raw file, or of a git repository as URL//DIR?ref=REF", network.Display(request.URL))
	}
	sum, err := checkPin(request.URL, data, request.Pin)
	return bundle.FetchedRemote{Data: data, Pin: bundle.Pin{Digest: sum}}, err
}

// isWebPage goes by content, since servers give manifests all kinds of media type.
func isWebPage(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) }
