// Package yamldoc reads YAML and JSON as people save it: with a byte order mark, in UTF-16, with CRLF, with empty
// documents, anchors and merge keys. Scalars have the types that kubectl and Helm give them (YAML 1.1), but integers
// keep all their digits. Nesting and alias expansion are bounded, and every value knows its line.
package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

// DefaultMaxDepth is how deep maps and lists may nest unless the caller says otherwise.
const DefaultMaxDepth = 200

// Document is one document of a stream.
type Document struct {
	// Value is a map[string]any, []any, string, bool, int64, float64 or, for an integer past int64, json.Number.
	// Maps and lists hold the same, and nil. No two places share a map or list.
	Value any
	// Position is where Value and its parts stand in the input.
	Position *Position
	// Duplicates are keys that a map repeats. The last one counts.
	Duplicates []Duplicate
}

// Duplicate is a key that a map repeats.
type Duplicate struct {
	Key string
	// Line is that of the repetition, and FirstLine that of the entry it replaced.
	Line, FirstLine int
}

// Position is where a value stands. Its methods accept nil.
type Position struct {
	line  int
	text  string
	keys  map[string]*Position
	items []*Position
}

// Line returns the line, counted from 1, or 0 if it is unknown. For an entry of a map it is the key's.
func (p *Position) Line() int {
	if p == nil {
		return 0
	}
	return p.line
}

// Text returns a scalar as it was written, so 1.10 for the number 1.1.
func (p *Position) Text() string {
	if p == nil {
		return ""
	}
	return p.text
}

// Key returns the position of the entry that the keys lead to, whatever their case, or of the nearest map around it.
func (p *Position) Key(keys ...string) *Position {
	for _, key := range keys {
		next := p.entry(key)
		if next == nil {
			return &Position{line: p.Line()}
		}
		p = next
	}
	return p
}

func (p *Position) entry(key string) *Position {
	if p == nil {
		return nil
	}
	if exact, ok := p.keys[key]; ok {
		return exact
	}
	var last *Position
	for written, position := range p.keys {
		if strings.EqualFold(written, key) && position.line > last.Line() {
			last = position
		}
	}
	return last
}

// Item returns the position of a list's item, or of the list if it has no such item.
func (p *Position) Item(index int) *Position {
	if p == nil || index < 0 || index >= len(p.items) {
		return &Position{line: p.Line()}
	}
	return p.items[index]
}

// Error is a fault in the input.
type Error struct {
	// Line is 0 if it is unknown.
	Line    int
	Message string
	// Limit is true if the input is too deep, or its aliases expand too far.
	Limit bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// Parse returns the documents of a YAML stream or of a sequence of JSON values, leaving out empty and null ones.
// A maxDepth of 0 means [DefaultMaxDepth]. The error is an [*Error].
func Parse(data []byte, maxDepth int) ([]Document, error) {
	_, documents, err := Clean(data, maxDepth)
	return documents, err
}

// Clean is [Parse], and also returns the input in a form that other YAML parsers accept, with each line in its place.
func Clean(data []byte, maxDepth int) ([]byte, []Document, error) {
	text, err := UTF8(data)
	if err != nil {
		return nil, nil, err
	}
	maxDepth = cmp.Or(maxDepth, DefaultMaxDepth)
	documents, err := newBuilder(len(text), maxDepth).stream(text)
	if fault, ok := errors.AsType[*Error](err); ok && !fault.Limit {
		if repaired := repair(text); !bytes.Equal(repaired, text) {
			text = repaired
			documents, err = newBuilder(len(text), maxDepth).stream(text)
		}
	}
	return text, documents, err
}

// ParseOne reads input that holds at most one document. With none, the Value is nil.
func ParseOne(data []byte, maxDepth int) (Document, error) {
	documents, err := Parse(data, maxDepth)
	switch {
	case err != nil || len(documents) == 0:
		return Document{}, err
	case len(documents) > 1:
		return Document{}, &Error{Line: documents[1].Position.Line(), Message: "a second document starts here, but the file may hold only one; remove the --- before it"}
	}
	return documents[0], nil
}

func (b *builder) stream(text []byte) ([]Document, error) {
	next := nodesOf(text, b.maxDepth)
	var documents []Document
	for {
		node, err := next()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		b.duplicates = nil
		value, position, err := b.value(node, 0)
		if err != nil {
			return nil, err
		}
		if value != nil {
			documents = append(documents, Document{Value: value, Position: position, Duplicates: b.duplicates})
		}
	}
}
