package cli

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/mirror"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

// copyFlags are what mirror, export, import and images share.
type copyFlags struct {
	registry   *registryFlags
	trust      *trustFlags
	output     *outputFlag
	render     render.Options
	withImages bool
	site       images.Site
	platforms  []string
}

func addCopyFlags(cmd *cobra.Command) *copyFlags {
	flags := cmd.Flags()
	f := &copyFlags{registry: addRegistryFlags(flags), trust: addTrustFlags(flags, addKubeFlags(flags)), output: addOutputFlag(flags)}
	f.render.AddFlags(flags)
	flags.Var(&f.site.Except, "except-image", "leave out the images under this HOST[/PATH]; may be repeated")
	return f
}

func (f *copyFlags) addImagesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.withImages, "images", false, "also copy the container images that the bundles render to")
}

func (f *copyFlags) addPlatformFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.platforms, "platform", nil, "copy images only for this `OS/ARCH[/VARIANT]`; may be repeated; the default is all")
}

func (f *copyFlags) addImageRegistryFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&f.site.Registry, "image-registry", "the HOST[/PATH] under which images go; the default is images on the destination's host")
}

func resolveOrigin(cmd *cobra.Command, client *registry.Client, ref oci.Reference) (mirror.Origin, error) {
	origin := mirror.Origin{Repository: client.Repository(ref.Repository), Tag: ref.Tag}
	var err error
	origin.Digest, err = inspect.Resolve(cmd.Context(), origin.Repository, ref)
	return origin, err
}

// origin resolves an argument with the client that the registry flags describe.
func (f *copyFlags) origin(cmd *cobra.Command, argument string) (mirror.Origin, *registry.Client, error) {
	ref, err := oci.ParseReference(argument)
	if err != nil {
		return mirror.Origin{}, nil, err
	}
	client, err := f.registry.client(cmd, ref.Repository.Host)
	if err != nil {
		return mirror.Origin{}, nil, err
	}
	origin, err := resolveOrigin(cmd, client, ref)
	return origin, client, err
}

func (f *copyFlags) destination(cmd *cobra.Command, argument string) (to mirror.Destination, err error) {
	if to.Ref, err = oci.ParseReference(argument); err != nil {
		return to, err
	}
	if f.withImages && f.site.Registry == "" {
		if err := f.site.Registry.Set(to.Ref.Repository.Host + "/images"); err != nil {
			return to, fmt.Errorf("a node could not pull images from the destination's host: %w; give --image-registry", err)
		}
	}
	if to.Client, err = f.registry.client(cmd, to.Ref.Repository.Host); err == nil {
		to.Client = to.Client.OrElse(dockerCredentials()) // The images may go to another host.
	}
	return to, err
}

// withCopier calls do with a copier that reads container images through imageClient.
func (f *copyFlags) withCopier(cmd *cobra.Command, imageClient *registry.Client, do func(mirror.Copier) error) (err error) {
	var printing sync.Mutex
	copier := mirror.Copier{Verifier: trust.Insecure(), Limits: f.registry.limits, Progress: func(line string) {
		printing.Lock()
		defer printing.Unlock()
		printProgress(cmd, "%s", line)
	}}
	if f.trust.given(cmd) {
		if copier.Verifier, copier.Scope, err = f.trust.verifier(cmd); err != nil {
			return err
		}
	}
	if !f.withImages {
		if slices.ContainsFunc([]string{"platform", "image-registry", "except-image"}, cmd.Flags().Changed) {
			return errors.New("--platform, --image-registry and --except-image are about container images; add --images")
		}
		return do(copier)
	}
	f.render.Limits = f.registry.limits
	renderer := render.New(f.render)
	defer renderer.Close()
	copier.Images = &mirror.ImageOptions{Find: renderer.Images, Client: imageClient, Site: f.site}
	for _, name := range f.platforms {
		platform, err := v1.ParsePlatform(name)
		if err != nil || platform.OS == "" || platform.Architecture == "" {
			return fmt.Errorf("--platform: %q is not OS/ARCH, such as linux/amd64", name)
		}
		copier.Images.Platforms = append(copier.Images.Platforms, *platform)
	}
	return do(copier)
}

// copy runs one way of copying, and prints its result.
func (f *copyFlags) copy(cmd *cobra.Command, imageClient *registry.Client, do func(mirror.Copier) (*mirror.Result, error)) error {
	return f.withCopier(cmd, imageClient, func(copier mirror.Copier) error {
		result, err := do(copier)
		if err != nil {
			return err
		}
		printProgress(cmd, "%s", result.Summary())
		return printResult(cmd, f.output, result)
	})
}
