package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// ErrBranchMoved is a push that lost a race. Fetch again, and make the change anew.
var ErrBranchMoved = errors.New("the branch has moved since it was fetched")

// Change is a commit to make.
type Change struct {
	// Files gives new content to regular files that exist, outside submodules.
	Files                            map[string][]byte
	AuthorName, AuthorEmail, Message string
}

// InSubmodule reports whether a path is a submodule, or below one.
func (t *Tree) InSubmodule(path string) bool {
	at := t.root
	for name := range strings.SplitSeq(path, "/") {
		if at = at.child(name); at == nil || at.mode == filemode.Submodule {
			return at != nil
		}
	}
	return false
}

// Push adds a commit to the branch that tree was fetched from, and returns its hash. The server takes it only while
// the branch is at tree's commit, so it never drops another's.
func (c *Client) Push(ctx context.Context, remote Remote, tree *Tree, change Change) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Limits.withDefaults().FetchTimeout)
	defer cancel()
	fetched, isFetched := tree.root.objects.(*pack)
	if !isFetched || !strings.HasPrefix(tree.ref, branches) {
		return "", network.Errorf(v1alpha1.ReasonPushRefused, "git repository %s: the commit is not from a branch; set spec.branch, and no spec.revision", remote.URL)
	}
	objects := newOverlay(fetched, math.MaxInt64)
	commit, err := objects.commit(tree, change)
	if err != nil {
		return "", err
	}
	command := &packp.Command{Name: plumbing.ReferenceName(tree.ref), Old: plumbing.NewHash(tree.commit), New: commit}
	if err = c.send(ctx, remote, command, objects); err == nil {
		return commit.String(), nil
	}
	if now, _ := c.Resolve(ctx, remote, Ref{Branch: tree.ref}); now != "" && now != tree.commit {
		return "", ErrBranchMoved
	}
	return "", explain(ctx, err, remote)
}

func (c *Client) send(ctx context.Context, remote Remote, command *packp.Command, objects *overlay) error {
	link, refs, err := c.list(ctx, remote, receivePack)
	if err != nil {
		return err
	}
	defer link.close()
	if refs.References[command.Name.String()] != command.Old {
		return ErrBranchMoved
	}
	request := packp.NewReferenceUpdateRequest()
	request.Commands = []*packp.Command{command}
	var body bytes.Buffer
	if err := errors.Join(request.Capabilities.Set(capability.ReportStatus), request.Encode(&body), objects.encode(&body)); err != nil {
		return err
	}
	response, err := link.exchange(ctx, body.Bytes())
	if err != nil {
		return err
	}
	defer func() { _ = response.Close() }()
	report := packp.NewReportStatus()
	if err := report.Decode(limitListing(response)); err != nil {
		return err
	}
	if err := report.Error(); err != nil {
		return network.Errorf(v1alpha1.ReasonPushRefused, "the server refused the push: %v; let the credential write to this branch", err)
	}
	return nil
}

func (o *overlay) commit(tree *Tree, change Change) (plumbing.Hash, error) {
	for path := range change.Files {
		if file := tree.root.find(path); file == nil || !file.Type().IsRegular() || tree.InSubmodule(path) {
			return plumbing.ZeroHash, fmt.Errorf("%s is not a file of the repository itself", path)
		}
	}
	root, err := o.directory(tree.root, change.Files)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	plain := strings.NewReplacer("<", "", ">", "", "\n", " ").Replace
	author := object.Signature{Name: plain(change.AuthorName), Email: plain(change.AuthorEmail), When: time.Now().UTC()}
	return o.add((&object.Commit{
		Author: author, Committer: author, Message: strings.TrimSpace(change.Message) + "\n",
		TreeHash: root, ParentHashes: []plumbing.Hash{plumbing.NewHash(tree.commit)},
	}).Encode)
}

// directory adds a copy of dir in which files, by their paths below it, have new content.
func (o *overlay) directory(dir *node, files map[string][]byte) (hash plumbing.Hash, err error) {
	below := map[string]map[string][]byte{}
	for path, data := range files {
		name, rest, _ := strings.Cut(path, "/")
		if below[name] == nil {
			below[name] = map[string][]byte{}
		}
		below[name][rest] = data
	}
	var tree object.Tree
	for _, child := range dir.children {
		entry := object.TreeEntry{Name: child.name, Mode: child.mode, Hash: child.hash}
		if changed := below[child.name]; changed != nil && child.IsDir() {
			entry.Hash, err = o.directory(child, changed)
		} else if changed != nil {
			blob := &plumbing.MemoryObject{}
			blob.SetType(plumbing.BlobObject)
			_, _ = blob.Write(changed[""]) // It is memory.
			entry.Hash, err = o.SetEncodedObject(blob)
		}
		if err != nil {
			return hash, err
		}
		tree.Entries = append(tree.Entries, entry)
	}
	slices.SortFunc(tree.Entries, func(a, b object.TreeEntry) int { return strings.Compare(sortName(a), sortName(b)) })
	return o.add(tree.Encode)
}

// sortName is what git orders a tree's entries by.
func sortName(entry object.TreeEntry) string {
	if entry.Mode == filemode.Dir {
		return entry.Name + "/"
	}
	return entry.Name
}

func (o *overlay) add(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := o.NewEncodedObject()
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return o.SetEncodedObject(encoded)
}
