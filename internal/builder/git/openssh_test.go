package git_test

import (
	"encoding/pem"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestAgainstOpenSSH(t *testing.T) {
	t.Parallel()
	server := gitserver.New(t, gitserver.Options{})
	repo, commit := newRepo(t, server, "app", gitserver.Files{"v": "1"})
	sshd := server.ServeSSH(t)
	good := remoteAt(sshd.URL("app"))
	good.Tenant, good.Passphrase, good.KnownHosts = "team", password, []byte(sshd.HostKeys["ed25519"])
	lists := func(what string) {
		t.Helper()
		if got, err := new(git.Client).Resolve(t.Context(), good, git.Ref{}); got != commit {
			t.Errorf("%s: got %q, %v", what, got, err)
		}
	}
	for _, c := range []struct{ args, passphrase, form string }{
		{"-t rsa -b 2048", "", "OPENSSH PRIVATE KEY"},
		{"-t rsa -b 2048 -m PEM", password, "RSA PRIVATE KEY"},
		{"-t rsa -b 2048 -m PKCS8", password, "ENCRYPTED PRIVATE KEY"},
		{"-t ecdsa -b 384 -a 1", password, "OPENSSH PRIVATE KEY"},
		{"-t ed25519 -a 1", password, "OPENSSH PRIVATE KEY"},
		{"-t ed25519", "", "OPENSSH PRIVATE KEY"},
	} {
		good.SSHKey = []byte(sshd.NewKey(append(strings.Fields(c.args), "-N", c.passphrase)...))
		if block, _ := pem.Decode(good.SSHKey); block.Type != c.form {
			t.Errorf("ssh-keygen %s wrote a %s", c.args, block.Type)
		}
		lists(c.args)
	}
	for kind, line := range sshd.HostKeys {
		if good.KnownHosts = []byte(sshd.Hashed(line)); !strings.HasPrefix(string(good.KnownHosts), "|1|") {
			t.Errorf("%s is not hashed", good.KnownHosts)
		}
		lists("with only the host key of type " + kind)
	}

	client := &git.Client{Dir: t.TempDir()}
	for _, want := range []string{"2", "3"} { // The second fetch builds on the first.
		must.Get(repo.Push(t.Context(), "next", gitserver.Files{"v": want}))
		tree := must.Get(client.Fetch(t.Context(), good, git.Ref{}))
		if got := string(must.Get(fs.ReadFile(tree, "v"))); got != want {
			t.Errorf("fetched %q, want %q", got, want)
		}
		_ = tree.Close()
	}

	host, hostKey, _ := strings.Cut(sshd.HostKeys["ed25519"], " ")
	stranger := newKey()
	strangerLine := host + " " + string(ssh.MarshalAuthorizedKey(must.Get(ssh.NewSignerFromKey(stranger)).PublicKey()))
	for _, c := range []struct {
		change func(*git.Remote)
		reason v1alpha1.Reason
		text   string
	}{
		{func(r *git.Remote) { r.KnownHosts = []byte(strangerLine) }, v1alpha1.ReasonHostKeyRejected, "does not allow"},
		{func(r *git.Remote) { r.KnownHosts = []byte("[127.0.0.1]:1 " + hostKey) }, v1alpha1.ReasonHostKeyRejected, "not in known_hosts"},
		{func(r *git.Remote) { r.SSHKey = pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKey(stranger, ""))) }, v1alpha1.ReasonAuthenticationFailed, "deploy keys"},
		{func(r *git.Remote) { r.URL = remoteAt(sshd.URL("typo")).URL }, v1alpha1.ReasonRepositoryNotFound, "does not appear"},
	} {
		remote := good
		c.change(&remote)
		_, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{})
		wantFailure(t, err, c.reason, c.text)
	}
}
