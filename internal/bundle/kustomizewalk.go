package bundle

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// kustomizeStore is what differs between walking a repository to pack it, and walking a bundle to render it.
type kustomizeStore interface {
	// follow returns what a local path, written in dir, names.
	follow(dir node, written string) (node, error)
	// fetch returns what a remote reference in dir names, and the local path that replaces the reference.
	fetch(ctx context.Context, dir node, ref reference) (node, string, error)
	load(file node) ([]byte, error)
	// keep takes a file that the build reads. It has been parsed already if kind is refPlugin.
	keep(file node, data []byte, kind refKind) error
	// replace takes the new text of a kept file whose paths changed.
	replace(file node, data []byte)
}

// kustomizeWalk follows every path of a kustomization, and of all that it leads to.
type kustomizeWalk struct {
	store    kustomizeStore
	maxDepth int
	// seen holds what was visited, and open the directories that the walk is in.
	seen     map[kustomizeVisit]bool
	open     []string
	findings findings
}

type kustomizeVisit struct{ at, pluginDir string }

// scope is where the paths of a file are resolved.
type scope struct {
	dir node
	// pluginDir is set while resources are the configuration of plugins, whose own paths start from there.
	pluginDir *node
}

func (s scope) visit(at string) kustomizeVisit {
	if s.pluginDir == nil {
		return kustomizeVisit{at: at}
	}
	return kustomizeVisit{at: at, pluginDir: s.pluginDir.at}
}

func newKustomizeWalk(store kustomizeStore, limits Limits) *kustomizeWalk {
	return &kustomizeWalk{store: store, maxDepth: limits.MaxDepth, seen: map[kustomizeVisit]bool{}}
}

// find returns the kustomization file of a directory, or fs.ErrNotExist.
func (w *kustomizeWalk) find(dir node) (node, error) {
	var found []node
	for _, name := range kustomizationFiles() {
		file, err := w.store.follow(dir, name)
		if err == nil && !file.mode.IsDir() {
			found = append(found, file)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errIgnored) {
			return node{}, err
		}
	}
	switch len(found) {
	case 0:
		return node{}, fs.ErrNotExist
	case 1:
		return found[0], nil
	}
	return node{}, errors.New("is one of several in its directory; keep only one")
}

// kustomization walks the file of the directory in.dir.
func (w *kustomizeWalk) kustomization(ctx context.Context, in scope, file node) {
	if w.seen[in.visit(file.at)] {
		return
	}
	w.seen[in.visit(file.at)] = true
	w.open = append(w.open, in.dir.origin+":"+in.dir.path)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	w.document(file, func(document yamldoc.Document, rewritten *bool) {
		if in.pluginDir != nil {
			w.checkPluginKustomization(file, document)
		}
		rewritePaths(document.Value, document.Position, kustomizationPaths(), w.follower(ctx, in, file, rewritten))
	})
}

// document parses a file that holds paths, has walk follow them, and keeps the result.
func (w *kustomizeWalk) document(file node, walk func(document yamldoc.Document, rewritten *bool)) {
	data, err := w.store.load(file)
	if err != nil {
		w.findings.add(pathFault(file.place(0), "the file", err))
		return
	}
	text, changed, err := w.rewrite(data, walk)
	if err == nil {
		err = w.store.keep(file, text, refPlugin)
	}
	if err != nil {
		w.findings.add(AsFinding(err, file.place(0).file))
	} else if changed {
		w.store.replace(file, text)
	}
}

// rewrite returns text in which Kustomize's parsers find the same paths as walk left, and whether walk changed any.
func (w *kustomizeWalk) rewrite(data []byte, walk func(document yamldoc.Document, rewritten *bool)) ([]byte, bool, error) {
	text, documents, err := yamldoc.Clean(data, w.maxDepth)
	if err != nil {
		return nil, false, err
	}
	// Parsers disagree about merge keys and repeated keys, and Kustomize stops at an empty first document.
	ambiguous := bytes.Contains(text, []byte("<<")) || len(documents) == 1 && bytes.Count(text, []byte("---")) > 1
	rewritten := false
	for _, document := range documents {
		ambiguous = ambiguous || len(document.Duplicates) > 0
		walk(document, &rewritten)
	}
	if !rewritten && !ambiguous {
		return text, false, nil
	}
	parts := make([][]byte, len(documents))
	for i, document := range documents {
		if parts[i], err = yaml.Marshal(document.Value); err != nil {
			return nil, false, err
		}
	}
	return bytes.Join(parts, []byte("---\n")), rewritten, nil
}

func (w *kustomizeWalk) follower(ctx context.Context, in scope, file node, rewritten *bool) func(reference) string {
	return func(ref reference) string {
		written, key := ref.text, ""
		ref.written = file.place(ref.written.line)
		if name, source, ok := strings.Cut(ref.text, "="); ok && ref.kind == refData {
			key, ref.text = name+"=", source
		}
		followed, err := w.follow(ctx, in, ref)
		if err != nil {
			w.findings.add(AsFinding(err, ref.written.file))
			return written
		}
		*rewritten = *rewritten || key+followed != written
		return key + followed
	}
}

// follow visits what a reference names, and returns the text that takes its place.
func (w *kustomizeWalk) follow(ctx context.Context, in scope, ref reference) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if ref.kind == refPlugin {
		in.pluginDir = &in.dir
	}
	if ref.isInline(w.maxDepth) {
		return w.inline(ctx, in, ref)
	}
	what := ref.field + " " + strconv.Quote(redact(ref.text))
	local := ref.text
	target, err := w.store.follow(in.dir, ref.text)
	switch {
	case err == nil && ref.looksRemote():
		local = "./" + ref.text
	case ref.looksRemote():
		if target, local, err = w.store.fetch(ctx, in.dir, ref); err != nil {
			return "", err
		}
	case errors.Is(err, fs.ErrNotExist) && len(w.open) == 1 && path.Clean(ref.text) == ChartOutputFile:
		return local, nil
	case err != nil:
		return "", pathFault(ref.written, what, err)
	}
	if target.mode.IsDir() {
		return local, w.directory(ctx, scope{dir: target, pluginDir: in.pluginDir}, ref, what)
	}
	if in.pluginDir != nil && ref.mayBeDir() {
		w.pluginFile(ctx, *in.pluginDir, target)
		return local, nil
	}
	data, err := w.store.load(target)
	if err != nil {
		return "", pathFault(ref.written, what, err)
	}
	return local, w.store.keep(target, data, min(ref.kind, refYAML))
}

func (w *kustomizeWalk) directory(ctx context.Context, in scope, ref reference, what string) error {
	if !ref.mayBeDir() {
		return ref.written.errorf(ReasonInvalidField, "%s is a directory; name a file", what)
	}
	if slices.Contains(w.open, in.dir.origin+":"+in.dir.path) {
		return ref.written.errorf(v1alpha1.ReasonInvalidBundle, "%s leads back to this kustomization; break the cycle", what)
	}
	file, err := w.find(in.dir)
	if err != nil {
		return pathFault(ref.written, "the kustomization file of "+what, err)
	}
	w.kustomization(ctx, in, file)
	return nil
}

func (w *kustomizeWalk) inline(ctx context.Context, in scope, ref reference) (string, error) {
	if ref.kind != refPlugin {
		return ref.text, nil
	}
	text, _, err := w.rewrite([]byte(ref.text), func(document yamldoc.Document, rewritten *bool) {
		follow := w.follower(ctx, scope{dir: in.dir}, node{entry: entry{path: ref.written.file}}, rewritten)
		walkPlugin(document.Value, nil, func(inner reference) string {
			inner.written.line = ref.written.line
			return follow(inner)
		})
	})
	// Kustomize takes what it cannot read as configuration for a path.
	if ref.text = string(text); err == nil && ref.looksRemote() {
		return "", ref.written.errorf(ReasonInvalidField, "an entry of %s is neither a path nor a plugin's configuration; correct it", ref.field)
	}
	return ref.text, err
}

// pluginFile walks the configuration of plugins, whose paths start from the kustomization in dir that uses them.
func (w *kustomizeWalk) pluginFile(ctx context.Context, dir, file node) {
	if visit := (scope{pluginDir: &dir}).visit(file.at); !w.seen[visit] {
		w.seen[visit] = true
		w.document(file, func(document yamldoc.Document, rewritten *bool) {
			walkPlugin(document.Value, document.Position, w.follower(ctx, scope{dir: dir}, file, rewritten))
		})
	}
}

func walkPlugin(value any, position *yamldoc.Position, follow func(reference) string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			walkPlugin(item, position.Item(i), follow)
		}
	case map[string]any:
		rewritePaths(value, position, pluginPaths(), follow)
		walkPlugin(value["items"], position.Key("items"), follow)
	}
}

// checkPluginKustomization refuses to have plugins' configuration patched, since that could give it paths that no
// walk has seen.
func (w *kustomizeWalk) checkPluginKustomization(file node, document yamldoc.Document) {
	harmless := []string{"apiVersion", "kind", "metadata", "resources", "bases", "namespace", "namePrefix", "nameSuffix", "commonLabels", "commonAnnotations"}
	entries, _ := document.Value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !slices.Contains(harmless, key) {
			w.findings.add(file.place(document.Position.Key(key).Line()).errorf(ReasonInvalidField,
				"%s cannot be used in a kustomization that is listed as a generator, transformer or validator; write the configuration out under resources", key))
		}
	}
}
