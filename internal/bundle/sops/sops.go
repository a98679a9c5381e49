// Package sops reads the files that SOPS encrypts for age keys: YAML, JSON, dotenv and binary. With a key it decrypts
// one and checks its MAC. Without, it gives a file of the same shape, with placeholders. No error quotes plain text.
package sops

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

const (
	metadataKey = "sops"
	valuePrefix = "ENC[AES256_GCM,"
	// operatorGroup is that of sops-secrets-operator, whose objects are meant to reach the cluster encrypted.
	operatorGroup = "isindir.github.com/"
)

// macLine finds the MAC that every encrypted file has, whatever its format.
var macLine = regexp.MustCompile(`(?m)(?:^(?:sops_)?|[\s"{,])mac"? *[:=] *["']?ENC\[AES256_GCM,`)

// File is an encrypted file.
type File struct {
	format    format
	documents []*yaml.Node
	metadata  metadata
}

type metadata struct {
	Age              []ageKey    `yaml:"age"`
	KeyGroups        []yaml.Node `yaml:"key_groups"`
	LastModified     string      `yaml:"lastmodified"`
	MAC              string      `yaml:"mac"`
	MACOnlyEncrypted bool        `yaml:"mac_only_encrypted"`
}

// ageKey is the file's data key, encrypted for one recipient.
type ageKey struct {
	Recipient string `yaml:"recipient"`
	Armored   string `yaml:"enc"`
}

// Likely tells quickly whether data may be an encrypted file.
func Likely(data []byte) bool {
	if bytes.IndexByte(data[:min(len(data), 4)], 0) >= 0 {
		data, _ = yamldoc.UTF8(data)
	}
	return bytes.Contains(data, []byte(valuePrefix)) && macLine.Match(data)
}

// Parse returns nil if data is not an encrypted file, and an error if it is one that no agent could decrypt. As in
// SOPS, the name tells the format. A maxDepth of 0 is the default.
func Parse(name string, data []byte, maxDepth int) (*File, error) {
	if !Likely(data) {
		return nil, nil
	}
	file, err := read(name, data, maxDepth)
	switch {
	case file == nil || err != nil:
		return nil, err
	case len(file.metadata.KeyGroups) > 0:
		return nil, errors.New("its key is split among key groups, which is not supported; encrypt it for one group of age keys")
	case len(file.metadata.Age) == 0:
		return nil, errors.New(`it is encrypted for no age key, and no other kind is supported; add one with "sops updatekeys"`)
	}
	if _, err := file.WithPlaceholders(); err != nil {
		return nil, err
	}
	return file, nil
}

// readTree reads YAML or JSON. What does not parse, such as a template that quotes SOPS, is left to other readers.
func readTree(kind format, data []byte, maxDepth int) (*File, error) {
	documents, _ := yamldoc.Nodes(data, maxDepth)
	file := &File{format: kind}
	var macs []string
	for _, document := range documents {
		if document.Kind == yaml.ScalarNode && document.Value == "" {
			continue
		}
		if version := entry(document, "apiVersion"); version != nil && strings.HasPrefix(version.Value, operatorGroup) {
			return nil, nil
		}
		var found metadata
		if block := entry(document, metadataKey); block != nil && entry(block, "mac") != nil {
			if block.Decode(&found) != nil {
				return nil, fmt.Errorf("line %d: its sops block is damaged; encrypt the file again", block.Line)
			}
			at := slices.Index(document.Content, block)
			document.Content, file.metadata = slices.Delete(document.Content, at-1, at+1), found
		}
		file.documents, macs = append(file.documents, document), append(macs, found.MAC)
	}
	switch {
	case file.metadata.MAC == "":
		return nil, nil
	case len(slices.Compact(macs)) > 1:
		return nil, errors.New("its documents were not encrypted together; keep each in a file of its own, or encrypt the file as a whole")
	}
	return file, nil
}

// entry returns the value of a map's key, or nil.
func entry(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// HidesIdentity tells whether the file encrypts the type, name or namespace of an object, as SOPS does by default.
func (f *File) HidesIdentity() bool {
	return slices.ContainsFunc(f.documents, func(object *yaml.Node) bool {
		metadata := entry(object, "metadata")
		identity := []*yaml.Node{entry(object, "apiVersion"), entry(object, "kind"), entry(metadata, "name"), entry(metadata, "namespace")}
		return slices.ContainsFunc(identity, func(node *yaml.Node) bool { return node != nil && isValue(node.Value) })
	})
}
