package artifact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// canonicalize rewrites JSON as RFC 8785 has it, except that an integer keeps all its digits. The RFC, and so every
// library for it, would round an account number or an ID past 2^53.
func canonicalize(data []byte) ([]byte, error) {
	value, err := decodeExactly(data)
	if err != nil {
		return nil, err
	}
	return appendCanonical(make([]byte, 0, len(data)), value)
}

func decodeExactly(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func appendCanonical(out []byte, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case map[string]any:
		out = append(out, '{')
		for i, key := range slices.SortedFunc(maps.Keys(value), compareUTF16) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendCanonical(append(appendString(out, key), ':'), value[key]); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case []any:
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendCanonical(out, item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case string:
		return appendString(out, value), nil
	case json.Number:
		return appendNumber(out, value)
	case bool:
		return fmt.Append(out, value), nil
	}
	return append(out, "null"...), nil
}

func compareUTF16(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func appendString(out []byte, s string) []byte {
	const special, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, b := range []byte(s) {
		if i := strings.IndexByte(special, b); i >= 0 {
			out = append(out, '\\', escapes[i])
		} else if b < ' ' {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"')
}

func appendNumber(out []byte, number json.Number) ([]byte, error) {
	if !strings.ContainsAny(number.String(), ".eE") && number != "-0" {
		return append(out, number...), nil
	}
	float, err := number.Float64()
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", number)
	}
	if float == 0 {
		return append(out, '0'), nil // The RFC drops the sign of zero.
	}
	text, err := json.Marshal(float) // Go writes a float as ECMAScript does, and so as the RFC does.
	return append(out, text...), err
}
