package bundle

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

// maxRemoteInputs stops remote inputs that name further ones without end.
const maxRemoteInputs = 1000

// remotes fetches each remote input of a bundle once, and keeps its pin.
type remotes struct {
	fetcher Fetcher
	earlier Lock
	pins    map[string]Pin
	charts  map[string]FetchedChart
	others  map[string]FetchedRemote
}

func newRemotes(opts ReadOptions) remotes {
	return remotes{
		fetcher: opts.Fetcher, earlier: opts.Lock,
		pins: map[string]Pin{}, charts: map[string]FetchedChart{}, others: map[string]FetchedRemote{},
	}
}

func (r *remotes) mayFetch() error {
	switch {
	case r.fetcher == nil:
		return ErrOffline
	case len(r.pins) >= maxRemoteInputs:
		return errors.New("the bundle names more than 1,000 remote inputs; split it")
	}
	return nil
}

func (r *remotes) chart(ctx context.Context, name chartName, bundleDir string) (FetchedChart, error) {
	source := name.String()
	if fetched, ok := r.charts[source]; ok {
		return fetched, nil
	}
	if err := r.mayFetch(); err != nil {
		return FetchedChart{}, err
	}
	fetched, err := r.fetcher.Chart(ctx, ChartRequest{
		Repo: name.repo, Chart: name.chart, Version: name.version, BundleDir: bundleDir, Pin: r.earlier.pin(source),
	})
	if err == nil {
		r.charts[source], r.pins[source] = fetched, fetched.Pin
	}
	return fetched, err
}

func (r *remotes) remote(ctx context.Context, request RemoteRequest) (FetchedRemote, error) {
	source := redact(request.URL)
	if fetched, ok := r.others[source]; ok {
		return fetched, nil
	}
	if err := r.mayFetch(); err != nil {
		return FetchedRemote{}, err
	}
	request.Pin = r.earlier.pin(source)
	fetched, err := r.fetcher.Remote(ctx, request)
	if err == nil {
		r.others[source], r.pins[source] = fetched, fetched.Pin
	}
	return fetched, err
}

func (r *remotes) lock() Lock {
	var lock Lock
	for _, source := range slices.Sorted(maps.Keys(r.pins)) {
		lock = append(lock, LockEntry{Source: source, Pin: r.pins[source]})
	}
	return lock
}

// fetchFault explains why what, written at a place, could not be fetched.
func fetchFault(at place, what string, err error) Finding {
	if errors.Is(err, ErrOffline) {
		return at.errorf(ReasonRemoteInput, "%s %w", what, err)
	}
	reason := ReasonRemoteInput
	if errors.Is(err, ErrLimit) {
		reason = ReasonLimitExceeded
	}
	return at.errorf(reason, "fetch %s: %w", what, err)
}

// chartName is a chart as fleet.yaml names it.
type chartName struct {
	repo, chart, version string
}

func chartNameOf(helm *v1alpha1.HelmOptions) chartName {
	if helm == nil {
		return chartName{}
	}
	name := chartName{chart: helm.Chart, version: helm.Version}
	if helm.Repo != nil {
		name.repo = *helm.Repo
	}
	return name
}

var chartURL = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)/)`)

// isRemote is false for a Helm repository without a chart, which customizations may complete.
func (n chartName) isRemote() bool {
	if n.repo != "" {
		return n.chart != "" || strings.HasPrefix(n.repo, "oci://")
	}
	return chartURL.MatchString(n.chart)
}

// dir returns where a remote chart is packed in its bundle's directory, by the name that Rancher Fleet gives it.
func (n chartName) dir() string {
	return ".chart/" + hashHex([]byte(redact(n.chart)+":"+redact(n.repo)+":"+n.version))
}

// String returns the name without credentials.
func (n chartName) String() string {
	parts := []string{redact(n.repo), redact(n.chart), n.version}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
