package fetch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	yamlv3 "go.yaml.in/yaml/v3"
)

const (
	// maxWholeIndex bounds an index that has to be parsed in one piece, which takes some 25 times its size in memory.
	maxWholeIndex = 8 << 20
	maxIndexLine  = 4 << 20
	// indexBatch is how much YAML is parsed at a time.
	indexBatch = 64 << 10
)

var (
	errNoIndex   = errors.New("it is not an index")
	errIrregular = errors.New("it is not laid out as helm repo index writes it")
)

// index is what is needed of a Helm repository's index.yaml. Helm's own reader takes only a file, and keeps it all.
type index struct {
	Entries map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	Digest  string   `json:"digest"`
}

// size estimates the bytes that the index holds on to.
func (i *index) size() (total int) {
	const perString = 32
	for name, entries := range i.Entries {
		total += len(name) + 2*perString
		for _, entry := range entries {
			total += len(entry.Version) + len(entry.Digest) + 3*perString
			for _, address := range entry.URLs {
				total += len(address) + perString
			}
		}
	}
	return total
}

// readIndex reads YAML or JSON a piece at a time, so that memory grows with the versions listed and not with what is
// said about them. The error is errNoIndex, or errIrregular if the file is too large to be read otherwise.
func readIndex(file *io.SectionReader) (*index, error) {
	again := func() io.Reader { return io.NewSectionReader(file, 0, file.Size()) }
	listing, err := readJSONIndex(again())
	if err != nil {
		listing, err = readYAMLIndex(again())
	}
	if err != nil && file.Size() <= maxWholeIndex {
		listing = &index{}
		if err = nil; yamlv3.NewDecoder(again()).Decode(listing) != nil {
			err = errNoIndex
		}
	}
	if err == nil && listing.Entries == nil {
		err = errNoIndex
	}
	return listing, err
}

func readJSONIndex(r io.Reader) (*index, error) {
	decoder, listing := json.NewDecoder(r), &index{}
	// each calls read for every member of the object or array that comes next.
	each := func(open json.Delim, read func() error) error {
		if token, err := decoder.Token(); err != nil || token != open {
			return errNoIndex
		}
		for decoder.More() {
			if err := read(); err != nil {
				return err
			}
		}
		_, err := decoder.Token()
		return err
	}
	readChart := func() error {
		token, _ := decoder.Token() // A failure shows again in the next read.
		name, _ := token.(string)
		return each('[', func() error {
			var entry indexEntry
			err := decoder.Decode(&entry)
			listing.Entries[name] = append(listing.Entries[name], entry)
			return err
		})
	}
	return listing, each('{', func() error {
		if key, _ := decoder.Token(); key != "entries" {
			return decoder.Decode(new(json.RawMessage))
		}
		listing.Entries = map[string][]indexEntry{}
		return each('{', readChart)
	})
}

// indexFilter goes by indentation to drop the fields that are not needed, and hands the rest to a YAML parser in
// batches of whole entries.
type indexFilter struct {
	listing   index
	inEntries bool
	// chartAt, itemAt and fieldAt are the columns of a chart's name, a version's dash and its fields, or else -1.
	chartAt, itemAt, fieldAt int
	chart, batch             []byte
	keep                     bool
}

func readYAMLIndex(r io.Reader) (*index, error) {
	f := &indexFilter{}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, indexBatch), maxIndexLine)
	for lines.Scan() {
		if err := f.add(bytes.TrimRight(lines.Bytes(), " \t")); err != nil {
			return nil, errIrregular
		}
	}
	if lines.Err() != nil || f.flush() != nil || f.listing.Entries == nil {
		return nil, errIrregular
	}
	return &f.listing, nil
}

func (f *indexFilter) add(line []byte) error {
	text := bytes.TrimLeft(line, " ")
	column, isItem := len(line)-len(text), bytes.HasPrefix(text, []byte("- "))
	switch {
	case len(text) == 0 || text[0] == '#':
		return nil
	case column == 0:
		f.inEntries, f.chartAt = string(bytes.TrimPrefix(text, []byte("\ufeff"))) == "entries:", -1
		return nil
	case !f.inEntries:
		return nil
	case !isItem && (f.chartAt < 0 || column == f.chartAt):
		err := f.flush()
		f.chart, f.chartAt, f.itemAt, f.fieldAt = append(bytes.Clone(line), '\n'), column, -1, -1
		return err
	case isItem && f.chartAt >= 0 && (f.itemAt < 0 || column == f.itemAt):
		return f.addItem(line, column)
	case f.fieldAt < 0 || column < f.fieldAt:
		return errIrregular
	case column == f.fieldAt && !isItem:
		if bytes.ContainsAny(text[:1], `"'{[&*!?<`) {
			return errIrregular // It may be a field that is needed, written another way.
		}
		name, _, _ := bytes.Cut(text, []byte(":"))
		name = bytes.TrimSpace(name)
		f.keep = string(name) == "version" || string(name) == "urls" || string(name) == "digest"
	}
	if f.keep {
		f.batch = append(append(f.batch, line...), '\n')
	}
	if len(f.batch) > maxIndexLine {
		return errIrregular
	}
	return nil
}

// addItem starts a version. Its dash gets a line of its own, since the field beside it may be dropped.
func (f *indexFilter) addItem(line []byte, column int) error {
	if len(f.batch) > indexBatch {
		if err := f.flush(); err != nil {
			return err
		}
	}
	f.batch = append(append(f.batch, line[:column+1]...), '\n')
	line[column] = ' '
	if f.itemAt, f.fieldAt = column, len(line)-len(bytes.TrimLeft(line, " ")); line[f.fieldAt] == '-' {
		return errIrregular
	}
	return f.add(line)
}

func (f *indexFilter) flush() error {
	if len(f.chart) == 0 {
		return nil
	}
	var charts map[string][]indexEntry
	if err := yamlv3.NewDecoder(io.MultiReader(bytes.NewReader(f.chart), bytes.NewReader(f.batch))).Decode(&charts); err != nil {
		return err
	}
	if f.batch = f.batch[:0]; f.listing.Entries == nil {
		f.listing.Entries = map[string][]indexEntry{}
	}
	for name, entries := range charts {
		f.listing.Entries[name] = append(f.listing.Entries[name], entries...)
	}
	return nil
}
