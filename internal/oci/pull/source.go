package pull

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// source serves one pull from the cache and then from each copy of the repository in turn. Each part may come from
// another copy, since digests and signatures hold wherever they were found.
type source struct {
	cache       *cache
	copies      []*repositoryCopy
	maxDocument int64
}

// repositoryCopy is a repository at a mirror or at its origin.
type repositoryCopy struct {
	*registry.Repository
	// away is set once the registry has failed to answer, after which this pull does not wait for it again.
	away error
}

func (c *repositoryCopy) note(err error) error {
	if errors.Is(err, oci.ErrMissing) && !errors.Is(err, oci.ErrNotFound) {
		c.away = err
	}
	return err
}

// Manifest is part of artifact.Source.
func (s *source) Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error) {
	data, err := s.content(d, s.maxDocument, func(c *repositoryCopy) ([]byte, error) {
		manifest, err := c.Manifest(ctx, d)
		return manifest.Data, err
	})
	return oci.Blob{Descriptor: ocispec.Descriptor{Digest: d, Size: int64(len(data))}, Data: data}, err
}

// Blob is part of artifact.Source.
func (s *source) Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error) {
	return s.content(desc.Digest, desc.Size, func(c *repositoryCopy) ([]byte, error) { return c.Blob(ctx, desc) })
}

func (s *source) content(d digest.Digest, maxSize int64, fetch func(*repositoryCopy) ([]byte, error)) ([]byte, error) {
	name := "blob-" + d.Encoded()
	if data, ok := s.cache.get(name, maxSize); ok && digest.FromBytes(data) == d {
		return data, nil
	}
	data, err := s.fromFirst(fetch)
	if err == nil {
		s.cache.put(name, data)
	}
	return data, err
}

func (s *source) fromFirst(fetch func(*repositoryCopy) ([]byte, error)) ([]byte, error) {
	var failures []error
	for _, c := range s.copies {
		if c.away != nil {
			failures = append(failures, c.away)
			continue
		}
		data, err := fetch(c)
		if err == nil {
			return data, nil
		}
		failures = append(failures, c.note(err))
	}
	return nil, combine(failures)
}

// combine makes one error, of one kind, from the failure of every copy.
func combine(failures []error) error {
	if len(failures) == 0 {
		return oci.Missingf("no mirror is for its repository, and mirrorsOnly forbids the origin; add a mirror for it")
	}
	message := describe(failures)
	if slices.ContainsFunc(failures, func(err error) bool { return errors.Is(err, oci.ErrInvalid) }) {
		return oci.Invalidf("%s", message)
	}
	if errors.Is(failures[len(failures)-1], oci.ErrNotFound) {
		message += "; publish or mirror it there"
	}
	return oci.Missingf("%s", message)
}

func describe(failures []error) string {
	messages := make([]string, len(failures))
	for i, err := range failures {
		messages[i] = err.Error()
	}
	return strings.Join(messages, "; then ")
}

// verify gathers signatures, cheapest first, until the policy is met.
func (s *source) verify(ctx context.Context, subject digest.Digest, verifier *trust.Verifier, scope trust.Scope) (trust.Verified, error) {
	cached := s.cachedSignatures(subject)
	if verified, err := verifier.Verify(subject, cached, scope); trust.Settled(verified, err) {
		return verified, err
	}
	// What is damaged in the cache is left out, lest it stand in for its intact twin or be blamed in a refusal.
	found := counting(verifier.Examine(subject, cached))
	verified, verdict := verifier.Verify(subject, found, scope)
	var failures []error
search:
	for _, c := range s.copies {
		for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
			more, err := signature.List(ctx, c, subject, place)
			if err != nil {
				failures = append(failures, c.note(err))
				break
			}
			found = union(found, more)
			if verified, verdict = verifier.Verify(subject, found, scope); trust.Settled(verified, verdict) {
				break search
			}
		}
	}
	if verdict != nil {
		return trust.Verified{}, s.refusal(ctx, subject, verdict, failures)
	}
	s.cacheSignatures(subject, counting(verifier.Examine(subject, found)))
	return verified, nil
}

// refusal tells a verdict on the signatures from an artifact that is not there, or registries that could not say.
func (s *source) refusal(ctx context.Context, subject digest.Digest, verdict error, failures []error) error {
	if len(failures) == len(s.copies) {
		return combine(failures)
	}
	if errors.Is(verdict, oci.ErrMissing) {
		// The manifest is only hashed here, neither parsed nor cached.
		_, err := s.fromFirst(func(c *repositoryCopy) ([]byte, error) {
			_, err := c.Manifest(ctx, subject)
			return nil, err
		})
		if err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return &partialError{verdict: verdict, unheard: describe(failures)}
	}
	return verdict
}

// partialError is a verdict that was reached without some copies. Its kind is the verdict's alone.
type partialError struct {
	verdict error
	unheard string
}

func (e *partialError) Error() string {
	return e.verdict.Error() + " (not every copy answered: " + e.unheard + ")"
}
func (e *partialError) Unwrap() error { return e.verdict }

// counting returns the signatures that a signer of the policy made, for whatever scope.
func counting(statements []trust.Statement) []signature.Stored {
	var signatures []signature.Stored
	for _, statement := range statements {
		if statement.Problem == "" && statement.Claim.Type == signature.TypeSignature {
			signatures = append(signatures, statement.Stored)
		}
	}
	return signatures
}

func union(have, more []signature.Stored) []signature.Stored {
	for _, stored := range more {
		if !slices.ContainsFunc(have, stored.Equal) {
			have = append(have, stored)
		}
	}
	return have
}

func (s *source) cachedSignatures(subject digest.Digest) []signature.Stored {
	var signatures []signature.Stored
	if data, ok := s.cache.get("signatures-"+subject.Encoded(), s.maxDocument); !ok || json.Unmarshal(data, &signatures) != nil {
		return nil
	}
	return signatures
}

func (s *source) cacheSignatures(subject digest.Digest, signatures []signature.Stored) {
	if data, err := json.Marshal(signatures); err == nil {
		s.cache.put("signatures-"+subject.Encoded(), data)
	}
}
