package signature

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/oci"
)

const (
	builderID = "https://github.com/fleet/fleet"
	buildType = builderID + "/build/v1"

	sourceName    = "source"
	commitHash    = "gitCommit"
	versionOfOurs = "fleet"
)

// Provenance says where an artifact came from.
type Provenance struct {
	// Source is a git repository's URL, and Commit the one that introduced the artifact. Either may be unknown.
	Source string `json:"source,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Path is a bundle's place in the source. A set has none.
	Path string `json:"path,omitempty"`
	// Inputs are the bundle's lock.
	Inputs []Input `json:"inputs,omitempty"`
	// Builder is the version of Fleet that packed it.
	Builder string `json:"builder"`
}

// Input is a remote chart or Kustomize reference, and what it was when it was fetched.
type Input struct {
	URI string `json:"uri"`
	// Pin is ALGORITHM:HEX, or a git commit.
	Pin string `json:"pin"`
}

// slsaPredicate is as much of SLSA provenance 1 as we fill in.
type slsaPredicate struct {
	BuildDefinition struct {
		BuildType          string `json:"buildType"`
		ExternalParameters struct {
			Source string `json:"source,omitempty"`
			Path   string `json:"path,omitempty"`
		} `json:"externalParameters"`
		ResolvedDependencies []slsaDependency `json:"resolvedDependencies,omitempty"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version"`
		} `json:"builder"`
	} `json:"runDetails"`
}

type slsaDependency struct {
	Name   string            `json:"name,omitempty"`
	URI    string            `json:"uri,omitempty"`
	Digest map[string]string `json:"digest"`
}

// Payload returns what is signed, in an envelope, to attest the provenance of ref.
func (p Provenance) Payload(ref oci.DigestRef) ([]byte, error) {
	var predicate slsaPredicate
	build := &predicate.BuildDefinition
	build.BuildType = buildType
	build.ExternalParameters.Source, build.ExternalParameters.Path = p.Source, p.Path
	if p.Commit != "" {
		build.ResolvedDependencies = []slsaDependency{{Name: sourceName, URI: p.Source, Digest: map[string]string{commitHash: p.Commit}}}
	}
	for _, input := range p.Inputs {
		algorithm, sum, isDigest := strings.Cut(input.Pin, ":")
		if !isDigest {
			algorithm, sum = commitHash, input.Pin
		}
		build.ResolvedDependencies = append(build.ResolvedDependencies, slsaDependency{URI: input.URI, Digest: map[string]string{algorithm: sum}})
	}
	predicate.RunDetails.Builder.ID = builderID
	predicate.RunDetails.Builder.Version = map[string]string{versionOfOurs: p.Builder}
	data, err := json.Marshal(predicate)
	if err != nil {
		return nil, fmt.Errorf("encode provenance: %w", err)
	}
	return statementPayload(ref, "", TypeProvenance, data)
}

// Provenance returns the claim's provenance, or nil unless it is provenance that Fleet wrote.
func (c Claim) Provenance() *Provenance {
	var predicate slsaPredicate
	build := &predicate.BuildDefinition
	if c.Type != TypeProvenance || json.Unmarshal(c.Predicate, &predicate) != nil || build.BuildType != buildType {
		return nil
	}
	provenance := &Provenance{
		Source:  build.ExternalParameters.Source,
		Path:    build.ExternalParameters.Path,
		Builder: predicate.RunDetails.Builder.Version[versionOfOurs],
	}
	for _, dependency := range build.ResolvedDependencies {
		for algorithm, sum := range dependency.Digest {
			switch {
			case dependency.Name == sourceName:
				provenance.Commit = sum
			case algorithm == commitHash:
				provenance.Inputs = append(provenance.Inputs, Input{URI: dependency.URI, Pin: sum})
			default:
				provenance.Inputs = append(provenance.Inputs, Input{URI: dependency.URI, Pin: algorithm + ":" + sum})
			}
		}
	}
	return provenance
}
