package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// Nodes returns the documents of what [Parse] accepts as syntax trees, for a reader to whom the order of keys matters.
func Nodes(data []byte, maxDepth int) ([]*yaml.Node, error) {
	text, _, err := Clean(data, maxDepth)
	if err != nil {
		return nil, err
	}
	next := nodesOf(text, cmp.Or(maxDepth, DefaultMaxDepth))
	var nodes []*yaml.Node
	for {
		node, err := next()
		if errors.Is(err, io.EOF) {
			return nodes, nil
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
}

// nodesOf returns a function that reads the next document of a text, or io.EOF.
func nodesOf(text []byte, maxDepth int) func() (*yaml.Node, error) {
	if isJSON(text) {
		return jsonNodes(text, maxDepth)
	}
	return yamlNodes(text)
}

func yamlNodes(text []byte) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if len(document.Content) == 0 {
			return &yaml.Node{Kind: yaml.ScalarNode}, nil
		}
		return document.Content[0], nil
	}
}
