package release

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	redacted = "[hidden]"
	// shortSecret is the length below which a value is hidden only where it is a whole word. Hiding every "a" would
	// garble a message, and show by the gaps what was hidden.
	shortSecret = 4
)

// Secrets holds the values that came from Secrets, in the forms in which templates and servers repeat them.
type Secrets struct{ forms []string }

func (s *Secrets) learn(value any) {
	switch value := value.(type) {
	case nil, bool:
	case map[string]any:
		for _, item := range value {
			s.learn(item)
		}
	case []any:
		for _, item := range value {
			s.learn(item)
		}
	case float64:
		s.learn(strconv.FormatFloat(value, 'f', -1, 64))
		s.learn(fmt.Sprint(value))
	default:
		text := fmt.Sprint(value)
		quoted := strconv.Quote(text)
		s.forms = append(s.forms, text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
		for line := range strings.Lines(text) {
			s.forms = append(s.forms, strings.TrimSpace(line))
		}
	}
}

// Redact returns message with every secret value hidden.
func (s Secrets) Redact(message string) string {
	hidden := make([]bool, len(message))
	for _, form := range s.forms {
		for from := 0; form != ""; from++ {
			at := strings.Index(message[from:], form)
			if at < 0 {
				break
			}
			if from += at; len(form) >= shortSecret || wholeWord(message, from, from+len(form)) {
				copy(hidden[from:], slices.Repeat([]bool{true}, len(form)))
			}
		}
	}
	var out strings.Builder
	for i := range len(message) {
		if !hidden[i] {
			out.WriteByte(message[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(redacted)
		}
	}
	return out.String()
}

func wholeWord(text string, start, end int) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	return !inWord(start-1) && !inWord(end)
}
