package prune

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/text"
)

// Rules say what [Run] keeps. The zero value keeps whatever has a tag, the bundles of such sets, and those in no set.
type Rules struct {
	// Keep holds digests, and patterns of tags that never expire.
	Keep []string
	// Expire holds patterns of tags that keep nothing.
	Expire []string
	// KeepVersions, unless zero, has all but that many of the highest semantic versions expire.
	KeepVersions int
	// Loose has the bundles that are in no set deleted.
	Loose bool
	// Hub, if set, has all that it uses kept.
	Hub    client.Reader
	DryRun bool
}

// Report says what was deleted, or in a dry run what would be.
type Report struct {
	DryRun  bool       `json:"dryRun"`
	Deleted []Artifact `json:"deleted"`
	Kept    int        `json:"kept"`
}

// Run deletes what the rules do not keep. If it fails midway, the report says how far it came.
func Run(ctx context.Context, repository *registry.Repository, rules Rules) (*Report, error) {
	pinned, err := rules.check()
	if err != nil {
		return nil, err
	}
	use := &InUse{}
	if rules.Hub != nil {
		if use, err = ReadHub(ctx, rules.Hub); err != nil {
			return nil, err
		}
	}
	inventory, err := Survey(ctx, repository, slices.Concat(pinned, use.Sets)...)
	if err != nil {
		return nil, err
	}
	all := inventory.Artifacts()
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no set or bundle; check the repository's name", repository.Name())
	}
	for _, d := range pinned {
		if inventory.artifacts[d] == nil {
			return nil, fmt.Errorf("--keep: %s has no set or bundle %s; check the digest", repository.Name(), d)
		}
	}
	keeps := rules.keepingTags(all)
	report := &Report{DryRun: rules.DryRun, Deleted: inventory.Unneeded(func(a Artifact) bool {
		inNoSet := !a.IsSet && len(a.Paths) == 0 && len(a.Tags) == 0
		return use.Digests[a.Digest] || slices.Contains(pinned, a.Digest) || slices.ContainsFunc(a.Tags, keeps) || inNoSet && !rules.Loose
	})}
	if !rules.DryRun {
		report.Deleted, err = inventory.Remove(ctx, report.Deleted)
	}
	report.Deleted, report.Kept = append([]Artifact{}, report.Deleted...), len(all)-len(report.Deleted)
	return report, err
}

// check returns the digests among Keep.
func (r Rules) check() (pinned []digest.Digest, err error) {
	if r.KeepVersions < 0 {
		return nil, fmt.Errorf("--keep-versions is %d, and must not be negative", r.KeepVersions)
	}
	for i, pattern := range slices.Concat(r.Keep, r.Expire) {
		if d, err := oci.ParseDigest(pattern); err == nil && i < len(r.Keep) {
			pinned = append(pinned, d)
		} else if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, ":@/") {
			return nil, fmt.Errorf("%q is not a pattern of tags, such as pr-*, nor for --keep a whole digest", pattern)
		}
	}
	return pinned, nil
}

// keepingTags returns a test of whether a tag keeps its artifact.
func (r Rules) keepingTags(all []Artifact) func(tag string) bool {
	var versions []*semver.Version
	for _, a := range all {
		for _, tag := range a.Tags {
			if version := versionOf(tag); version != nil && !matches(r.Expire, tag) {
				versions = append(versions, version)
			}
		}
	}
	slices.SortFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	versions = slices.CompactFunc(versions, (*semver.Version).Equal)
	return func(tag string) bool {
		version := versionOf(tag)
		outdated := version != nil && r.KeepVersions > 0 && len(versions) > r.KeepVersions && version.LessThan(versions[r.KeepVersions-1])
		return matches(r.Keep, tag) || !outdated && !matches(r.Expire, tag)
	}
}

// versionOf takes only three numbers for a version, so that a build's number or a tag such as v1 is none.
func versionOf(tag string) *semver.Version {
	version, _ := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
	return version
}

func matches(patterns []string, tag string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, tag)
		return matched
	})
}

// Summary says in a line what was deleted.
func (r *Report) Summary() string {
	if r.DryRun {
		return fmt.Sprintf("would delete %s and keep %d", text.Count(len(r.Deleted), "artifact"), r.Kept)
	}
	return fmt.Sprintf("deleted %s and kept %d", text.Count(len(r.Deleted), "artifact"), r.Kept)
}

// WriteText writes a line for each artifact.
func (r *Report) WriteText(w io.Writer) error {
	for _, a := range r.Deleted {
		names := a.Tags
		if !a.IsSet {
			names = slices.Concat(a.Tags, a.Paths)
		}
		if _, err := fmt.Fprintln(w, text.Line(fmt.Sprintf("%s %s %s", a.Kind(), a.Digest, strings.Join(names, ",")), 2000)); err != nil {
			return err
		}
	}
	return nil
}
