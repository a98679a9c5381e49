package bundle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// KustomizeTree is the kustomization that one cluster builds.
type KustomizeTree struct {
	// File is the path of the kustomization file in Files.
	File string
	// Files are exactly those that the build reads, named as in the bundle's files. None holds a remote reference, and
	// those that Kustomize parses are UTF-8, within the limits. A file may lie outside its kustomization's directory.
	Files Files
	// Parsed names, in order, those of Files that Kustomize reads as YAML.
	Parsed []string
}

// Kustomization returns the kustomization that the resolved options name, or nil if there is none. It refuses a
// reference that is remote or was not packed, other than the fleet-manifests.yaml that holds a chart's output. Its
// findings name files by their paths in the bundle's files.
func (b *Bundle) Kustomization(resolved *Resolved, limits Limits) (*KustomizeTree, error) {
	store := &packedStore{maxDepth: limits.MaxDepth, files: map[string][]byte{}, kinds: map[string]refKind{}}
	walk := newKustomizeWalk(store, limits)
	written := ""
	if resolved.Kustomize != nil {
		written = resolved.Kustomize.Dir
	}
	dir, err := topOf(b.Files).step(path.Join(".", b.Config.Root, written))
	if err != nil {
		return nil, nil // Without the directory there is no kustomization, which Read has warned of.
	}
	file, err := walk.find(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, pathFault(dir.place(0), "the kustomization file", err)
	}
	walk.kustomization(context.Background(), scope{dir: dir}, file)
	if _, err := walk.findings.split(); err != nil {
		return nil, err
	}
	tree := &KustomizeTree{File: file.at, Files: NewFiles(store.files)}
	for _, read := range tree.Files {
		if store.kinds[read.Path] >= refYAML {
			tree.Parsed = append(tree.Parsed, read.Path)
		}
	}
	return tree, nil
}

// packedStore gathers the files of one build from a bundle.
type packedStore struct {
	maxDepth int
	files    map[string][]byte
	kinds    map[string]refKind
}

func (s *packedStore) follow(dir node, written string) (node, error) { return dir.step(written) }

func (s *packedStore) fetch(_ context.Context, _ node, ref reference) (node, string, error) {
	return node{}, "", ref.written.errorf(ReasonMissingFile, "%s %q is remote, and is not packed in the bundle; build the bundle again", ref.field, redact(ref.text))
}

func (s *packedStore) load(file node) ([]byte, error) {
	return file.source.read(file.path, math.MaxInt64)
}

// keep lets the use that asks the most of a file decide its form.
func (s *packedStore) keep(file node, data []byte, kind refKind) error {
	if earlier, ok := s.kinds[file.at]; ok && earlier >= kind {
		return nil
	}
	var err error
	switch kind {
	case refText:
		data, err = yamldoc.UTF8(data)
	case refYAML:
		data, _, err = yamldoc.Clean(data, s.maxDepth)
	default:
	}
	if err != nil {
		return AsFinding(err, file.at)
	}
	s.files[file.at], s.kinds[file.at] = data, kind
	return nil
}

func (s *packedStore) replace(file node, data []byte) { s.files[file.at] = data }

func (r *reader) packKustomizations(ctx context.Context, variants []variant) {
	walk := newKustomizeWalk(&packingStore{reader: r, originals: map[string][]byte{}}, r.limits)
	found := map[string]bool{}
	for i := range variants {
		v := &variants[i]
		written := v.kustomizeDir
		if _, seen := found[written]; !seen {
			found[written] = r.packKustomization(ctx, walk, written, v.at.key("kustomize", "dir"))
		}
		v.hasKustomization = found[written]
	}
	r.findings = append(r.findings, walk.findings...)
}

// packKustomization reports whether the directory has a kustomization.
func (r *reader) packKustomization(ctx context.Context, walk *kustomizeWalk, written string, at field) bool {
	var file node
	dir, err := r.dir.step(written)
	if err == nil {
		file, err = walk.find(dir)
	}
	if err == nil {
		err = r.pack.reach(r.dir.at, written)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && written == ".":
	case errors.Is(err, fs.ErrNotExist):
		r.findings.add(at.warn(ReasonMissingFile, "%q holds no kustomization file, so Kustomize is not run; %s", written, r.suggestDir(written)))
	case err != nil && written == ".":
		r.findings.add(pathFault(r.dir.place(0), "the kustomization file", err))
	case err != nil:
		r.findings.add(pathFault(at.place(), "the kustomization file of "+at.name+" "+strconv.Quote(written), err))
	default:
		if path.Base(file.at) != kustomizationFiles()[0] {
			r.findings.add(file.place(0).notef(ReasonDiffersFromFleet, "the file is built with Kustomize, though Rancher Fleet deploys its directory as plain manifests; name it kustomization.yaml"))
		}
		walk.kustomization(ctx, scope{dir: dir}, file)
	}
	return err == nil
}

func (r *reader) suggestDir(written string) string {
	parent, name := path.Split(written)
	if dir, err := r.dir.step(parent); err == nil && within(r.dir.at, dir.at) {
		if near := nearest(name, subdirectories(dir)); near != "" && near != name {
			return "did you mean " + strconv.Quote(parent+near) + "?"
		}
	}
	return "correct the path"
}

// packingStore packs what a kustomization reads, from the repository and from the network.
type packingStore struct {
	*reader
	// originals holds the files that were rewritten, as they were read.
	originals map[string][]byte
}

func (s *packingStore) follow(dir node, written string) (node, error) {
	target, err := dir.step(written)
	if err != nil {
		return target, err
	}
	if !target.mode.IsDir() {
		s.used[target.at] = true
	}
	return target, cmp.Or(s.ignoredBy(target.at), s.pack.reach(dir.at, written))
}

func (s *packingStore) fetch(ctx context.Context, dir node, ref reference) (node, string, error) {
	if s.replaced[ref.written] = true; hasPassword(ref.text) {
		return node{}, "", credentialFault(ref.written, ref.field, ref.text)
	}
	source := redact(ref.text)
	fetched, err := s.remotes.remote(ctx, RemoteRequest{URL: ref.text, FileOnly: !ref.mayBeDir(), BundleDir: s.bundleDir})
	if err != nil {
		return node{}, "", fetchFault(ref.written, source, err)
	}
	files, name := fetched.Files, path.Join(".", fetched.Dir)
	if files == nil {
		// A generator takes the file's name for its key.
		if name = path.Base(source); !validPath(name) {
			name = "file"
		}
		files = Files{{Path: name, Data: fetched.Data}}
	}
	top := topOf(files)
	top.at, top.origin = path.Join(s.dir.at, ".remote", hashHex([]byte(source))[:16]), source
	target, err := top.step(name)
	if err != nil {
		return node{}, "", pathFault(ref.written, fmt.Sprintf("%q in %s", name, source), err)
	}
	local := relative(dir.at, target.at)
	return target, local, s.pack.reach(dir.at, local)
}

func (s *packingStore) load(file node) ([]byte, error) {
	data, err := file.source.read(file.path, s.limits.MaxBytes)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, s.pack.budget.tooLarge()
	case err != nil:
		return nil, err
	case isLFSPointer(data):
		return nil, errLFSPointer
	}
	packed, isPacked := s.pack.files[file.at]
	if !isPacked {
		s.pack.files[file.at] = data
		return data, s.pack.budget.addFile(int64(len(data)))
	}
	if original, ok := s.originals[file.at]; ok {
		packed = original
	}
	if !bytes.Equal(packed, data) {
		return nil, errors.New("is reached through a link, at a path where another file lies; name the link's target instead of the link")
	}
	return data, nil
}

// keep has nothing to add, since load packs each file as it is.
func (s *packingStore) keep(node, []byte, refKind) error { return nil }

func (s *packingStore) replace(file node, data []byte) {
	if _, ok := s.originals[file.at]; !ok {
		s.originals[file.at] = s.pack.files[file.at]
	}
	s.pack.files[file.at] = data
}
