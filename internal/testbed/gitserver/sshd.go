package gitserver

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// asGit runs a program as the user git, in namespaces of its own whose /etc/passwd is $0. Run as root, sshd would want
// a user and a directory of its own on the machine.
const asGit = `mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"`

// SSHD is OpenSSH's server in front of a [Server]'s repositories, on a port of loopback, with a host key of each type.
type SSHD struct {
	// HostKeys holds a line of known_hosts for each of the types ed25519, ecdsa and rsa.
	HostKeys map[string]string

	t                       testing.TB
	dir, keygen, user, addr string
	repositories            string
	command                 []string
	// log is what the servers have said.
	log bytes.Buffer
	mu  sync.Mutex
}

// ServeSSH serves until the test ends. It skips the test on a machine that cannot run sshd.
func (s *Server) ServeSSH(t testing.TB) *SSHD {
	t.Helper()
	d := &SSHD{t: t, dir: t.TempDir(), repositories: s.dir, HostKeys: map[string]string{}}
	d.findPrograms()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must.OK(d.t, err)
	d.addr = listener.Addr().String()
	config := fmt.Sprintf("AuthorizedKeysFile %q\nSetEnv %q %s\nStrictModes no\nPermitUserRC no\nPasswordAuthentication no\nLoginGraceTime 0\n",
		d.path("authorized_keys"), "PATH="+filepath.Dir(s.git)+":/usr/bin:/bin", strings.Join(isolation(), " "))
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		d.runKeygen("-t", kind, "-N", "", "-f", "host_"+kind)
		config += fmt.Sprintf("HostKey %q\n", d.path("host_"+kind))
		d.HostKeys[kind] = "[" + strings.Replace(d.addr, ":", "]:", 1) + " " + d.read("host_"+kind+".pub")
	}
	d.write("sshd_config", config)
	d.write("authorized_keys", "")
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serving.Go(func() { d.serve(socket) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		if serving.Wait(); t.Failed() {
			t.Logf("sshd said:\n%s", &d.log)
		}
	})
	return d
}

func (d *SSHD) findPrograms() {
	sshd, err := tools.Find("sshd")
	if err != nil {
		sshd, err = exec.LookPath("/usr/sbin/sshd")
	}
	if err != nil {
		d.t.Skip("this test needs OpenSSH's sshd: install it, or run `make tools` with conda on PATH")
	}
	sshd, err = filepath.EvalSymlinks(sshd)
	must.OK(d.t, err)
	if d.keygen, err = exec.LookPath(filepath.Join(filepath.Dir(sshd), "ssh-keygen")); err != nil {
		d.keygen = tools.Path(d.t, "ssh-keygen")
	}
	// One process for each connection leaves out the listener's penalties for failed logins.
	d.command = []string{sshd, "-i", "-e", "-f", d.path("sshd_config")}
	if os.Geteuid() != 0 {
		me, err := user.Current()
		must.OK(d.t, err)
		d.user = me.Username
		return
	}
	d.write("passwd", "git:x:1000:1000::"+d.dir+":/bin/sh\n")
	unshare := []string{"--map-root-user", "--mount", "sh", "-c", asGit, d.path("passwd")}
	if out, err := exec.CommandContext(d.t.Context(), "unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		d.t.Skipf("as root, this test needs unshare and user namespaces: %v: %s", err, out)
	}
	d.user, d.command = "git", append(append([]string{"unshare"}, unshare...), d.command...)
}

func (d *SSHD) serve(socket net.Conn) {
	defer socket.Close()
	tcp, _ := socket.(*net.TCPConn)
	file, err := tcp.File()
	var said bytes.Buffer
	if err == nil {
		defer file.Close()
		sshd := exec.CommandContext(d.t.Context(), d.command[0], d.command[1:]...)
		sshd.Cancel = tcp.CloseRead // A kill would leave its children.
		sshd.Stdin, sshd.Stdout, sshd.Stderr = file, file, &said
		err = sshd.Run()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintln(&d.log, &said, err)
}

// URL returns that of the repository NAME.git.
func (d *SSHD) URL(name string) string {
	return "ssh://" + d.user + "@" + d.addr + filepath.ToSlash(d.repositories) + "/" + name + ".git"
}

func (d *SSHD) runKeygen(args ...string) {
	d.t.Helper()
	keygen := exec.CommandContext(d.t.Context(), d.keygen, append([]string{"-q"}, args...)...)
	keygen.Dir = d.dir
	if out, err := keygen.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", keygen, err, out)
	}
}

// NewKey returns a private key that ssh-keygen made with these arguments, and that the server lets in.
func (d *SSHD) NewKey(args ...string) string {
	d.t.Helper()
	d.runKeygen(append(args, "-f", "key")...)
	d.write("authorized_keys", d.read("authorized_keys")+d.read("key.pub"))
	key := d.read("key")
	must.OK(d.t, os.Remove(d.path("key")))
	return key
}

// Hashed returns lines of known_hosts as ssh-keygen -H leaves them.
func (d *SSHD) Hashed(lines string) string {
	d.t.Helper()
	d.write("known_hosts", lines)
	d.runKeygen("-H", "-f", "known_hosts")
	return d.read("known_hosts")
}

func (d *SSHD) path(name string) string { return filepath.Join(d.dir, name) }

func (d *SSHD) read(name string) string {
	data, err := os.ReadFile(d.path(name))
	must.OK(d.t, err)
	return string(data)
}

func (d *SSHD) write(name, content string) {
	must.OK(d.t, os.WriteFile(d.path(name), []byte(content), 0o600))
}
