package yamldoc

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// Aliases may expand to this many bytes, and to aliasFactor times the input's size on top.
	aliasAllowance = 8 << 20
	aliasFactor    = 32
	// nodeCost is about what one value takes in memory.
	nodeCost = 64
)

// builder turns the parser's nodes into values.
type builder struct {
	maxDepth   int
	aliasLimit int
	aliasCost  int
	// aliases are those being expanded, the outermost first.
	aliases    []*yaml.Node
	duplicates []Duplicate
}

func newBuilder(size, maxDepth int) *builder {
	return &builder{maxDepth: maxDepth, aliasLimit: aliasAllowance + aliasFactor*size}
}

func tooDeep(line, maxDepth int) *Error {
	return &Error{Line: line, Limit: true, Message: fmt.Sprintf("YAML is nested deeper than the limit of %d; flatten it, or raise --max-yaml-depth", maxDepth)}
}

func (b *builder) value(node *yaml.Node, depth int) (any, *Position, error) {
	if err := b.charge(node); err != nil {
		return nil, nil, err
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return b.alias(node, depth)
	case node.Kind == yaml.ScalarNode:
		value, err := scalar(node)
		return value, &Position{line: node.Line, text: node.Value}, err
	case depth >= b.maxDepth:
		return nil, nil, tooDeep(node.Line, b.maxDepth)
	case node.Kind == yaml.MappingNode:
		return b.mapping(node, depth+1)
	}
	list, position := make([]any, len(node.Content)), &Position{line: node.Line, items: make([]*Position, len(node.Content))}
	for i, item := range node.Content {
		var err error
		if list[i], position.items[i], err = b.value(item, depth+1); err != nil {
			return nil, nil, err
		}
	}
	return list, position, nil
}

func (b *builder) charge(node *yaml.Node) error {
	if len(b.aliases) == 0 {
		return nil
	}
	if b.aliasCost += nodeCost + len(node.Value); b.aliasCost > b.aliasLimit {
		return &Error{Line: b.aliases[0].Line, Limit: true, Message: fmt.Sprintf(
			"YAML aliases expand past the limit of %d MiB for a file of this size; use fewer nested aliases", b.aliasLimit>>20)}
	}
	return nil
}

func (b *builder) alias(node *yaml.Node, depth int) (any, *Position, error) {
	if slices.Contains(b.aliases, node) {
		return nil, nil, &Error{Line: node.Line, Message: fmt.Sprintf("the alias *%s stands inside its own anchor; remove it", node.Value)}
	}
	b.aliases = append(b.aliases, node)
	defer func() { b.aliases = b.aliases[:len(b.aliases)-1] }()
	value, position, err := b.value(node.Alias, depth)
	if err == nil {
		position.line = node.Line
	}
	return value, position, err
}

func (b *builder) mapping(node *yaml.Node, depth int) (any, *Position, error) {
	entries := make(map[string]any, len(node.Content)/2)
	position := &Position{line: node.Line, keys: make(map[string]*Position, len(node.Content)/2)}
	var merges []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag == "!!merge" {
			merges = append(merges, pair[1])
			continue
		}
		key, err := b.key(pair[0], depth)
		if err != nil {
			return nil, nil, err
		}
		if first, repeated := position.keys[key]; repeated && len(b.aliases) == 0 {
			b.duplicates = append(b.duplicates, Duplicate{Key: key, Line: pair[0].Line, FirstLine: first.line})
		}
		if entries[key], position.keys[key], err = b.value(pair[1], depth); err != nil {
			return nil, nil, err
		}
		position.keys[key].line = pair[0].Line
	}
	// Of several merge keys the last counts, as with any repeated key.
	for _, source := range slices.Backward(merges) {
		if err := b.merge(entries, position, source, depth); err != nil {
			return nil, nil, err
		}
	}
	return entries, position, nil
}

// merge adds the entries of the maps after a "<<" key, other than those that are set.
func (b *builder) merge(entries map[string]any, position *Position, source *yaml.Node, depth int) error {
	value, at, err := b.value(source, depth)
	if err != nil {
		return err
	}
	sources, isList := value.([]any)
	if !isList {
		sources, at = []any{value}, &Position{items: []*Position{at}}
	}
	for i, item := range sources {
		merged, ok := item.(map[string]any)
		if !ok {
			return &Error{Line: source.Line, Message: "invalid YAML: << needs a map or a list of maps"}
		}
		for key, value := range merged {
			if _, set := entries[key]; !set {
				entries[key], position.keys[key] = value, at.items[i].keys[key]
			}
		}
	}
	return nil
}

func (b *builder) key(node *yaml.Node, depth int) (string, error) {
	value, _, err := b.value(node, depth)
	if err != nil {
		return "", err
	}
	switch value.(type) {
	case nil, map[string]any, []any:
		return "", &Error{Line: node.Line, Message: "invalid YAML: a key must be a string, number or boolean; quote a value that starts with {{"}
	}
	return fmt.Sprint(value), nil
}

func scalar(node *yaml.Node) (any, error) {
	tag := ""
	if node.Style&yaml.TaggedStyle != 0 {
		tag = node.Tag
	} else if node.Style != 0 {
		return node.Value, nil
	}
	switch tag {
	case "", "!!null", "!!bool", "!!int", "!!float":
		switch strings.ToLower(strings.TrimLeft(node.Value, "+-")) {
		case ".inf", ".nan":
			return nil, &Error{Line: node.Line, Message: fmt.Sprintf("%s is not a number that JSON can hold; quote it", node.Value)}
		}
		return plain(node.Value), nil
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return nil, &Error{Line: node.Line, Message: "invalid YAML: a !!binary value is not base64"}
		}
		return string(data), nil
	}
	return node.Value, nil
}

var (
	integerForm = regexp.MustCompile(`^-?[1-9][0-9]*$`)
	floatForm   = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
)

// plain gives an unquoted scalar its type.
func plain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	if !strings.ContainsAny(text[:1], "+-.0123456789") {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if integer, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return integer
	}
	if integer, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return json.Number(strconv.FormatUint(integer, 10))
	}
	if integerForm.MatchString(digits) {
		return json.Number(digits)
	}
	if floatForm.MatchString(digits) {
		if float, err := strconv.ParseFloat(digits, 64); err == nil {
			return float
		}
	}
	return text
}
