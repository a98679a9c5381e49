package bundle

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/incumbent"
)

const (
	// rootResource is the inline resource that holds Config.Root, if that is not empty.
	rootResource = ".fleet-root"

	encodingBase64 = "base64"
	encodingGzip   = "base64+gz"
	// compressFrom is the size of content from which all of it is compressed, to fit in an object.
	compressFrom = 900_000
)

// FromSpec loads the inline content of a Bundle object. Its results are like those of [Read].
func FromSpec(ctx context.Context, spec *v1alpha1.BundleSpec, opts ReadOptions) (*Bundle, []Finding, error) {
	if problem := incumbent.Incomplete(spec); problem != nil {
		return nil, nil, place{}.errorf(problem.Reason, "%s", problem.Message)
	}
	spec = spec.DeepCopy()
	files, err := decodeResources(spec.Resources, opts.Limits)
	if err != nil {
		return nil, nil, AsFinding(err, "")
	}
	root, _ := files.Get(rootResource)
	dir, err := topOf(files).step(string(root))
	if errors.Is(err, errOutside) || err == nil && !dir.mode.IsDir() {
		return nil, nil, place{file: rootResource}.errorf(ReasonOutsideRepo, "%q is not a directory inside the bundle; remove this resource", root)
	}
	// A bundle's own directory is empty if all that it names lies above it.
	dir.entry = entry{path: dir.at, mode: topOf(files).mode}

	r := newReader(dir, OptionsFile{FleetYAML: FleetYAML{
		Options: spec.Options, Targets: spec.Customizations(), TargetCustomizationMode: spec.TargetCustomizationMode,
	}}, opts)
	r.pack.top = "."
	return r.finish(ctx, func() error {
		for _, file := range files {
			if file.Path == rootResource {
				continue
			}
			r.pack.files[file.Path] = file.Data
			if err := r.pack.budget.addFile(int64(len(file.Data))); err != nil {
				return err
			}
		}
		return nil
	})
}

func decodeResources(resources []v1alpha1.Resource, limits Limits) (Files, error) {
	unpacker := NewUnpacker(limits)
	for i, resource := range resources {
		if resource.Name == "" {
			resource.Name = fmt.Sprintf("manifests/file%03d.yaml", i)
		}
		content, err := decodeResource(resource)
		if _, repeated := unpacker.contents[path.Clean(resource.Name)]; repeated {
			err = errors.New("an earlier resource has the same name; rename one")
		}
		if err == nil {
			err = unpacker.Add(resource.Name, content)
		}
		if err != nil {
			return nil, fmt.Errorf("resources[%d] (%s): %w", i, resource.Name, err)
		}
	}
	return unpacker.Files()
}

func decodeResource(resource v1alpha1.Resource) (io.Reader, error) {
	content := strings.NewReader(resource.Content)
	switch resource.Encoding {
	case "":
		return content, nil
	case encodingBase64:
		return base64.NewDecoder(base64.StdEncoding, content), nil
	case encodingGzip:
		unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, content))
		if err != nil {
			return nil, fmt.Errorf("the content is not gzip in base64: %w", err)
		}
		return unzipped, nil
	}
	return nil, fmt.Errorf("the encoding %q is not known; leave it empty, or use %s or %s", resource.Encoding, encodingBase64, encodingGzip)
}

// InlineSpec returns the bundle as the spec of a Bundle object, with the customizations in Targets and no
// restrictions. [FromSpec] of it needs no network and renders the same.
func (b *Bundle) InlineSpec() (v1alpha1.BundleSpec, error) {
	spec := (&v1alpha1.BundleSpec{
		Options:                 b.Config.Options,
		Targets:                 b.Config.TargetCustomizations,
		TargetCustomizationMode: b.Config.TargetCustomizationMode,
		Paused:                  b.Config.Paused,
		DependsOn:               b.Config.DependsOn,
		RolloutStrategy:         b.Config.RolloutStrategy,
	}).DeepCopy()
	files := b.withArchives()
	if b.Config.Root != "" {
		files = append(Files{{Path: rootResource, Data: []byte(b.Config.Root)}}, files...)
	}
	compress := files.size() >= compressFrom
	for _, file := range files {
		resource, err := EncodeResource(file, compress)
		if err != nil {
			return v1alpha1.BundleSpec{}, err
		}
		spec.Resources = append(spec.Resources, resource)
	}
	return *spec, nil
}

// EncodeResource returns a file as an inline resource. It is compressed if that is asked for, or if it is not plain text.
func EncodeResource(file File, compress bool) (v1alpha1.Resource, error) {
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	if !compress && utf8.Valid(file.Data) && !bytes.ContainsFunc(file.Data, isBinary) {
		return v1alpha1.Resource{Name: file.Path, Content: string(file.Data)}, nil
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(file.Data)
	if err = errors.Join(err, writer.Close()); err != nil {
		return v1alpha1.Resource{}, fmt.Errorf("compress %s: %w", file.Path, err)
	}
	return v1alpha1.Resource{Name: file.Path, Content: base64.StdEncoding.EncodeToString(zipped.Bytes()), Encoding: encodingGzip}, nil
}
