package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
)

// imageRegistries reads and writes container images, over the connections and with the credentials of a client.
type imageRegistries struct {
	client *registry.Client
	puller *remote.Puller
	pusher *remote.Pusher
}

func newImageRegistries(client *registry.Client) (*imageRegistries, error) {
	r := &imageRegistries{client: client}
	// The client's transport retries a request already.
	options := []remote.Option{remote.WithTransport(client.Transport()), remote.WithAuthFromKeychain(r), remote.WithRetryStatusCodes()}
	var pullErr, pushErr error
	r.puller, pullErr = remote.NewPuller(options...)
	r.pusher, pushErr = remote.NewPusher(options...)
	return r, errors.Join(pullErr, pushErr)
}

// Resolve is part of authn.Keychain.
func (r *imageRegistries) Resolve(resource authn.Resource) (authn.Authenticator, error) {
	return r.ResolveContext(context.Background(), resource)
}

// ResolveContext is part of authn.ContextKeychain.
func (r *imageRegistries) ResolveContext(ctx context.Context, resource authn.Resource) (authn.Authenticator, error) {
	host := resource.RegistryStr()
	if host == name.DefaultRegistry {
		host = "registry-1.docker.io" // The name by which the client knows Docker Hub.
	}
	found, err := r.client.Credential(ctx, host)
	if found == (registry.Credential{}) {
		return authn.Anonymous, err
	}
	return authn.FromConfig(authn.AuthConfig{
		Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken,
	}), err
}

// imageRepository is the repository of one image.
type imageRepository struct {
	*imageRegistries
	name name.Repository
}

func (r *imageRegistries) repository(ref images.Ref) (imageRepository, error) {
	var options []name.Option
	if r.client.PlainHTTP(ref.Host) {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(ref.Repository(), options...)
	return imageRepository{r, repository}, err
}

// reference goes by the digest where there is one, as a container runtime does.
func (r imageRepository) reference(ref images.Ref) name.Reference {
	if ref.Digest != "" {
		return r.name.Digest(ref.Digest.String())
	}
	return r.name.Tag(ref.Tag)
}

func (r *imageRegistries) fetch(ctx context.Context, ref images.Ref, platforms []v1.Platform) (*image, error) {
	repository, err := r.repository(ref)
	if err != nil {
		return nil, err
	}
	found, err := r.puller.Get(ctx, repository.reference(ref))
	if err != nil {
		return nil, explainImage(err)
	}
	top := oci.NewBlob(string(found.MediaType), found.Manifest)
	if ref.Digest == "" {
		if top, err = forPlatforms(top, platforms); err != nil {
			return nil, err
		}
	}
	return readImage(ctx, repository, ref, top)
}

func (r imageRepository) manifest(ctx context.Context, d digest.Digest) ([]byte, error) {
	if _, err := oci.ParseDigest(d.String()); err != nil {
		return nil, oci.Invalidf("its index: %w", err)
	}
	found, err := r.puller.Get(ctx, r.name.Digest(d.String()))
	if err != nil {
		return nil, explainImage(err)
	}
	return found.Manifest, nil
}

func (r imageRepository) blob(desc ocispec.Descriptor) (content, error) {
	return content{desc.Digest, desc.Size, func(ctx context.Context) (io.ReadCloser, error) {
		layer, err := r.puller.Layer(ctx, r.name.Digest(desc.Digest.String()))
		if err != nil {
			return nil, explainImage(err)
		}
		body, err := layer.Compressed()
		return body, explainImage(err)
	}}, nil
}

// digestOf returns the digest that a tag or digest stands for, and none if the repository lacks it.
func (r imageRepository) digestOf(ctx context.Context, ref name.Reference) (digest.Digest, error) {
	found, err := r.puller.Head(ctx, ref)
	if err = explainImage(err); isNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return digest.Digest(found.Digest.String()), nil
}

func (r *imageRegistries) has(ctx context.Context, ref images.Ref) (bool, error) {
	repository, err := r.repository(ref)
	if err != nil {
		return false, err
	}
	d, err := repository.digestOf(ctx, repository.reference(ref))
	return d != "", err
}

// push writes what the repository lacks of an image, and its tag last. It calls begin unless nothing is missing.
func (r *imageRegistries) push(ctx context.Context, img *image, to images.Ref, written *tally, begin func()) error {
	repository, err := r.repository(to)
	if err != nil {
		return err
	}
	// An image that is named by its digest gets a tag that never moves, so that clean-up of the untagged spares it. A tag
	// beside the digest is only a comment, and may be another image's.
	tag := repository.name.Tag(to.Tag)
	if to.Digest != "" {
		tag = repository.name.Tag("image-" + to.Digest.Encoded())
	}
	if d, err := repository.digestOf(ctx, tag); err != nil || d == img.top().Descriptor.Digest {
		return err
	}
	begin()
	err = concurrently.Each(ctx, parallel, img.blobs, func(ctx context.Context, _ int, blob content) error {
		layer, err := partial.CompressedToLayer(&upload{content: blob, ctx: ctx, written: written})
		return cmp.Or(err, r.pusher.Upload(ctx, repository.name, layer))
	})
	for i, manifest := range img.manifests {
		if err != nil {
			break
		}
		var ref name.Reference = repository.name.Digest(manifest.Descriptor.Digest.String())
		if i == len(img.manifests)-1 {
			ref = tag
		}
		err = r.pusher.Put(ctx, ref, rawManifest(manifest))
		written.add(manifest.Descriptor.Size)
	}
	return explainImage(err)
}

// upload is a blob as a layer. It is opened only if the registry lacks it.
type upload struct {
	content
	ctx     context.Context // A layer's methods take none.
	written *tally
	counted sync.Once
}

func (u *upload) Digest() (v1.Hash, error)            { return v1.NewHash(u.digest.String()) }
func (u *upload) Size() (int64, error)                { return u.size, nil }
func (u *upload) MediaType() (types.MediaType, error) { return types.OCILayer, nil }

func (u *upload) Compressed() (io.ReadCloser, error) {
	u.counted.Do(func() { u.written.add(u.size) })
	return u.open(u.ctx)
}

type rawManifest oci.Blob

func (m rawManifest) RawManifest() ([]byte, error) { return m.Data, nil }

func (m rawManifest) MediaType() (types.MediaType, error) {
	return types.MediaType(m.Descriptor.MediaType), nil
}

// explainImage gives an error of go-containerregistry one of oci's kinds.
func explainImage(err error) error {
	if err == nil || errors.Is(err, oci.ErrMissing) || errors.Is(err, oci.ErrInvalid) {
		return err
	}
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		switch answer.StatusCode {
		case http.StatusNotFound:
			return oci.ErrNotFound
		case http.StatusUnauthorized, http.StatusForbidden:
			return oci.Missingf(`%s; check the name, and log in with "docker login"`, registry.Describe(err))
		}
	}
	return oci.Missingf("%s", registry.Describe(err))
}
