package sops

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const placeholderPrefix = "encrypted-"

var (
	valuePattern       = regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]+),iv:([^,]+),tag:([^,]+),type:(str|int|float|bool|bytes|time|comment)\]$`)
	placeholderPattern = regexp.MustCompile(placeholderPrefix + `[0-9a-f]{10}`)
)

// isValue tells whether text is an encrypted value.
func isValue(text string) bool { return strings.HasPrefix(text, valuePrefix) }

// IsComment tells whether text is an encrypted comment, which SOPS makes an item of the list that it stood in.
func IsComment(text string) bool { return isValue(text) && strings.HasSuffix(text, "type:comment]") }

// HasPlaceholder tells whether text holds what stands for an encrypted string where there is no key.
func HasPlaceholder(text string) bool { return placeholderPattern.MatchString(text) }

// sealed is one encrypted value.
type sealed struct {
	data, nonce []byte
	kind        string
}

func parseValue(text string) (sealed, error) {
	if parts := valuePattern.FindStringSubmatch(text); parts != nil {
		data, dataErr := base64.StdEncoding.DecodeString(parts[1])
		nonce, nonceErr := base64.StdEncoding.DecodeString(parts[2])
		tag, tagErr := base64.StdEncoding.DecodeString(parts[3])
		if errors.Join(dataErr, nonceErr, tagErr) == nil {
			return sealed{data: append(data, tag...), nonce: nonce, kind: parts[4]}, nil
		}
	}
	return sealed{}, errors.New("an encrypted value is damaged; restore it, or set it again with sops")
}

var errAltered = errors.New("a value does not decrypt, so it was changed or moved without sops; restore the file, or edit it with sops")

// open decrypts the value. SOPS binds it to its place, which is the keys that lead to it.
func (s sealed) open(dataKey []byte, place string) (any, error) {
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, errAltered
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(s.nonce))
	if err != nil {
		return nil, errAltered
	}
	plain, err := gcm.Open(nil, s.nonce, s.data, []byte(place))
	if err != nil {
		return nil, errAltered
	}
	var value any
	switch text := string(plain); s.kind {
	case "int":
		value, err = strconv.ParseInt(text, 10, 64)
	case "float":
		value, err = strconv.ParseFloat(text, 64)
	case "bool":
		value, err = strconv.ParseBool(text)
	default:
		value = text
	}
	if err != nil {
		return nil, errAltered
	}
	return value, nil
}

// placeholder has the value's type. A string's changes with the ciphertext, so that a diff shows the change.
func (s sealed) placeholder() any {
	switch s.kind {
	case "int", "float":
		return int64(0)
	case "bool":
		return false
	}
	return fmt.Sprintf("%s%.5x", placeholderPrefix, sha256.Sum256(s.data))
}

// macText is a value as SOPS hashes it.
func macText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case bool:
		if value {
			return "True"
		}
		return "False"
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

func nodeOf(value any) *yaml.Node {
	if text, isString := value.(string); isString {
		return stringNode(text)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(macText(value))}
}
