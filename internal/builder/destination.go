package builder

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
)

// destination returns where the source is published, and by what: a GitRepo may have a registry of its own.
func (p *poll) destination(ctx context.Context) (*publish.Publisher, publish.Source, error) {
	target, err := p.target()
	repo, isGitRepo := p.source.(*v1alpha1.GitRepo)
	if err != nil || !isGitRepo {
		return p.Publisher, target, err
	}
	own, repository, err := p.ownRegistry(ctx, repo)
	if own == nil {
		return p.Publisher, target, err
	}
	publisher := *p.Publisher
	publisher.Client, target.Repository = own, repository
	return &publisher, target, nil
}

// ownRegistry returns a nil client for a GitRepo that uses the builder's registry.
func (b *builder) ownRegistry(ctx context.Context, repo *v1alpha1.GitRepo) (own *registry.Client, repository oci.Repository, err error) {
	name := cmp.Or(repo.Spec.OCIRegistrySecret, v1alpha1.DefaultOCIStorageSecret)
	secret, absent, err := b.secrets.Named(ctx, repo.Namespace, name, "ociRegistrySecret")
	if absent && repo.Spec.OCIRegistrySecret == "" {
		return nil, repository, nil
	}
	if err != nil {
		return nil, repository, err
	}
	storage, err := protocol.ParseOCIStorage(secret)
	if err != nil {
		return nil, repository, secrets.Invalid(name, "%v", err)
	}
	if repository, err = oci.ParseRepository(storage.Pull.Reference + "/" + repo.Namespace + "/" + names.Concat(repo.Name)); err != nil {
		return nil, repository, secrets.Invalid(name, "its key reference is not HOST or HOST/PREFIX; correct it")
	}
	access := storage.Pull
	access.Username, access.Password = storage.Username, storage.Password
	options := registry.OptionsFor(access)
	options.Guard = b.Git.Connections.Allowed.Guard
	if own, err = registry.NewClient(options); err != nil {
		return nil, repository, secrets.Invalid(name, "its key cacerts: %v", err)
	}
	return own, repository, nil
}

// registries finds every place that the builder publishes to, for a rotation of its key.
func (b *builder) registries(ctx context.Context) (keyring.Registries, error) {
	clients := map[oci.Repository]*registry.Client{}
	var unreadable error
	err := listing.Each(ctx, b.hub, &v1alpha1.GitRepoList{}, func(repo *v1alpha1.GitRepo) {
		if repo.Status.Build == nil || repo.Status.Build.Set == "" || b.isOwn(repo.Status.Build.Set) {
			return
		}
		own, repository, err := b.ownRegistry(ctx, repo)
		if clients[repository] = own; err != nil {
			unreadable = fmt.Errorf("the registry of the GitRepo %s: %w", client.ObjectKeyFromObject(repo), err)
		}
	})
	return func(repository oci.Repository) *registry.Client {
		if b.isOwn(repository.String()) {
			return b.Publisher.Client
		}
		return clients[repository]
	}, cmp.Or(err, unreadable)
}

func (b *builder) isOwn(reference string) bool { return strings.HasPrefix(reference, b.Registry+"/") }

// target returns where the source is published.
func (p *poll) target() (publish.Source, error) {
	repository, err := p.repository(p.source.GetNamespace(), p.source.GetName())
	if !p.publishes() {
		return publish.Source{}, err
	}
	if err != nil {
		return publish.Source{}, network.Errorf(v1alpha1.ReasonInvalidSpec, "the %s's name gives no valid repository in the registry; rename it: %v", p.kind, err)
	}
	return publish.Source{Repository: repository, Scope: p.source.GetNamespace()}, nil
}
