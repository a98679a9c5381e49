package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/trust"
)

// pullTimeout bounds the reading of one set.
const pullTimeout = 10 * time.Minute

// pulledAs is what the result for one bundle of a set depends on, beside the settings.
type pulledAs struct {
	digest digest.Digest
	// generation stands for the repository and the trust rule.
	generation int64
}

// fetch verifies and reads the whole set. If any part of it is not trusted, none is used.
func (s *followedSet) fetch(ctx context.Context, p *poll) (*fetched, error) {
	if s.verifier == nil {
		if !p.publishes() {
			return nil, network.Errorf(v1alpha1.ReasonNoTrustRules, "the builder has no key of its own to trust; say in spec.verify who signs the set")
		}
		s.verifier = p.Publisher.Signer.Verifier()
	}
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	results, err := s.pullSet(ctx, p)
	if err != nil {
		return nil, s.explain(fmt.Errorf("set %s: %w", s.ref, err))
	}
	p.memory.built = make(map[string]*builtBundle, len(results))
	for _, result := range results {
		p.memory.built[result.at.Path()] = result
	}
	results, clashes := withoutClashes(results)
	return &fetched{revision: s.revision(), place: &buildPlace{gate: p.turns}, build: func(_ context.Context, bundles *hub.Bundles) (*release, error) {
		r := newRelease(clashes, results, bundles.Running())
		r.set = s.ref.Repository.At(s.ref.Digest).String()
		return r, nil
	}}, nil
}

func (s *followedSet) pullSet(ctx context.Context, p *poll) ([]*builtBundle, error) {
	set, err := s.open(ctx, s.ref.Digest, p.Limits)
	switch {
	case err != nil:
		return nil, err
	case !set.IsSet():
		return nil, oci.Invalidf(`it is one bundle, not a set; name the reference that "fleet bundle push" printed`)
	}
	locations, digests := make([]bundle.Location, len(set.Entries)), map[bundle.Location]digest.Digest{}
	for i, entry := range set.Entries {
		locations[i] = locationOf(entry.Path)
		locations[i].Name = locations[i].DefaultName(s.Name)
		digests[locations[i]] = entry.Digest
	}
	options := build.Options{Renderer: p.Renderer, Limits: p.Limits, Settings: s.Spec.Settings}
	// Each failure is kept, so that the one reported is not whichever came first this time.
	type outcome struct {
		result *builtBundle
		err    error
	}
	outcomes, err := build.Each(ctx, locations, options, func(ctx context.Context, at bundle.Location) (outcome, error) {
		result, err := s.pullBundle(ctx, at, digests[at], p.memory.built[at.Path()], options)
		return outcome{result, err}, nil
	})
	if err != nil {
		return nil, err
	}
	results := make([]*builtBundle, len(outcomes))
	for i, o := range outcomes {
		if results[i] = o.result; o.err != nil {
			return nil, fmt.Errorf("bundle %s: %w", locations[i].Path(), o.err)
		}
	}
	return results, nil
}

// locationOf is the reverse of [bundle.Location.Path].
func locationOf(path string) bundle.Location {
	if dir, file, ok := strings.Cut(path, ":"); ok && file != "" {
		return bundle.Location{Dir: dir, OptionsFile: file}
	}
	return bundle.Location{Dir: path}
}

func (s *followedSet) open(ctx context.Context, subject digest.Digest, limits bundle.Limits) (*artifact.Reader, error) {
	verified, err := s.verifier.VerifyIn(ctx, s.repository, subject, trust.Namespace(s.Namespace))
	if errors.Is(err, trust.ErrUnsigned) { // What is not there has no signature either.
		if _, err := s.repository.Manifest(ctx, subject); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	return artifact.Open(ctx, s.repository, verified, limits)
}

// pullBundle verifies, reads and tries one bundle, unless the earlier result, which may be nil, still holds.
func (s *followedSet) pullBundle(ctx context.Context, at bundle.Location, d digest.Digest, earlier *builtBundle, options build.Options) (*builtBundle, error) {
	result := &builtBundle{at: at, settings: options.Settings, pulled: pulledAs{digest: d, generation: s.Generation}}
	if earlier != nil && earlier.pulled == result.pulled && earlier.hasSettings(options.Settings) {
		if !earlier.mayPass() {
			return earlier, nil
		}
		result.stops = earlier.stops
	}
	reader, err := s.open(ctx, d, options.Limits)
	if err != nil {
		return nil, err
	}
	content, err := reader.Bundle(ctx)
	if err != nil {
		return nil, err
	}
	if content.Config.Name != "" {
		result.at.Name = content.Config.Name
	}
	tried, err := build.Try(ctx, build.Outcome{Location: result.at, Bundle: content}, options)
	if err != nil {
		return nil, err
	}
	if result.findings, result.stops = tried.Findings, result.stops+1; !tried.Stopped {
		result.stops = 0
	}
	if tried.Bundle != nil {
		result.member = new(hub.Published(result.at, &content.Config, *artifactOf(s.ref.Repository.At(d), tried)))
	}
	return result, nil
}

// withoutClashes leaves out the bundles that share a name, which depends on the source's and so is not checked by a push.
func withoutClashes(results []*builtBundle) (rest []*builtBundle, clashes []bundle.Finding) {
	paths := map[string][]string{}
	for _, result := range results {
		paths[result.at.Name] = append(paths[result.at.Name], result.at.Path())
	}
	rest = slices.DeleteFunc(results, func(result *builtBundle) bool {
		sharing := paths[result.at.Name]
		if len(sharing) > 1 && sharing[0] == result.at.Path() {
			clashes = append(clashes, bundle.Finding{
				Severity: bundle.SeverityError, Reason: bundle.ReasonDuplicateName, File: sharing[0],
				Message: fmt.Sprintf("%s get the same bundle name %q, so none of them is deployed; rename a directory, or set name in its fleet.yaml",
					strings.Join(sharing, " and "), result.at.Name),
			})
		}
		return len(sharing) > 1
	})
	return rest, clashes
}
