package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// isJSON reports whether text is a sequence of JSON values that starts with an object or array. The YAML parser
// refuses some of those: several values, surrogate escapes, long keys.
func isJSON(text []byte) bool {
	if start := bytes.TrimLeft(text, " \t\n"); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

type jsonReader struct {
	decoder  *json.Decoder
	text     []byte
	offset   int64
	line     int
	maxDepth int
}

func jsonNodes(text []byte, maxDepth int) func() (*yaml.Node, error) {
	reader := &jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1, maxDepth: maxDepth}
	reader.decoder.UseNumber()
	return func() (*yaml.Node, error) { return reader.node(0) }
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, &Error{Line: r.line, Message: "invalid JSON: " + err.Error()}
	}
	return token, err
}

func (r *jsonReader) node(depth int) (*yaml.Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, r.content(node, depth+1)
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number, bool:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

func (r *jsonReader) content(parent *yaml.Node, depth int) error {
	if depth > r.maxDepth {
		return tooDeep(r.line, r.maxDepth)
	}
	for r.decoder.More() {
		child, err := r.node(depth)
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := r.token()
	return err
}
