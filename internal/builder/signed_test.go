package builder_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/gitsig"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
)

// author has a key, and the git options that sign with it.
type author struct {
	public  string
	options []string
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	if errors.Is(err, exec.ErrNotFound) {
		t.Skipf("%s is not installed", program)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s %v: %v\n%s", program, args, err, exit.Stderr)
	}
	return string(must.Get(out, err))
}

func sshAuthor(t *testing.T, kind string) author {
	file := filepath.Join(t.TempDir(), "key")
	output(t, "ssh-keygen", "-q", "-t", kind, "-N", "", "-f", file)
	return author{string(must.Get(os.ReadFile(file + ".pub"))), []string{"-c", "gpg.format=ssh", "-c", "user.signingKey=" + file}}
}

func pgpAuthor(t *testing.T, kind string) author {
	home := must.Get(os.MkdirTemp("", "gpg")) // The test's own directory is too long a name for the agent's socket.
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run()
		_ = os.RemoveAll(home)
	})
	output(t, "gpg", "--homedir", home, "--batch", "--passphrase", "", "--quick-generate-key", "dev@example.com", kind, "sign")
	program := filepath.Join(home, "gpg-here")
	must.Do(process.WriteScript(program, "#!/bin/sh\nexec gpg --homedir '"+home+"' \"$@\"\n"))
	return author{
		output(t, "gpg", "--homedir", home, "--armor", "--export"),
		[]string{"-c", "gpg.program=" + program, "-c", "user.signingKey=dev@example.com"},
	}
}

func (w *world) git(by author, args ...string) string {
	return must.Get(w.repo.Git(w.Context(), append(by.options[:len(by.options):len(by.options)], args...)...))
}

// pushAs pushes one commit, and with it the tags. It is signed unless the author is nobody.
func (w *world) pushAs(by author, value string, tag ...string) string {
	must.Do(os.WriteFile(filepath.Join(w.repo.Dir, "config.yaml"), []byte(configMap("web", value)), 0o600))
	w.git(by, "add", "--all")
	if commit := []string{"commit", "--message", "Change\n\ngpgsig is a word\n here too"}; by.public == "" {
		w.git(by, commit...)
	} else {
		w.git(by, append(commit, "-S")...)
	}
	w.git(by, append([]string{"push", "--force", w.repo.URL, "HEAD"}, tag...)...)
	return w.git(by, "rev-parse", "HEAD")
}

func (w *world) pushTag(by author, args ...string) {
	w.git(by, append([]string{"tag", "--force"}, args...)...)
	w.git(by, "push", "--force", "--tags", w.repo.URL)
}

func TestOnlyCommitsThatAListedKeySignedAreBuilt(t *testing.T) {
	for name, c := range map[string]struct {
		newAuthor func(*testing.T, string) author
		kinds     [3]string
	}{
		"SSH":     {sshAuthor, [3]string{"ed25519", "rsa", "ecdsa"}},
		"OpenPGP": {pgpAuthor, [3]string{"ed25519", "rsa2048", "ed25519"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			one, other, stranger := c.newAuthor(t, c.kinds[0]), c.newAuthor(t, c.kinds[1]), c.newAuthor(t, c.kinds[2])
			w.pushAs(author{}, "unsigned")
			keys := "\ufeff" + strings.ReplaceAll(one.public+other.public, "\n", "\r\n")
			w.follow("shop", v1alpha1.GitRepoSpec{Verify: &v1alpha1.GitVerification{Keys: []string{keys}}})
			w.fails(v1alpha1.ReasonUnsigned, "git commit -S")
			wantEqual(t, "Bundles", 0, len(w.bundles()))
			w.built(w.pushAs(one, "by one key"))
			good := w.pushAs(other, "by the other")
			w.built(good)
			running := refOf(w.bundles()["shop"])

			var ring gitsig.Keyring
			must.Do(ring.Add(keys))
			object := []byte(output(t, "git", "-C", w.repo.Dir, "cat-file", "commit", good))
			must.Do(ring.VerifyCommit(object))
			for _, part := range []string{"tree ", "parent ", "author ", "Change", " here too"} {
				if err := ring.VerifyCommit(bytes.Replace(object, []byte(part), []byte(part+"0"), 1)); err == nil || errors.Is(err, gitsig.ErrUnsigned) {
					t.Errorf("with %q altered: %v", part, err)
				}
			}

			w.pushAs(stranger, "stranger's")
			wantEqual(t, "revision", good, w.fails(v1alpha1.ReasonUntrustedSigner, "the "+name+" key").Revision)
			wantEqual(t, "artifact", running, refOf(w.bundles()["shop"]))
		})
	}
}

func TestATagCountsOnlyUnderTheNameThatWasSigned(t *testing.T) {
	w := newWorld(t)
	one, other := sshAuthor(t, "ed25519"), pgpAuthor(t, "ed25519")
	first := w.pushAs(author{}, "1")
	w.follow("shop", v1alpha1.GitRepoSpec{Verify: &v1alpha1.GitVerification{
		Require: v1alpha1.SignedTag, Keys: []string{"release@example.com " + one.public, other.public},
	}})
	w.fails(v1alpha1.ReasonInvalidSpec, "spec.revision")
	w.pushTag(author{}, "v1.0.0")
	w.pushTag(author{}, "--message", "Not signed", "v1.0.1")
	for _, revision := range []string{"v1.0.0", "v1.0.1", first} {
		w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.Revision = revision })
		w.fails(v1alpha1.ReasonUnsigned, "git tag -s")
	}
	w.pushTag(one, "--sign", "--message", "Release", "v1.0.2")
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.Revision = "1.x" })
	w.built(first)
	second := w.pushAs(author{}, "2")
	w.pushTag(other, "--sign", "--message", "Release", "v1.1.0")
	w.built(second)

	w.git(author{}, "push", w.repo.URL, "refs/tags/v1.0.2:refs/tags/v2.0.0")
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.Revision = "v2.0.0" })
	w.fails(v1alpha1.ReasonUntrustedSigner, `signed under the name "v1.0.2"`)
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) {
		spec.Revision, spec.Verify.Require = "v1.1.0", v1alpha1.SignedCommitAndTag
	})
	w.fails(v1alpha1.ReasonUnsigned, "git commit -S")

	for text, key := range map[string]string{
		"private key":       "-----BEGIN OPENSSH PRIVATE KEY-----\n" + password,
		"holds no key":      "# nobody\n",
		"line 2 is not":     one.public + `release valid-before="20200101" ` + one.public,
		"line 1 is not":     "cert-authority " + one.public,
		"cannot be read":    other.public[:len(other.public)/2],
		"has text before i": one.public + other.public,
	} {
		w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.Verify.Keys[1] = key })
		w.fails(v1alpha1.ReasonInvalidSpec, text)
	}
}
