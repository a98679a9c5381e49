package explain

import (
	"cmp"
	"context"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/trust"
)

// OpenRepository returns an inspector with the repository and the verifier set.
type OpenRepository func(oci.Repository) (inspect.Inspector, error)

// AddSigners asks the registry who signed each version for the Bundle's namespace. A failure is noted on the version,
// since the rest of the explanation holds without it.
func (e *Explanation) AddSigners(ctx context.Context, open OpenRepository) {
	for _, version := range []*Version{e.Latest, e.Sent} {
		if version == nil {
			continue
		}
		if err := version.addSigners(ctx, open, e.scope); err != nil {
			version.SignerError = err.Error()
		}
	}
}

func (v *Version) addSigners(ctx context.Context, open OpenRepository, scope string) error {
	ref, err := oci.ParseDigestRef(v.Artifact)
	if err != nil {
		return err
	}
	inspector, err := open(ref.Repository)
	if err != nil {
		return err
	}
	inspector.Scope = trust.Namespace(scope)
	verdict := inspector.Verify(ctx, ref.Digest, nil)
	v.Signers = verdict.Artifacts[0].Signers
	for _, claim := range verdict.Artifacts[0].Claims {
		if claim.Provenance != nil {
			v.Commit = cmp.Or(v.Commit, claim.Provenance.Commit)
		}
	}
	return verdict.Err()
}
