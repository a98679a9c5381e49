package cli

import (
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/text"
)

// pushFlags are those of "fleet bundle push".
type pushFlags struct {
	registry *registryFlags
	signer   *signerFlags
	build    *checkoutFlags
	output   *outputFlag
	unsigned bool
}

func newBundlePushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push oci://HOST/REPO[:TAG] [PATH...]",
		Short: "Build the bundles under the paths, and publish them as a signed set",
		Long: `Builds every bundle under the paths, which default to the current directory, and publishes them
and their set with signatures and provenance. The digests are those that the hub's builder gives
the same files. What the registry already has is not uploaded, and the tag moves last.

It prints the set's reference. Nothing is published unless every bundle builds and renders.`,
		Example: `  fleet bundle push oci://registry.example.com/shop:main apps --key cosign.key
  echo "$TOKEN" | fleet bundle push oci://ghcr.io/acme/shop:v1.2.0 --key env://COSIGN_PRIVATE_KEY \
    --username acme --password-stdin -o json`,
		Args: takesReference(true),
	}
	flags := cmd.Flags()
	p := &pushFlags{registry: addRegistryFlags(flags), signer: addSignerFlags(flags), build: addCheckoutFlags(flags), output: addOutputFlag(flags)}
	flags.BoolVar(&p.unsigned, "unsigned", false, "publish with no signature or provenance, to sign with cosign afterwards")
	cmd.RunE = p.run
	return cmd
}

func (p *pushFlags) run(cmd *cobra.Command, args []string) error {
	ref, tags, err := parseDestination(args[0])
	if err != nil {
		return err
	}
	publisher := &publish.Publisher{Limits: p.registry.limits}
	if publisher.Client, err = p.registry.client(cmd, ref.Host); err != nil {
		return err
	}
	if publisher.Signer, err = p.chooseSigner(cmd); err != nil {
		return err
	}
	built, err := p.build.build(cmd, path.Base(ref.Path), args[1:], p.registry.limits)
	if err != nil {
		return err
	}
	if built.Uncommitted != "" && !p.unsigned {
		printProgress(cmd, "warning: %s differs from HEAD, so the provenance will name no commit", built.Uncommitted)
	}
	printProgress(cmd, "publishing %s to %s", text.Count(len(built.Bundles), "bundle"), ref)
	publisher.Progress = func(b publish.Published) {
		state := map[bool]string{true: "published", false: "unchanged"}[b.Uploaded]
		printProgress(cmd, "%s %s %s", state, b.Path, b.Ref.Digest)
	}
	source := publish.Source{Repository: ref, Scope: p.signer.scope, URL: built.URL, Commit: built.Commit}
	result, err := publisher.Publish(cmd.Context(), source, built.Bundles, tags...)
	if err != nil {
		return err
	}
	if p.unsigned {
		printProgress(cmd, "warning: nothing was signed; no agent installs it until: cosign sign --recursive --key KEY %s", result.Set)
	}
	if p.output.isJSON() {
		return printJSON(cmd.OutOrStdout(), result)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Set)
	return err
}

func parseDestination(argument string) (oci.Repository, []string, error) {
	ref, err := oci.ParseReference(argument)
	switch {
	case err != nil:
		return ref.Repository, nil, err
	case ref.Digest != "":
		return ref.Repository, nil, fmt.Errorf("%s has a digest, which follows from the content; leave it out", ref)
	case ref.Tag == "":
		return ref.Repository, nil, nil
	}
	return ref.Repository, []string{ref.Tag}, artifact.CheckTag(ref.Tag)
}

// chooseSigner returns nil only if --unsigned asks for that.
func (p *pushFlags) chooseSigner(cmd *cobra.Command) (*signing.Signer, error) {
	switch {
	case p.unsigned && (p.signer.given() || p.signer.scope != ""):
		return nil, errors.New("--unsigned does not go with --key, --identity-token or --scope; leave out one or the other")
	case p.unsigned:
		return nil, nil
	case !p.signer.given():
		return nil, errors.New("agents install only what is signed: give --key or --identity-token, or --unsigned to sign with cosign afterwards")
	}
	return p.signer.signer(cmd)
}
