package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

type format int

const (
	formatYAML format = iota
	formatJSON
	formatDotenv
	// formatBinary is JSON whose one key, data, holds the whole file.
	formatBinary
)

var (
	dotenvMAC    = regexp.MustCompile(`(?m)^sops_mac=`)
	dotenvAgeKey = regexp.MustCompile(`^age__list_\d+__map_(enc|recipient)$`)
	iniSection   = regexp.MustCompile(`(?m)^\[sops\]\s*$`)
)

func read(name string, data []byte, maxDepth int) (*File, error) {
	data, _ = yamldoc.UTF8(data) // What is not text is in none of the formats.
	switch extension := strings.ToLower(path.Ext(name)); {
	case extension == ".yaml" || extension == ".yml":
		return readTree(formatYAML, data, maxDepth)
	case extension == ".json":
		return readTree(formatJSON, data, maxDepth)
	case dotenvMAC.Match(data):
		return readDotenv(string(data)), nil
	case iniSection.Match(data):
		return nil, errors.New(`SOPS's INI format is not supported; encrypt it with "--input-type binary --output-type binary"`)
	}
	file, err := readTree(formatYAML, data, maxDepth)
	if file != nil && len(file.documents[0].Content) == 2 {
		if content := entry(file.documents[0], "data"); content != nil && content.Kind == yaml.ScalarNode {
			file.format = formatBinary
		}
	}
	return file, err
}

func readDotenv(text string) *File {
	variables := &yaml.Node{Kind: yaml.MappingNode}
	file, number := &File{format: formatDotenv, documents: []*yaml.Node{variables}}, 0
	for line := range strings.Lines(text) {
		number++
		key, value, isVariable := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if !isVariable || strings.HasPrefix(key, "#") {
			continue
		}
		value = strings.ReplaceAll(value, `\n`, "\n")
		if field, isMetadata := strings.CutPrefix(key, metadataKey+"_"); isMetadata {
			file.metadata.setFlat(field, value)
		} else {
			variables.Content = append(variables.Content, stringNode(key), stringNode(value))
			variables.Content[len(variables.Content)-1].Line = number
		}
	}
	return file
}

// setFlat takes one line of a dotenv file's metadata. Those are sorted, so an age key comes before its recipient.
func (m *metadata) setFlat(field, value string) {
	switch age := dotenvAgeKey.FindStringSubmatch(field); {
	case age != nil && age[1] == "enc":
		m.Age = append(m.Age, ageKey{Armored: value})
	case age != nil && len(m.Age) > 0:
		m.Age[len(m.Age)-1].Recipient = value
	case field == "lastmodified":
		m.LastModified = value
	case field == "mac":
		m.MAC = value
	case field == "mac_only_encrypted":
		m.MACOnlyEncrypted = value == "true"
	case strings.HasPrefix(field, "key_groups"):
		m.KeyGroups = make([]yaml.Node, 1)
	}
}

// stringNode is quoted, so that no version of YAML takes it for anything else.
func stringNode(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: yaml.DoubleQuotedStyle}
}

func (f format) write(documents []*yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	for _, document := range documents {
		switch f {
		case formatBinary:
			out.WriteString(document.Content[1].Value)
		case formatDotenv:
			for i := 0; i < len(document.Content); i += 2 {
				out.WriteString(document.Content[i].Value + "=" + strings.ReplaceAll(document.Content[i+1].Value, "\n", `\n`) + "\n")
			}
		case formatJSON:
			writeJSON(&out, document)
			out.WriteByte('\n')
		case formatYAML:
			text, err := yaml.Marshal(document)
			if err != nil {
				return nil, errors.New("it holds a value that YAML cannot; encode that value as base64")
			}
			if out.Len() > 0 {
				out.WriteString("---\n")
			}
			out.Write(text)
		}
	}
	return out.Bytes(), nil
}

func writeJSON(out *bytes.Buffer, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		switch node.ShortTag() {
		case "!!str":
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(node.Value) // Every string can be encoded. A line end follows it.
			out.Truncate(out.Len() - 1)
		case "!!null":
			out.WriteString("null")
		default:
			out.WriteString(node.Value)
		}
		return
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		writeJSON(out, child)
	}
	out.WriteByte(brackets[1])
}
