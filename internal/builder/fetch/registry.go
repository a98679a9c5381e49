package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
)

const (
	chartLayerType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartLayerType = "application/tar+gzip"
	maxTagPages          = 1000
)

func parseChartReference(source string) (registry.Reference, error) {
	// A tag cannot hold the + of a version, so Helm writes _ in its place.
	_, name, _ := strings.Cut(strings.ReplaceAll(source, "+", "_"), "://")
	reference, err := registry.ParseReference(strings.TrimRight(name, "/"))
	if err != nil {
		return reference, network.Errorf(v1alpha1.ReasonInvalidURL,
			"%q is not a chart's address; write oci://HOST/PATH/CHART, in lower case and with no password", network.Display(source))
	}
	return reference, nil
}

func (f *Fetcher) registryChart(ctx context.Context, source string, request bundle.ChartRequest, access access) (bundle.FetchedChart, error) {
	reference, err := parseChartReference(source)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	repository := f.openRepository(reference, access)
	chart, err := f.pullChart(ctx, repository, request)
	if err != nil {
		return bundle.FetchedChart{}, fmt.Errorf("oci://%s: %w", reference, explainRegistry(err, reference.Registry, access))
	}
	return chart, nil
}

func (f *Fetcher) openRepository(reference registry.Reference, access access) *remote.Repository {
	return &remote.Repository{
		Reference:       reference,
		PlainHTTP:       access.plainHTTP || oci.IsLoopback(reference.Registry) && len(access.trust.CABundle) == 0 && !access.trust.Insecure,
		TagListMaxPages: maxTagPages,
		Client: &auth.Client{
			Client: &http.Client{Transport: retry.NewTransport(f.options.Git.Connections.Transport(access.trust)), CheckRedirect: dropCredentials},
			// A cache's keys do not name the credential, so none is shared.
			Cache:      auth.NewCache(),
			Credential: auth.StaticCredential(reference.Registry, auth.Credential{Username: access.login.Username, Password: access.login.Password}),
		},
	}
}

func (f *Fetcher) pullChart(ctx context.Context, repository *remote.Repository, request bundle.ChartRequest) (bundle.FetchedChart, error) {
	version, reference := request.Pin.Version, request.Pin.Digest
	if reference == "" {
		var err error
		if reference, err = chooseTag(ctx, repository, request.Version); err != nil {
			return bundle.FetchedChart{}, err
		}
		if !strings.Contains(reference, ":") {
			version = strings.ReplaceAll(reference, "_", "+")
		}
	}
	descriptor, data, err := oras.FetchBytes(ctx, repository, reference, oras.DefaultFetchBytesOptions)
	if errors.Is(err, errdef.ErrNotFound) {
		return bundle.FetchedChart{}, network.Errorf(v1alpha1.ReasonRemoteNotFound,
			"the registry has no version %s of it; check the version, and that the URL ends in the chart's name", cmp.Or(version, reference))
	}
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	layer, err := chartLayer(data)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	if layer.Size > f.options.Limits.MaxBytes {
		return bundle.FetchedChart{}, f.tooLarge()
	}
	archive, err := content.FetchAll(ctx, repository.Blobs(), layer)
	return bundle.FetchedChart{Archive: archive, Pin: bundle.Pin{Version: version, Digest: descriptor.Digest.String()}}, err
}

// chooseTag returns the tag or digest to pull. Only a range costs a listing of tags.
func chooseTag(ctx context.Context, repository *remote.Repository, wanted string) (string, error) {
	if repository.Reference.Reference != "" {
		return repository.Reference.Reference, nil
	}
	_, notExact := semver.StrictNewVersion(wanted)
	if _, notRange := semver.NewConstraint(wanted); wanted != "" && (notExact == nil || notRange != nil) {
		return strings.ReplaceAll(wanted, "+", "_"), nil
	}
	tags, err := registry.Tags(ctx, repository)
	if err != nil {
		return "", err
	}
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	version, err := PickVersion(tags, wanted)
	return strings.ReplaceAll(version, "+", "_"), err
}

func chartLayer(data []byte) (ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if json.Unmarshal(data, &manifest) == nil {
		isChart := func(layer ocispec.Descriptor) bool {
			return layer.MediaType == chartLayerType || layer.MediaType == legacyChartLayerType
		}
		if i := slices.IndexFunc(manifest.Layers, isChart); i >= 0 {
			return manifest.Layers[i], nil
		}
	}
	return ocispec.Descriptor{}, network.Errorf(v1alpha1.ReasonRemoteNotFound, "it is not a Helm chart; name something that helm push made")
}

func explainRegistry(err error, host string, access access) error {
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return network.StatusError(http.StatusUnauthorized, host, false)
	}
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case !ok:
		return network.Explain(err, host)
	case answer.StatusCode == http.StatusNotFound:
		return network.Errorf(v1alpha1.ReasonRemoteNotFound, "the registry has no such chart; check that the URL ends in the chart's name")
	}
	return network.StatusError(answer.StatusCode, host, access.login != network.Login{})
}
