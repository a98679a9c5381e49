package builder

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/gitsig"
	"github.com/fleet/fleet/internal/builder/network"
)

// signatureCheck is a GitRepo's spec.verify. The zero value accepts everything.
type signatureCheck struct {
	keys        gitsig.Keyring
	commit, tag bool
	// revision is the tag, or the range of versions, that the spec names.
	revision string
}

func newSignatureCheck(spec *v1alpha1.GitRepoSpec) (check signatureCheck, err error) {
	if spec.Verify == nil {
		return check, nil
	}
	require := spec.Verify.Require
	check.commit, check.tag = require != v1alpha1.SignedTag, require == v1alpha1.SignedTag || require == v1alpha1.SignedCommitAndTag
	if check.revision = strings.TrimSpace(spec.Revision); check.tag && check.revision == "" {
		return check, fmt.Errorf("spec.verify.require is %s, and no tag is followed; name one, or a range of versions, in spec.revision", require)
	}
	for i, text := range spec.Verify.Keys {
		if err := check.keys.Add(text); err != nil {
			return check, fmt.Errorf("spec.verify.keys[%d]: %w", i, err)
		}
	}
	return check, nil
}

// verify is called before any file of the tree is read. asked is what was fetched: a repair asks for the commit that
// the tag named when it was checked.
func (c *signatureCheck) verify(tree *git.Tree, asked git.Ref) error {
	objects := tree.Objects()
	if c.commit {
		if err := c.keys.VerifyCommit(objects.Commit); err != nil {
			return refusedSignature(fmt.Sprintf("commit %.12s", tree.Commit()), "git commit -S", err)
		}
	}
	if !c.tag || asked.Revision != c.revision {
		return nil
	}
	name, err := c.keys.VerifyTag(objects.Tag, tree.Commit())
	if err == nil && name != objects.TagName {
		err = fmt.Errorf("it was signed under the name %q", name)
	}
	return refusedSignature(fmt.Sprintf("tag %q of commit %.12s", cmp.Or(objects.TagName, c.revision), tree.Commit()), "git tag -s", err)
}

func refusedSignature(what, command string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, gitsig.ErrUnsigned):
		return network.Errorf(v1alpha1.ReasonUnsigned, "%s: %v, as spec.verify requires; push one made with %s", what, err, command)
	}
	return network.Errorf(v1alpha1.ReasonUntrustedSigner, "%s: %v; push one signed by a key in spec.verify.keys, or correct those", what, err)
}
