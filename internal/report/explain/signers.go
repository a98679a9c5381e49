package explain

import (
	"cmp"
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// signerTimeout keeps a registry that only clusters can reach from holding up an explanation.
const signerTimeout = 15 * time.Second

// SignerLookup finds out who signed the artifacts of an explanation.
type SignerLookup struct {
	Open   func(oci.Repository) (*registry.Repository, error)
	Limits bundle.Limits
	// Verifier says whom to trust. If it is nil, that is the keys which Hub publishes in RegistrationNamespace at the time.
	Verifier              *trust.Verifier
	Hub                   client.Reader
	RegistrationNamespace string
}

// AddSigners asks the registry who signed each version for the Bundle's namespace. A failure is noted on the version,
// since the rest of the explanation holds without it.
func (l SignerLookup) AddSigners(ctx context.Context, e *Explanation) {
	ctx, cancel := context.WithTimeout(ctx, signerTimeout)
	defer cancel()
	for _, version := range []*Version{e.Latest, e.Sent} {
		if version == nil {
			continue
		}
		if err := l.addTo(ctx, version, e.scope); err != nil {
			version.SignerError = err.Error()
		}
	}
}

func (l SignerLookup) addTo(ctx context.Context, v *Version, scope string) error {
	ref, err := oci.ParseDigestRef(v.Artifact)
	if err != nil {
		return err
	}
	inspector := inspect.Inspector{Verifier: l.Verifier, Scope: trust.Namespace(scope), Limits: l.Limits}
	if inspector.Verifier == nil {
		if inspector.Verifier, err = snapshot.HubVerifier(ctx, l.Hub, l.RegistrationNamespace); err != nil {
			return err
		}
	}
	if inspector.Repository, err = l.Open(ref.Repository); err != nil {
		return err
	}
	verdict := inspector.Verify(ctx, ref.Digest, nil)
	v.Signers = verdict.Artifacts[0].Signers
	for _, claim := range verdict.Artifacts[0].Claims {
		if claim.Provenance != nil {
			v.Commit = cmp.Or(v.Commit, claim.Provenance.Commit)
		}
	}
	return verdict.Err()
}
