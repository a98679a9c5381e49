package imagescan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	maxPushes    = 5
	maxFileBytes = 4 << 20
)

var imagesField = regexp.MustCompile(`\{\{\s*\.Images\s*\}\}`)

// Update is what a branch should have.
type Update struct {
	Remote git.Remote
	Ref    git.Ref
	// Paths are the directories to search for markers, as globs. The default is the whole repository.
	Paths []string
	// Images are by their tagName.
	Images map[string]Image
	Commit v1alpha1.ImageScanCommit
	// DryRun only finds what would change.
	DryRun bool
}

// CheckCommit refuses a message that cannot be filled in.
func CheckCommit(commit v1alpha1.ImageScanCommit) error {
	if strings.Contains(imagesField.ReplaceAllString(commit.MessageTemplate, ""), "{{") {
		return errors.New("messageTemplate can hold {{ .Images }}, and no other action; remove the others")
	}
	return nil
}

// Apply commits the update if a marked value differs. After a racing push it starts again from that. It returns, for
// each tagName that has a marker, whether a value differed.
func (u Update) Apply(ctx context.Context, client *git.Client) (met map[string]bool, err error) {
	for range maxPushes {
		if met, err = u.attempt(ctx, client); !errors.Is(err, git.ErrBranchMoved) {
			return met, err
		}
	}
	return nil, network.Errorf(v1alpha1.ReasonPushRefused, "the branch moved during each of %d pushes; it is tried again shortly", maxPushes)
}

func (u Update) attempt(ctx context.Context, client *git.Client) (map[string]bool, error) {
	tree, err := client.Fetch(ctx, u.Remote, u.Ref)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tree.Close() }()
	files, met, err := u.rewrite(tree)
	if err != nil || len(files) == 0 || u.DryRun {
		return met, err
	}
	var images []string
	for tagName, changed := range met {
		if changed {
			images = append(images, u.Images[tagName].String())
		}
	}
	slices.Sort(images)
	_, err = client.Push(ctx, u.Remote, tree, git.Change{
		Files: files, AuthorName: cmp.Or(u.Commit.AuthorName, "Fleet"), AuthorEmail: cmp.Or(u.Commit.AuthorEmail, "fleet@localhost"),
		Message: imagesField.ReplaceAllLiteralString(cmp.Or(u.Commit.MessageTemplate, "Update to {{ .Images }}"), strings.Join(images, ", ")),
	})
	return met, err
}

// rewrite returns the files that change. It follows no link, and enters no submodule.
func (u Update) rewrite(tree *git.Tree) (files map[string][]byte, met map[string]bool, err error) {
	files, met = map[string][]byte{}, map[string]bool{}
	return files, met, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch extension := path.Ext(name); {
		case err != nil:
			return err
		case entry.IsDir() && tree.InSubmodule(name):
			return fs.SkipDir
		case !entry.Type().IsRegular() || extension != ".yaml" && extension != ".yml" || !u.covers(name):
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Size() > maxFileBytes {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil || !bytes.Contains(data, []byte("$imagescan")) {
			return err
		}
		rewritten, found := Rewrite(data, u.Images)
		for tagName, changed := range found {
			if met[tagName] = met[tagName] || changed; changed {
				files[name] = rewritten
			}
		}
		return nil
	})
}

func (u Update) covers(file string) bool {
	return len(u.Paths) == 0 || slices.ContainsFunc(u.Paths, func(pattern string) bool {
		pattern = path.Clean("/" + strings.TrimSpace(pattern))
		for dir := "/" + file; dir != "/"; {
			dir = path.Dir(dir)
			if matches, _ := path.Match(pattern, dir); matches {
				return true
			}
		}
		return false
	})
}
