package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

const (
	defaultTag     = "latest"
	resolveTimeout = time.Minute
)

// followedSet is the upstream of an OCIRepo.
type followedSet struct {
	*v1alpha1.OCIRepo
	// ref has no tag or digest if there is a range of versions. resolve fills them in.
	ref oci.Reference
	// verifier is nil if the spec has no rule.
	verifier   *trust.Verifier
	repository *registry.Repository
}

func acceptOCIRepo(repo *v1alpha1.OCIRepo) (*acceptedSource, *v1alpha1.Problem) {
	spec, set := &repo.Spec, &followedSet{OCIRepo: repo}
	interval, err := pollingInterval(spec.PollingInterval)
	if err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if set.ref, err = oci.ParseReference(strings.TrimRight(strings.TrimSpace(spec.Repo), "/")); err != nil {
		return reject(v1alpha1.ReasonInvalidURL, "spec.repo: %v", err)
	}
	if set.ref, err = chooseSet(set.ref, spec); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if spec.Verify != nil {
		if set.verifier, err = verifierOf(spec.Verify); err != nil {
			return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
		}
	}
	switch err := (network.Trust{CABundle: spec.CABundle}).Validate(); {
	case err != nil:
		return reject(v1alpha1.ReasonInvalidSpec, "spec.caBundle %v, encoded as base64", err)
	case spec.PlainHTTP && (len(spec.CABundle) > 0 || spec.InsecureSkipTLSVerify):
		return reject(v1alpha1.ReasonInvalidSpec, "spec.plainHTTP turns TLS off; remove it, or spec.caBundle and spec.insecureSkipTLSVerify")
	}
	return &acceptedSource{upstream: set, host: set.ref.Repository.Host, interval: interval, once: spec.DisablePolling || set.ref.Digest != ""}, nil
}

// chooseSet adds the spec's tag or digest to the reference in spec.repo.
func chooseSet(ref oci.Reference, spec *v1alpha1.OCIRepoSpec) (_ oci.Reference, err error) {
	var given []string
	for _, field := range [][2]string{
		{"the end of spec.repo", ref.Tag + ref.Digest.String()}, {"spec.tag", spec.Tag}, {"spec.semver", spec.Semver}, {"spec.digest", spec.Digest},
	} {
		if field[1] != "" {
			given = append(given, field[0])
		}
	}
	switch {
	case len(given) > 1:
		return ref, fmt.Errorf("%s each choose a set; keep one", strings.Join(given, " and "))
	case len(given) == 0:
		ref.Tag = defaultTag
	case spec.Tag != "":
		if ref, err = oci.ParseReference(ref.String() + ":" + strings.TrimSpace(spec.Tag)); err != nil || ref.Digest != "" {
			return ref, fmt.Errorf("spec.tag %.200q is not a tag; correct it, or give a range in spec.semver", spec.Tag)
		}
	case spec.Digest != "":
		ref.Digest, err = oci.ParseDigest(strings.TrimSpace(spec.Digest))
	case spec.Semver != "":
		_, err = semver.NewConstraint(spec.Semver)
	}
	if err != nil {
		return ref, fmt.Errorf("%s: %w; correct it", given[0], err)
	}
	return ref, nil
}

func verifierOf(spec *v1alpha1.TrustRule) (*trust.Verifier, error) {
	rule := trust.Rule{
		Name: "spec.verify", Threshold: spec.Threshold, TrustedRoot: spec.TrustedRoot, DeniedKeys: spec.DeniedKeys, DeniedDigests: spec.DeniedDigests,
	}
	for _, signer := range spec.Signers {
		rule.Signers = append(rule.Signers, trust.Signer{
			Name: signer.Name, Key: signer.Key, Issuer: signer.Issuer, Subject: signer.Subject, SubjectRegexp: signer.SubjectRegexp,
		})
	}
	return trust.NewVerifier(trust.Policy{Rules: []trust.Rule{rule}})
}

// revision returns TAG@DIGEST, or DIGEST.
func (s *followedSet) revision() string {
	return strings.TrimPrefix(s.ref.Tag+"@"+s.ref.Digest.String(), "@")
}

func parseRevision(revision string) (tag string, set digest.Digest) {
	at := strings.Index(revision, "@")
	set, _ = oci.ParseDigest(revision[at+1:]) // What is no digest is resolved afresh.
	return revision[:max(at, 0)], set
}

func (s *followedSet) resolve(ctx context.Context, p *poll, pinned string) (string, error) {
	client, err := p.memory.registry.client(ctx, p.builder, s)
	if err != nil {
		return "", err
	}
	s.repository = client.WithMaxDocumentBytes(p.Limits.MaxDocumentBytes).Repository(s.ref.Repository)
	if tag, set := parseRevision(pinned); set != "" {
		s.ref.Tag, s.ref.Digest = tag, set
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	if s.ref.Digest == "" && s.Spec.Semver != "" {
		if s.ref.Tag, err = s.newestVersion(ctx); err != nil {
			return "", err
		}
		// A version that was deployed is taken not to move, which makes the listing all that a poll costs.
		if tag, set := parseRevision(p.report.Revision); tag == s.ref.Tag && p.report.BuiltGeneration == s.Generation && !p.fresh() {
			s.ref.Digest = set
		}
	}
	if s.ref.Digest == "" {
		if s.ref.Digest, err = s.repository.Resolve(ctx, s.ref.Tag); errors.Is(err, oci.ErrNotFound) {
			return "", network.Errorf(v1alpha1.ReasonRefNotFound,
				`%s does not exist; push it with "fleet bundle push", or correct spec.repo or spec.tag`, s.ref)
		}
	}
	return s.revision(), s.explain(err)
}

func (s *followedSet) newestVersion(ctx context.Context) (string, error) {
	tags, err := s.repository.Tags(ctx)
	if errors.Is(err, oci.ErrNotFound) {
		return "", network.Errorf(v1alpha1.ReasonRepositoryNotFound, `%s does not exist; push to it with "fleet bundle push", or correct spec.repo`, s.ref)
	}
	if err != nil {
		return "", s.explain(err)
	}
	var versions []string
	for _, tag := range tags {
		// Only three numbers make a version, so that a build's number or a moving tag such as v1 is none.
		version := strings.ReplaceAll(tag, "_", "+")
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
			versions = append(versions, version)
		}
	}
	version, err := fetch.PickVersion(versions, s.Spec.Semver)
	if err != nil {
		return "", network.Errorf(v1alpha1.ReasonRefNotFound, "%s: %v in spec.semver, or push one that matches", s.ref, err)
	}
	return strings.ReplaceAll(version, "+", "_"), nil
}

// explain gives a reason to an error of the registry or of verification.
func (s *followedSet) explain(err error) error {
	if err == nil {
		return nil
	}
	reason, advice := v1alpha1.ReasonFetchFailed, ""
	switch cause := registry.Cause(err); {
	case errors.Is(err, oci.ErrUntrusted):
		reason = v1alpha1.ReasonUntrustedSigner
		if s.Spec.Verify == nil {
			advice = " (without spec.verify, only the builder's key is trusted)"
		}
	case errors.Is(err, oci.ErrInvalid), errors.Is(err, artifact.ErrUnknownFormat):
		reason = v1alpha1.ReasonInvalidArtifact
	case errors.Is(err, oci.ErrNotFound):
		reason, advice = v1alpha1.ReasonRefNotFound, "; push or copy the set again, or correct the spec"
	case registry.Denied(err):
		reason, advice = v1alpha1.ReasonAuthenticationFailed, " (spec.clientSecretName names the credential)"
	case cause != nil:
		reason = network.ReasonOf(network.Explain(cause, s.ref.Repository.Host))
	case errors.Is(err, context.DeadlineExceeded):
		reason, advice = v1alpha1.ReasonFetchTimeout, "; check the registry, and any firewall or proxy on the way"
	case errors.Is(err, oci.ErrMissing) && !errors.Is(err, context.Canceled):
		reason = v1alpha1.ReasonUnsigned // The registry has answered, so what is missing is a signature.
	}
	return network.Errorf(cmp.Or(network.ReasonOf(err), reason), "%v%s", err, advice)
}
