package audit

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

const parallel = 8

// Auditor verifies artifacts as an agent would, with no cache.
type Auditor struct {
	Client   *registry.Client
	Verifier *trust.Verifier
	Limits   bundle.Limits
}

// Hosts returns the registries that an audit of the rows will ask.
func Hosts(rows []Row) (hosts []string) {
	for _, row := range rows {
		if host, _, _ := strings.Cut(row.Artifact, "/"); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// subject is what is verified once, however many clusters have it.
type subject struct{ artifact, namespace string }

func (r Row) subject() subject {
	namespace, _, _ := strings.Cut(r.Bundle, "/")
	return subject{r.Artifact, namespace}
}

// Verify fills in the rows' findings. It fails only if ctx ends.
func (a Auditor) Verify(ctx context.Context, rows []Row) (*Report, error) {
	findings := map[subject]*Finding{}
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, row := range rows {
		if of := row.subject(); findings[of] == nil {
			finding := &Finding{}
			findings[of] = finding
			group.Go(func() error {
				*finding = a.verify(ctx, of)
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report := &Report{Verified: true, Rows: rows}
	for i := range rows {
		rows[i].Finding = *findings[rows[i].subject()]
		report.Verified = report.Verified && rows[i].Verified
	}
	return report, nil
}

func (a Auditor) verify(ctx context.Context, of subject) Finding {
	finding := Finding{Signers: []string{}}
	ref, err := oci.ParseDigestRef(of.artifact)
	switch {
	case of.artifact == "":
		finding.Problem = `no entry names the release's digest; deploy the bundle again, or uninstall it with "fleet prune"`
		return finding
	case err != nil:
		finding.Problem = err.Error()
		return finding
	}
	inspector := inspect.Inspector{Repository: a.Client.Repository(ref.Repository), Verifier: a.Verifier, Scope: trust.Namespace(of.namespace), Limits: a.Limits}
	checked := inspector.Verify(ctx, ref.Digest, nil).Artifacts[0]
	if checked.Kind == inspect.KindSet {
		checked.Error = "it is a set, and an entry must name one bundle; correct the Bundle's spec.artifact"
	}
	finding.Verified, finding.Signers, finding.Problem = checked.Error == "", checked.Signers, checked.Error
	for _, claim := range checked.Claims {
		if from := claim.Provenance; from != nil && finding.Verified && finding.Commit == "" {
			finding.Source, finding.Commit, finding.Path = from.Source, from.Commit, from.Path
		}
	}
	return finding
}
