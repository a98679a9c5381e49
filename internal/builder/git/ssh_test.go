package git_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func gitWithInput(t *testing.T, dir, input string, args ...string) string {
	command := exec.CommandContext(t.Context(), "git", args...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	return strings.TrimSpace(string(must.Get(command.Output())))
}

// listen hands each connection on a loopback port to handle, and returns the address.
func listen(t *testing.T, handle func(net.Conn)) string {
	listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() {
				handle(socket)
				_ = socket.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// uploadPack runs the real git-upload-pack.
func uploadPack(t *testing.T, dir string, stream io.ReadWriter, stderr io.Writer) {
	command := exec.CommandContext(t.Context(), "git", "upload-pack", dir)
	command.Stdout, command.Stderr = stream, stderr
	stdin := must.Get(command.StdinPipe())
	go func() {
		_, _ = io.Copy(stdin, stream)
		_ = stdin.Close()
	}()
	_ = command.Run()
}

func serveSSH(t *testing.T, root string, user ssh.PublicKey, hostKeys ...ssh.Signer) string {
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if meta.User() != "git" || !bytes.Equal(key.Marshal(), user.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	for _, key := range hostKeys {
		config.AddHostKey(key)
	}
	return listen(t, func(socket net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(socket, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offer := range channels {
			channel, commands, _ := offer.Accept()
			if request := <-commands; request != nil {
				_ = request.Reply(true, nil)
				path := strings.Trim(strings.TrimPrefix(string(request.Payload[4:]), "git-upload-pack "), "'")
				uploadPack(t, filepath.Join(root, path), channel, channel.Stderr())
			}
			_ = channel.Close()
		}
	})
}

func newKey() crypto.PrivateKey {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	return key
}

func TestSSHNeedsTheKeyAndAKnownHost(t *testing.T) {
	root := t.TempDir()
	server := gitserver.New(t, gitserver.Options{Dir: root})
	repo, first := newRepo(t, server, "app", gitserver.Files{"v": "1"})
	must.Get(repo.Push(t.Context(), "second", gitserver.Files{"v": "2"}))
	must.Get(server.NewRepo(t.Context(), "empty"))
	key, stranger := newKey(), newKey()
	hostKey := must.Get(ssh.NewSignerFromKey(newKey()))
	preferredHostKey := must.Get(ssh.NewSignerFromKey(must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	address := serveSSH(t, root, must.Get(ssh.NewSignerFromKey(key)).PublicKey(), preferredHostKey, hostKey)
	encode := func(key crypto.PrivateKey) []byte {
		return pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKey(key, "")))
	}
	known := func(key ssh.PublicKey) []byte {
		return []byte(knownhosts.HashHostname(knownhosts.Normalize(address)) + " " + string(ssh.MarshalAuthorizedKey(key)))
	}
	asSaved := func(data []byte) []byte { return bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte("\r\n")) }
	good := remoteAt("ssh://" + address + "/app.git")
	good.SSHKey, good.KnownHosts = asSaved(encode(key)), asSaved(known(hostKey.PublicKey()))

	for ref, want := range map[git.Ref]string{{}: "2", {Revision: first}: "1"} {
		if got := must.Get(fs.ReadFile(fetch(t, good, ref), "v")); string(got) != want {
			t.Errorf("%+v gave %q, want %q", ref, got, want)
		}
	}
	client, cached := new(git.Client), good
	cached.Tenant = "a"
	for _, want := range []string{"3", "4"} { // The second goes on over the connection that listed.
		must.Get(repo.Push(t.Context(), want, gitserver.Files{"v": want}))
		tree := must.Get(must.Get(client.Look(t.Context(), cached, git.Ref{}, 0)).Fetch(t.Context()))
		if got := must.Get(fs.ReadFile(tree, "v")); string(got) != want || tree.Close() != nil {
			t.Errorf("a sighting gave %q, want %q", got, want)
		}
	}
	for name, c := range map[string]struct {
		change func(*git.Remote)
		reason v1alpha1.Reason
		text   string
	}{
		"unknown host": {func(r *git.Remote) { r.KnownHosts = nil }, v1alpha1.ReasonHostKeyRejected, "not in known_hosts"},
		"changed host key": {
			func(r *git.Remote) { r.KnownHosts = known(must.Get(ssh.NewSignerFromKey(stranger)).PublicKey()) },
			v1alpha1.ReasonHostKeyRejected, ssh.FingerprintSHA256(hostKey.PublicKey()),
		},
		"bad known_hosts": {func(r *git.Remote) { r.KnownHosts = []byte("#\n" + password) }, v1alpha1.ReasonInvalidSecret, "line 2 of"},
		"no key":          {func(r *git.Remote) { r.SSHKey = nil }, v1alpha1.ReasonAuthenticationFailed, "ssh-privatekey"},
		"wrong key":       {func(r *git.Remote) { r.SSHKey = encode(stranger) }, v1alpha1.ReasonAuthenticationFailed, "deploy keys"},
		"not a key":       {func(r *git.Remote) { r.SSHKey = []byte(password) }, v1alpha1.ReasonInvalidSecret, "not a private key"},
		"passphrase": {
			func(r *git.Remote) {
				r.SSHKey = pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(password))))
			},
			v1alpha1.ReasonInvalidSecret, "missing or wrong",
		},
		"missing": {func(r *git.Remote) { r.URL = remoteAt("ssh://" + address + "/typo.git").URL }, v1alpha1.ReasonRepositoryNotFound, "does not appear"},
		"empty":   {func(r *git.Remote) { r.URL = remoteAt("ssh://" + address + "/empty.git").URL }, v1alpha1.ReasonRefNotFound, "is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			remote := good
			c.change(&remote)
			_, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{})
			wantFailure(t, err, c.reason, c.text)
		})
	}

	good.URL = remoteAt("ssh://" + listen(t, func(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) }) + "/app.git").URL
	_, err := (&git.Client{Limits: git.Limits{ListTimeout: 50 * time.Millisecond}}).Resolve(t.Context(), good, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonFetchTimeout, "did not answer")
}

func TestGitsOwnProtocol(t *testing.T) {
	root := t.TempDir()
	_, commit := newRepo(t, gitserver.New(t, gitserver.Options{Dir: root}), "app", gitserver.Files{"v": "1"})
	address := listen(t, func(socket net.Conn) {
		var request packp.GitProtoRequest
		if request.Decode(socket) == nil {
			uploadPack(t, filepath.Join(root, request.Pathname), socket, io.Discard)
		}
	})
	if got := fetch(t, remoteAt("git://"+address+"/app.git"), git.Ref{}).Commit(); got != commit {
		t.Errorf("fetched %s, want %s", got, commit)
	}
}
