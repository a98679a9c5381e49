package bundle

import (
	"path"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/sops"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// encryptedValuesDir holds each values file that SOPS encrypted, under its hash. Its values are folded in like any
// others, still encrypted, and the file is kept for its data key and its MAC.
const encryptedValuesDir = ".sops"

// EncryptedValuesFiles returns the values files that SOPS encrypted. Of their paths only the last element is as written.
func (b *Bundle) EncryptedValuesFiles() Files {
	return b.Files.Under(path.Join(b.Config.Root, encryptedValuesDir))
}

// keepIfEncrypted packs a values file that SOPS encrypted, and takes all but its values out of its documents.
func (r *reader) keepIfEncrypted(file node, data []byte, documents []yamldoc.Document) {
	encrypted, err := sops.Parse(file.at, data, r.limits.MaxDepth)
	if err != nil {
		r.findings.add(EncryptionFault(err, file.path, v1alpha1.ReasonInvalidEncryptedFile))
	}
	if encrypted == nil {
		return
	}
	r.pack.files[path.Join(r.dir.at, encryptedValuesDir, hashHex(data)[:16], path.Base(file.at))] = data
	for _, document := range documents {
		values, _ := document.Value.(map[string]any)
		delete(values, "sops")
		dropComments(values)
	}
}

func dropComments(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = dropComments(item)
		}
	case []any:
		for i, item := range value {
			value[i] = dropComments(item)
		}
		return slices.DeleteFunc(value, func(item any) bool {
			text, _ := item.(string)
			return sops.IsComment(text)
		})
	}
	return value
}

// EncryptionFault returns an error about an encrypted file as a finding.
func EncryptionFault(err error, file string, reason v1alpha1.Reason) Finding {
	finding := AsFinding(err, file)
	finding.Reason = reason
	return finding
}
