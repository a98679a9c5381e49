package yamldoc

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// UTF8 returns text in UTF-8 with LF line ends and no byte order mark. It may return data itself. The error is an
// [*Error] that names the first line that is neither UTF-8 nor UTF-16.
func UTF8(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return nil, &Error{Message: "the file looks like UTF-16 but is cut short; save it as UTF-8"}
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if bytes.Contains(data, []byte(byteOrderMark)) {
		// Joining files leaves marks in the middle.
		data = bytes.ReplaceAll(bytes.TrimLeft(data, byteOrderMark), []byte("\n"+byteOrderMark), []byte("\n"))
	}
	if !utf8.Valid(data) {
		return nil, &Error{Line: lineAt(data, firstInvalid(data)), Message: "the text is not UTF-8 or UTF-16; save the file as UTF-8"}
	}
	return data, nil
}

// utf16Order returns nil unless data starts with a UTF-16 mark, or with ASCII in two bytes.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func firstInvalid(data []byte) int {
	for offset := 0; offset < len(data); {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			return offset
		}
		offset += size
	}
	return -1
}

func lineAt(text []byte, offset int) int {
	if offset < 0 {
		return 0
	}
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}

var (
	blockStart  = regexp.MustCompile(`(^|\s)[|>][-+0-9]{0,2}(\s+#.*)?\s*$`)
	documentEnd = regexp.MustCompile(`^\.\.\.(\s|$)`)
)

// repair rewrites what YAML allows but the parser refuses, and keeps every line in its place: tabs before a comment
// or on an empty line, a version directive, and a document that follows "..." without "---".
func repair(text []byte) []byte {
	out := make([]byte, 0, len(text))
	blockIndent := -1 // That of the line that opened a block scalar, whose content must stay as it is.
	for line := range bytes.Lines(text) {
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		content := bytes.TrimLeft(line, " \t")
		blank := len(bytes.TrimSpace(content)) == 0
		switch {
		case blockIndent >= 0 && indent > blockIndent:
		case blank:
			line = content
		case content[0] == '#':
			line, blockIndent = content, -1
		case bytes.HasPrefix(line, []byte("%YAML ")):
			line = []byte("\n")
		case documentEnd.Match(line):
			line, blockIndent = []byte("---\n"), -1
		case blockStart.Match(line):
			blockIndent = indent
		default:
			blockIndent = -1
		}
		out = append(out, line...)
	}
	return out
}
