package sops_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle/sops"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/testbed/must"
)

// The files in testdata/encrypted were made by the stock sops: see testdata/encrypt.sh.
func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must.OK(t, err)
	return string(data)
}

func decrypt(t *testing.T, name, content, key string) (string, error) {
	t.Helper()
	keys, err := sops.ParseKeys([]byte(fixture(t, key+".agekey")))
	must.OK(t, err)
	file, err := sops.Parse(name, []byte(content), 0)
	if err != nil {
		return "", err
	}
	if file == nil {
		t.Fatalf("%s is not taken for an encrypted file", name)
	}
	plain, err := file.Decrypt(keys)
	if err != nil {
		return "", err
	}
	return string(plain.Data), nil
}

func valuesOf(t *testing.T, content string) (values []any) {
	t.Helper()
	documents, err := yamldoc.Parse([]byte(content), 0)
	must.OK(t, err)
	for _, document := range documents {
		values = append(values, document.Value)
	}
	return values
}

func TestFilesOfTheStockSOPSDecrypt(t *testing.T) {
	for saved, save := range map[string]func(string) string{
		"as written":   strings.Clone,
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":       func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" },
	} {
		for _, name := range []string{"types.yaml", "types.json", "secrets.yaml", "whole.yaml", "partial.yaml", "app.env", "thing.pem"} {
			got, err := decrypt(t, name, save(fixture(t, "encrypted/"+name)), "dev")
			want := strings.TrimPrefix(fixture(t, "plain/"+name), "# A comment.\n")
			diff := cmp.Diff(want, got)
			if strings.HasSuffix(name, ".yaml") {
				diff = cmp.Diff(valuesOf(t, want), valuesOf(t, got))
			}
			if err != nil || diff != "" {
				t.Errorf("%s, %s: %v (-want +got):\n%s", name, saved, err, diff)
			}
		}
	}
}

func TestAChangeWithoutTheKeyIsRefused(t *testing.T) {
	for _, test := range []struct{ change, file, pattern, replacement, want string }{
		{"an open value", "secrets.yaml", `name: db`, "name: other", "MAC does not match"},
		{"a key added", "types.yaml", `(?m)^empty:`, "extra: x\nempty:", "MAC does not match"},
		{"a value removed", "partial.yaml", `(?m)^password: .*\n`, "", "MAC does not match"},
		{"a document removed", "secrets.yaml", `(?ms)^---$.*`, "", "MAC does not match"},
		{"an item made a comment", "values.yaml", `(- ENC.*type:)str`, "${1}comment", "MAC does not match"},
		{"the time", "whole.yaml", `lastmodified: "2`, `lastmodified: "1`, "MAC does not match"},
		{"the MAC narrowed", "secrets.yaml", `(?m)^sops:`, "sops:\n    mac_only_encrypted: true", "MAC does not match"},
		{"a variable added", "app.env", `(?m)^USER=`, "DEBUG=1\nUSER=", "MAC does not match"},
		{"a value moved", "secrets.yaml", `password:`, "shown:", "line 6: a value does not decrypt"},
		{"the ciphertext", "prod.yaml", `(password: ENC.AES256_GCM,data:)`, "${1}AAAA", "line 2: a value does not decrypt"},
		{"a value cut", "prod.yaml", `(password: .*),iv:.*`, "$1", "line 2: an encrypted value is damaged"},
		{"an open document added", "whole.yaml", `\z`, "---\nkind: Pod\n", "not encrypted together"},
		{"the age keys removed", "whole.yaml", `(?m)^    age:`, "    other:", "no age key"},
		{"key groups", "groups.yaml", `\z`, "", "key groups"},
		{"INI", "app.ini", `\z`, "", "INI format is not supported"},
	} {
		key := "dev"
		if test.file == "prod.yaml" {
			key = "prod"
		}
		changed := regexp.MustCompile(test.pattern).ReplaceAllString(fixture(t, "encrypted/"+test.file), test.replacement)
		_, err := decrypt(t, test.file, changed, key)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.change, err, test.want)
		}
	}
}

func TestAnotherKeyOpensNothing(t *testing.T) {
	if _, err := decrypt(t, "prod.yaml", fixture(t, "encrypted/prod.yaml"), "dev"); !errors.Is(err, sops.ErrNoKey) || !strings.Contains(err.Error(), "age1") {
		t.Errorf("got %v, want ErrNoKey with the recipient", err)
	}
	if _, err := sops.ParseKeys([]byte("AGE-SECRET-KEY-1HUNTER2")); err == nil || strings.Contains(err.Error(), "HUNTER2") {
		t.Errorf("a damaged key gives %v", err)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	secrets := fixture(t, "encrypted/secrets.yaml")
	for name, content := range map[string]string{
		"plain.yaml":    fixture(t, "plain/secrets.yaml"),
		"operator.yaml": strings.ReplaceAll(secrets, "apiVersion: v1", "apiVersion: isindir.github.com/v1alpha3"),
		"template.yaml": "{{- if .Values.on }}\n" + secrets + "{{- end }}\n",
		"quoting.yaml":  "data:\n  file: |\n    sops:\n      mac: ENC[AES256_GCM,data:x]\n",
	} {
		if file, err := sops.Parse(name, []byte(content), 0); file != nil || err != nil {
			t.Errorf("%s is taken for an encrypted file: %v", name, err)
		}
	}
}
