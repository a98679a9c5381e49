package yamldoc

import (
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
	next := yamlNodes(text)
	if isJSON(text) {
		next = jsonNodes(text, cmp.Or(maxDepth, DefaultMaxDepth))
	}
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
