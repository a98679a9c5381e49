// Package imagescan finds an image's newest tag, and writes it into the marked values of a git repository. It
// reconciles the ImageScans.
package imagescan

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const scanTimeout = 2 * time.Minute

// Image is the newest tag of a repository.
type Image struct {
	// Name is as the user wrote it.
	Name, Tag, Digest string
}

func (i Image) String() string { return i.Name + ":" + i.Tag }

// parseRepository reads spec.image.
func parseRepository(image string) (name.Repository, error) {
	repository, err := name.NewRepository(image)
	if err != nil {
		return repository, network.Errorf(v1alpha1.ReasonInvalidSpec, "the image %q is not a repository; write HOST/PATH, without a tag", network.Display(image))
	}
	return repository, nil
}

// scanImage lists an image's tags, and returns the newest by the policy. Errors hold a [*network.Error].
func scanImage(ctx context.Context, spec *v1alpha1.ImageScanSpec, login authn.AuthConfig, via http.RoundTripper) (Image, error) {
	repository, err := parseRepository(spec.Image)
	if err != nil {
		return Image{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	auth := authn.Anonymous
	if login != (authn.AuthConfig{}) {
		auth = authn.FromConfig(login)
	}
	puller, err := remote.NewPuller(remote.WithAuth(auth), remote.WithTransport(via))
	if err != nil {
		return Image{}, err
	}
	tags, err := puller.List(ctx, repository)
	if err != nil {
		return Image{}, explain(err, repository, auth != authn.Anonymous)
	}
	tag, err := Newest(tags, spec.Policy)
	if err != nil {
		return Image{}, err
	}
	manifest, err := puller.Head(ctx, repository.Tag(tag))
	if err != nil {
		return Image{}, explain(err, repository, auth != authn.Anonymous)
	}
	return Image{Name: spec.Image, Tag: tag, Digest: manifest.Digest.String()}, nil
}

func explain(err error, repository name.Repository, sentLogin bool) error {
	answer, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return network.Explain(err, repository.RegistryStr())
	case answer.StatusCode == http.StatusNotFound:
		return network.Errorf(v1alpha1.ReasonRemoteNotFound, "there is no image %s; correct its name, or push it", repository)
	}
	return network.StatusError(answer.StatusCode, repository.RegistryStr(), sentLogin)
}

// Newest chooses among tags. Those that are not valid, or hold signatures and attestations, never count.
func Newest(tags []string, policy v1alpha1.ImagePolicy) (string, error) {
	tags = slices.DeleteFunc(slices.Sorted(slices.Values(tags)), func(tag string) bool {
		return !validTag.MatchString(tag) || strings.HasPrefix(tag, "sha256-")
	})
	if policy.SemVer != nil || policy.Alphabetical == nil {
		return highestVersion(tags, cmp.Or(cmp.Or(policy.SemVer, &v1alpha1.SemVerPolicy{}).Range, "*"))
	}
	switch order := strings.ToLower(policy.Alphabetical.Order); {
	case order != "" && order != "asc" && order != "desc":
		return "", network.Errorf(v1alpha1.ReasonInvalidSpec, "policy.alphabetical.order is %q; write asc or desc", order)
	case len(tags) == 0:
		return "", network.Errorf(v1alpha1.ReasonNoMatchingTag, "the image has no tag; push one")
	case order == "desc":
		return tags[0], nil
	}
	return tags[len(tags)-1], nil
}

func highestVersion(tags []string, versions string) (best string, err error) {
	allowed, err := semver.NewConstraint(versions)
	if err != nil {
		return "", network.Errorf(v1alpha1.ReasonInvalidSpec, "policy.semver.range is %q; write a range such as 1.x or >=1.2.0", versions)
	}
	var highest *semver.Version
	for _, tag := range tags {
		// A date or a build number is no version. Of 1.2 and 1.2.0, the second sorts later and wins.
		version, err := semver.NewVersion(tag)
		if err == nil && strings.Contains(tag, ".") && allowed.Check(version) && (highest == nil || !version.LessThan(highest)) {
			highest, best = version, tag
		}
	}
	if highest == nil {
		return "", network.Errorf(v1alpha1.ReasonNoMatchingTag, "none of the image's %d tags is a version in the range %q; correct the policy, or push one", len(tags), versions)
	}
	return best, nil
}
