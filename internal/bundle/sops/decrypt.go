package sops

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/text"
)

const dataKeyBytes = 32

// ErrNoKey means that a file is encrypted for none of the keys.
var ErrNoKey = errors.New("no key opens it")

// Keys are age identities. The zero value opens nothing.
type Keys struct{ identities []age.Identity }

// ParseKeys reads one or more keys, as age-keygen writes them.
func ParseKeys(data []byte) (keys Keys, err error) {
	if data, err = yamldoc.UTF8(data); err == nil {
		keys.identities, err = age.ParseIdentities(bytes.NewReader(data))
	}
	if err != nil { // The library's error may quote the key.
		return Keys{}, errors.New("it must hold only comments and lines that start with AGE-SECRET-KEY-, as age-keygen writes them")
	}
	return keys, nil
}

// Value is an encrypted value at its place in a file.
type Value struct {
	// Place is each key that leads to it, followed by a colon. A list adds nothing.
	Place      string
	Ciphertext string
}

// Plain is a file with its encrypted values replaced, and without comments or SOPS's metadata.
type Plain struct {
	Data []byte
	// Values holds what replaced each: a string, int64, float64 or bool.
	Values map[Value]any
}

// WithPlaceholders replaces each encrypted value with a made-up one of its type.
func (f *File) WithPlaceholders() (*Plain, error) {
	return f.rewrite(func(value sealed, _ string) (any, error) { return value.placeholder(), nil }, sha512.New())
}

// Decrypt returns the plain text, if the file's MAC shows that nobody has changed it without a key.
func (f *File) Decrypt(keys Keys) (*Plain, error) {
	dataKey, err := f.dataKey(keys)
	if err != nil {
		return nil, err
	}
	mac := sha512.New()
	if f.metadata.MACOnlyEncrypted {
		seed := sha256.Sum256([]byte(metadataKey))
		mac.Write(seed[:])
	}
	plain, err := f.rewrite(func(value sealed, place string) (any, error) { return value.open(dataKey, place) }, mac)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(f.storedMAC(dataKey), fmt.Appendf(nil, "%X", mac.Sum(nil))) != 1 {
		return nil, errors.New("its MAC does not match, so it was changed without sops; restore the file, or edit it with sops")
	}
	return plain, nil
}

// storedMAC returns nothing if the MAC does not decrypt.
func (f *File) storedMAC(dataKey []byte) []byte {
	modified, timeErr := time.Parse(time.RFC3339, f.metadata.LastModified)
	stored, err := parseValue(f.metadata.MAC)
	if timeErr != nil || err != nil {
		return nil
	}
	opened, _ := stored.open(dataKey, modified.Format(time.RFC3339))
	return []byte(macText(opened))
}

func (f *File) dataKey(keys Keys) ([]byte, error) {
	var recipients []string
	for _, stored := range f.metadata.Age {
		recipients = append(recipients, text.Line(stored.Recipient, 70))
		if opened, err := age.Decrypt(armor.NewReader(strings.NewReader(stored.Armored)), keys.identities...); err == nil {
			if key, err := io.ReadAll(io.LimitReader(opened, dataKeyBytes+1)); err == nil && len(key) == dataKeyBytes {
				return key, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: it is encrypted for %s", ErrNoKey, text.Some(recipients))
}

// rewriter copies a file's documents with their encrypted values replaced, and hashes them as SOPS does.
type rewriter struct {
	replace          func(value sealed, place string) (any, error)
	mac              hash.Hash
	macOnlyEncrypted bool
	values           map[Value]any
}

func (f *File) rewrite(replace func(sealed, string) (any, error), mac hash.Hash) (*Plain, error) {
	r := &rewriter{replace: replace, mac: mac, macOnlyEncrypted: f.metadata.MACOnlyEncrypted, values: map[Value]any{}}
	documents := make([]*yaml.Node, len(f.documents))
	for i, document := range f.documents {
		var err error
		if documents[i], err = r.node(document, ""); err != nil {
			return nil, err
		}
	}
	data, err := f.format.write(documents)
	return &Plain{Data: data, Values: r.values}, err
}

func (r *rewriter) node(node *yaml.Node, place string) (*yaml.Node, error) {
	if node.Kind == yaml.ScalarNode || node.Kind == yaml.AliasNode {
		leaf, err := r.leaf(node, place)
		if err != nil {
			return nil, &yamldoc.Error{Line: node.Line, Message: err.Error()}
		}
		return leaf, nil
	}
	copied := &yaml.Node{Kind: node.Kind}
	for i, child := range node.Content {
		below := place
		switch {
		case node.Kind == yaml.SequenceNode && IsComment(child.Value):
			continue
		case node.Kind == yaml.MappingNode && i%2 == 0:
			copied.Content = append(copied.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: child.Tag, Style: child.Style, Value: child.Value})
			continue
		case node.Kind == yaml.MappingNode:
			below += node.Content[i-1].Value + ":"
		}
		rewritten, err := r.node(child, below)
		if err != nil {
			return nil, err
		}
		copied.Content = append(copied.Content, rewritten)
	}
	return copied, nil
}

func (r *rewriter) leaf(node *yaml.Node, place string) (*yaml.Node, error) {
	if !isValue(node.Value) {
		var value any
		if node.Kind == yaml.AliasNode || node.Decode(&value) != nil {
			return nil, errors.New("sops writes no alias or tag, so the file was changed without it; restore the file, or edit it with sops")
		}
		if !r.macOnlyEncrypted {
			r.mac.Write([]byte(macText(value)))
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: node.Tag, Style: node.Style, Value: node.Value}, nil
	}
	encrypted, err := parseValue(node.Value)
	if err != nil {
		return nil, err
	}
	value, err := r.replace(encrypted, place)
	if err != nil {
		return nil, err
	}
	r.mac.Write([]byte(macText(value)))
	r.values[Value{Place: place, Ciphertext: node.Value}] = value
	return nodeOf(value), nil
}
