package fetch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// findInIndex returns a repository's URL, and the entry of its index that a request names.
func (f *Fetcher) findInIndex(ctx context.Context, request bundle.ChartRequest, access access) (*url.URL, indexEntry, error) {
	repo, err := parseHTTP(request.Repo)
	if err != nil {
		return nil, indexEntry{}, err
	}
	repo = repo.JoinPath("/")
	listing, err := f.indexes.get(accessKey{request.Repo, access.credential}, func() (*index, error) { return f.loadIndex(ctx, repo, access) })
	if err != nil {
		return nil, indexEntry{}, err
	}
	entry, err := listing.find(request.Chart, cmp.Or(request.Pin.Version, request.Version))
	if err != nil {
		return nil, indexEntry{}, fmt.Errorf("%s: %w", network.Display(request.Repo), err)
	}
	return repo, entry, nil
}

func (f *Fetcher) repositoryChart(ctx context.Context, request bundle.ChartRequest, access access) (bundle.FetchedChart, error) {
	repo, entry, err := f.findInIndex(ctx, request, access)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	address, err := repo.Parse(entry.URLs[0])
	if err != nil {
		return bundle.FetchedChart{}, invalid(request.Repo, fmt.Errorf("the index gives no valid URL for %s %s", request.Chart, entry.Version))
	}
	if network.SameServer(repo, address) && address.RawQuery == "" {
		address.RawQuery = repo.RawQuery // As for Helm, a token in the repository's URL opens its charts too.
	}
	if address.Scheme == "oci" {
		request.Version = entry.Version
		return f.registryChart(ctx, address.String(), request, access.follow(repo, address))
	}
	archive, err := f.download(ctx, address, access.follow(repo, address))
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	if listed := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(entry.Digest, "sha256:")); listed.Validate() == nil && listed != digest.FromBytes(archive) {
		return bundle.FetchedChart{}, network.Errorf(v1alpha1.ReasonChecksumMismatch,
			"%s does not have the digest that index.yaml lists; have the repository's owner index it again", network.Display(address.String()))
	}
	sum, err := checkPin(address.String(), archive, request.Pin)
	return bundle.FetchedChart{Archive: archive, Pin: bundle.Pin{Version: entry.Version, Digest: sum}}, err
}

func (i *index) find(chart, wanted string) (indexEntry, error) {
	byVersion := map[string]indexEntry{}
	for _, entry := range slices.Backward(i.Entries[chart]) { // The first of a repeated version wins.
		if len(entry.URLs) > 0 {
			byVersion[entry.Version] = entry
		}
	}
	if len(byVersion) == 0 {
		return indexEntry{}, network.Errorf(v1alpha1.ReasonRemoteNotFound,
			"there is no chart %q (charts: %s); correct its name", chart, firstFew(slices.Sorted(maps.Keys(i.Entries))))
	}
	version, err := PickVersion(slices.Sorted(maps.Keys(byVersion)), wanted)
	if err != nil {
		return indexEntry{}, fmt.Errorf("chart %s: %w", chart, err)
	}
	return byVersion[version], nil
}

// PickVersion returns wanted if that is offered, else the newest version in the range wanted. The default range is
// every stable version.
func PickVersion(offered []string, wanted string) (string, error) {
	if wanted != "" && slices.Contains(offered, wanted) {
		return wanted, nil
	}
	var versions []*semver.Version
	for _, name := range offered {
		if version, err := semver.NewVersion(name); err == nil {
			versions = append(versions, version)
		}
	}
	slices.SortStableFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	newest := make([]string, len(versions))
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	for i, version := range versions {
		if newest[i] = version.Original(); err == nil && constraint.Check(version) {
			return newest[i], nil
		}
	}
	if wanted == "" {
		return "", network.Errorf(v1alpha1.ReasonRemoteNotFound, "there is no stable version (newest: %s); name a version", firstFew(newest))
	}
	return "", network.Errorf(v1alpha1.ReasonRemoteNotFound, "no version matches %q (newest: %s); correct the version", wanted, firstFew(newest))
}

func firstFew(names []string) string {
	const shown = 5
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + ", ..."
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
