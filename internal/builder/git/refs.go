package git

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	branches = "refs/heads/"
	tags     = "refs/tags/"
	hashSize = 40
)

var (
	hashPrefix = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
	rangeMark  = regexp.MustCompile(`[*^~<>=|, ]|\.[xX]\b`)
)

func fullHash(revision string) (string, bool) {
	return strings.ToLower(revision), len(revision) == hashSize && hashPrefix.MatchString(revision)
}

// target is what a [Ref] names.
type target struct {
	// commit is a hash, or the start of one if the Ref gives no more.
	commit string
	// ref is the full name of the reference, if there is one.
	ref string
	// tag is zero unless that is an annotated tag.
	tag plumbing.Hash
}

func resolve(refs *packp.AdvRefs, ref Ref) (target, error) {
	if commit, ok := fullHash(ref.Revision); ok {
		return target{commit: commit}, nil
	}
	for _, name := range candidates(ref) {
		if found, ok := lookup(refs, name); ok {
			return found, nil
		}
	}
	switch versions := versionRange(ref.Revision); {
	case versions != nil:
		if found, ok := lookup(refs, highestTag(refs, versions)); ok {
			return found, nil
		}
		return target{}, network.Errorf(v1alpha1.ReasonRefNotFound,
			"no tag is a version in the range %q (tags: %s); correct the revision, or push a tag", ref.Revision, sample(refs, tags))
	case hashPrefix.MatchString(ref.Revision):
		return target{commit: strings.ToLower(ref.Revision)}, nil
	case ref.Revision != "" && ref.Revision != "HEAD":
		return target{}, network.Errorf(v1alpha1.ReasonRefNotFound,
			"there is no tag, branch or commit %q (tags: %s); correct the revision, or push it", ref.Revision, sample(refs, tags))
	case ref.Branch != "":
		return target{}, network.Errorf(v1alpha1.ReasonRefNotFound,
			"there is no branch %q (branches: %s); correct the branch, or push it", ref.Branch, sample(refs, branches))
	}
	return target{}, network.Errorf(v1alpha1.ReasonRefNotFound,
		"there is no default branch (branches: %s); name the branch to follow", sample(refs, branches))
}

// versionRange returns nil for a revision without an operator or a wildcard, so that a mistyped tag deploys no other.
func versionRange(revision string) *semver.Constraints {
	if !rangeMark.MatchString(revision) {
		return nil
	}
	versions, _ := semver.NewConstraint(revision)
	return versions
}

func highestTag(refs *packp.AdvRefs, versions *semver.Constraints) (best string) {
	var highest *semver.Version
	for name := range refs.References {
		short, isTag := strings.CutPrefix(name, tags)
		if !isTag || !strings.Contains(short, ".") { // A date or a build number is no version.
			continue
		}
		version, err := semver.NewVersion(short)
		if err == nil && versions.Check(version) && (highest == nil || cmp.Or(version.Compare(highest), strings.Compare(name, best)) > 0) {
			highest, best = version, name
		}
	}
	return best
}

// MovedBy reports whether a push to the reference of that full name can change what r names. defaultBranch may be
// empty if it is not known.
func (r Ref) MovedBy(name, defaultBranch string) bool {
	names := candidates(r)
	if slices.Contains(names, "HEAD") && strings.HasPrefix(name, branches) && (defaultBranch == "" || name == branches+strings.TrimPrefix(defaultBranch, branches)) {
		return true
	}
	return slices.Contains(names, name) || strings.HasPrefix(name, tags) && versionRange(r.Revision) != nil
}

func candidates(ref Ref) []string {
	switch {
	case ref.Revision != "":
		return []string{ref.Revision, tags + ref.Revision, branches + ref.Revision}
	case ref.Branch != "":
		return []string{branches + strings.TrimPrefix(ref.Branch, branches)}
	}
	return []string{branches + "master", "HEAD"}
}

func lookup(refs *packp.AdvRefs, name string) (target, bool) {
	if name == "HEAD" && refs.Head != nil {
		found := target{commit: refs.Head.String()}
		for _, link := range refs.Capabilities.Get(capability.SymRef) {
			if branch, ok := strings.CutPrefix(link, "HEAD:"); ok {
				found.ref = branch
			}
		}
		return found, true
	}
	object, ok := refs.References[name]
	if commit, annotated := refs.Peeled[name]; annotated {
		return target{commit: commit.String(), ref: name, tag: object}, ok
	}
	return target{commit: object.String(), ref: name}, ok
}

// advertised returns an object that the server offers and that leads to the commit: the commit, or a tag of it.
func advertised(refs *packp.AdvRefs, wanted target) (plumbing.Hash, bool) {
	if !wanted.tag.IsZero() {
		return wanted.tag, true
	}
	hash := plumbing.NewHash(wanted.commit)
	if refs.Head != nil && *refs.Head == hash {
		return hash, true
	}
	for name, object := range refs.References {
		if object == hash || refs.Peeled[name] == hash {
			return object, true
		}
	}
	return hash, false
}

// tips returns what the branches and tags point at.
func tips(refs *packp.AdvRefs) []plumbing.Hash {
	hashes := map[plumbing.Hash]bool{}
	for name, hash := range refs.References {
		if strings.HasPrefix(name, branches) || strings.HasPrefix(name, tags) {
			hashes[hash] = true
		}
	}
	return slices.Collect(maps.Keys(hashes))
}

// sample lists the first few references under prefix, for a message.
func sample(refs *packp.AdvRefs, prefix string) string {
	const shown = 5
	var names []string
	for name := range refs.References {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			names = append(names, short)
		}
	}
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		names = append(names[:shown], "...")
	}
	return strings.Join(names, ", ")
}
