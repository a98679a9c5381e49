package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/sops"
)

// Decrypt opens a file that SOPS encrypted.
type Decrypt func(*sops.File) (*sops.Plain, error)

// TryDecrypt has the request's Decrypt open every file that a render would, and renders nothing.
func (r *Renderer) TryDecrypt(request Request) error {
	if !slices.ContainsFunc(request.Bundle.Files, func(file bundle.File) bool { return sops.Likely(file.Data) }) {
		return nil
	}
	work, err := newJob(request, r.options.Limits)
	if err == nil {
		_, err = work.decrypt(request, secrets{})
	}
	return err
}

// decryption replaces what is encrypted in one job. It opens only the files that the job reads, so a cluster needs
// no key for another's overlay or values.
type decryption struct {
	*job
	open    Decrypt
	private secrets
	// hidesIdentity is true if placeholders stand for the types or names of objects.
	hidesIdentity bool
}

// decrypt adds the plain text to private.
func (j *job) decrypt(request Request, private secrets) (*decryption, error) {
	d := &decryption{job: j, open: request.Decrypt, private: private}
	if d.open == nil {
		d.open, d.private = (*sops.File).WithPlaceholders, secrets{}
	}
	if err := d.values(request); err != nil {
		return nil, err
	}
	errs := []error{d.files(&j.Manifests, j.ownPath)}
	for i := range j.Overlays {
		errs = append(errs, d.files(&j.Overlays[i].Files, func(name string) string { return j.ownPath(path.Join(j.Overlays[i].Dir, name)) }))
	}
	if j.Kustomization != nil {
		errs = append(errs, d.files(&j.Kustomization.Files, j.repoPath))
	}
	if j.Chart != nil {
		errs = append(errs, d.files(&j.Chart.Files, d.chartPath))
	}
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// chartPath is empty for a file that a chart reads only through .Files, which stays encrypted.
func (d *decryption) chartPath(name string) string {
	inner := name
	for strings.HasPrefix(inner, subchartsDir) {
		_, inner, _ = strings.Cut(strings.TrimPrefix(inner, subchartsDir), "/")
	}
	if roleOf(inner) == roleOther {
		return ""
	}
	return d.repoPath(path.Join(d.Chart.Path, name))
}

// files replaces the encrypted files that shown has a name for.
func (d *decryption) files(files *bundle.Files, shown func(name string) string) error {
	*files = slices.Clone(*files)
	for i, file := range *files {
		if !sops.Likely(file.Data) || shown(file.Path) == "" {
			continue
		}
		plain, err := d.file(shown(file.Path), file.Data)
		if err != nil {
			return err
		}
		if plain != nil {
			(*files)[i].Data = plain.Data
			d.excuse("*")
		}
	}
	return nil
}

// file returns nil if the data is not encrypted after all.
func (d *decryption) file(name string, data []byte) (*sops.Plain, error) {
	encrypted, err := sops.Parse(name, data, d.Limits.MaxDepth)
	if err != nil {
		return nil, d.present(bundle.EncryptionFault(err, name, v1alpha1.ReasonInvalidEncryptedFile), nil)
	}
	if encrypted == nil {
		return nil, nil
	}
	plain, err := d.open(encrypted)
	if err != nil {
		return nil, d.present(bundle.EncryptionFault(err, name, v1alpha1.ReasonDecryptionFailed), nil)
	}
	d.hidesIdentity = d.hidesIdentity || encrypted.HidesIdentity()
	d.private.addAll(slices.Collect(maps.Values(plain.Values)))
	return plain, nil
}

// values decrypts a value only at the place that its file has it, so that a cluster's fact cannot move a secret.
func (d *decryption) values(request Request) (err error) {
	values := request.values()
	for _, file := range request.Bundle.EncryptedValuesFiles() {
		encrypted, _ := sops.Parse(file.Path, file.Data, d.Limits.MaxDepth) // The build has reported any fault.
		if encrypted == nil {
			continue
		}
		if shape, err := encrypted.WithPlaceholders(); err != nil || !usesAny(d.Values, shape) {
			continue
		}
		plain, err := d.file(path.Base(file.Path), file.Data)
		if err != nil {
			return err
		}
		for key, value := range values {
			values[key] = replaceValues(value, key+":", plain, func() { d.excuse(key) })
		}
		if d.Values, err = json.Marshal(values); err != nil {
			return fmt.Errorf("encode the values: %w", err)
		}
	}
	return nil
}

func usesAny(values []byte, file *sops.Plain) bool {
	for value := range file.Values {
		if bytes.Contains(values, []byte(value.Ciphertext)) {
			return true
		}
	}
	return false
}

// replaceValues changes no map or list, since they are shared.
func replaceValues(value any, place string, plain *sops.Plain, replaced func()) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			copied[key] = replaceValues(item, place+key+":", plain, replaced)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = replaceValues(item, place, plain, replaced)
		}
		return copied
	case string:
		if opened, found := plain.Values[sops.Value{Place: place, Ciphertext: value}]; found {
			replaced()
			return opened
		}
	}
	return value
}

// excuse tells a trial that a top-level value, or with "*" any, may be a placeholder.
func (d *decryption) excuse(key string) {
	if d.Trial != nil && !slices.Contains(d.Trial.EncryptedKeys, key) {
		d.Trial.EncryptedKeys = append(d.Trial.EncryptedKeys, key)
	}
}

// excused marks a trial's fault that may come from the placeholders for an object's identity, such as a patch that
// finds no target.
func (d *decryption) excused(err error) error {
	if fault, ok := errors.AsType[bundle.Finding](err); ok && d.Trial != nil && d.hidesIdentity && fault.Err == nil &&
		(fault.Reason == ReasonInvalidKustomization || fault.Reason == ReasonInvalidOverlay || fault.Reason == ReasonClusterScoped) {
		fault.Err = excusedError{by: excuseEncrypted}
		return fault
	}
	return err
}
