package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const maxComplaintBytes = 512

func (c *Client) connectSSH(ctx context.Context, remote Remote, service service) (connection, error) {
	// Opening a key with a passphrase is slow by design, so polls share the result.
	signer, err := c.signers.get(ctx, Remote{SSHKey: remote.SSHKey, Passphrase: remote.Passphrase}.id(), time.Hour, func() (ssh.Signer, error) {
		return parseKey(remote.SSHKey, remote.Passphrase)
	})
	if err != nil {
		return nil, err
	}
	known, err := c.loadKnownHosts(remote.KnownHosts)
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{
		User:            cmp.Or(remote.URL.address.User.Username(), "git"),
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: checkHostKey(known),
		// Without these, a known host may offer a key of another type and be refused.
		HostKeyAlgorithms: known.HostKeyAlgorithms(hostPort(remote.URL)),
	}
	start := func(socket net.Conn) (*program, error) {
		transport, channels, requests, err := ssh.NewClientConn(socket, hostPort(remote.URL), config)
		if err != nil && strings.Contains(err.Error(), "unable to authenticate") { // The library has no type for it.
			return nil, network.Errorf(v1alpha1.ReasonAuthenticationFailed,
				"%s refused the SSH key %s for the user %q; add its public key to the repository's deploy keys",
				remote.URL.Host(), ssh.FingerprintSHA256(signer.PublicKey()), config.User)
		}
		if err != nil {
			return nil, err
		}
		return runService(ssh.NewClient(transport, channels, requests), service, remote.URL.address.Path)
	}
	return &streamConnection{pool: &c.Connections, url: remote.URL, start: start}, nil
}

// cleanLines undoes what editors do to a key or known_hosts file.
func cleanLines(data []byte) []byte {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))
	return append(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), '\n')
}

// loadKnownHosts goes through a file, since the library reads nothing else.
func (c *Client) loadKnownHosts(lines []byte) (*knownhosts.HostKeyDB, error) {
	file, err := c.TempFile("known-hosts-")
	if err != nil {
		return nil, errDisk(err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(cleanLines(lines))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, errDisk(err)
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		// Only the line's number is shown: the library quotes the line, which may be a misplaced private key.
		_, place, _ := strings.Cut(err.Error(), file.Name()+":")
		line, _, _ := strings.Cut(place, ":")
		return nil, network.Errorf(v1alpha1.ReasonInvalidSecret, "line %s of known_hosts is not valid; fill it with the output of ssh-keyscan HOST", line)
	}
	return known, nil
}

func checkHostKey(known *knownhosts.HostKeyDB) ssh.HostKeyCallback {
	check := known.HostKeyCallback()
	return func(host string, address net.Addr, key ssh.PublicKey) error {
		err := check(host, address, key)
		if err == nil {
			return nil
		}
		offered := key.Type() + " " + ssh.FingerprintSHA256(key)
		if knownhosts.IsHostUnknown(err) {
			return network.Errorf(v1alpha1.ReasonHostKeyRejected,
				"%s is not in known_hosts; check that its key is %s, then add the output of ssh-keyscan to known_hosts", knownhosts.Normalize(host), offered)
		}
		return network.Errorf(v1alpha1.ReasonHostKeyRejected,
			"%s offered the host key %s, which known_hosts does not allow for it; if its owner changed the key, update known_hosts",
			knownhosts.Normalize(host), offered)
	}
}

func runService(client *ssh.Client, service service, path string) (*program, error) {
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	in, inErr := session.StdinPipe()
	out, outErr := session.StdoutPipe()
	stderr, stderrErr := session.StderrPipe()
	if err := errors.Join(inErr, outErr, stderrErr); err != nil {
		return nil, err
	}
	said := make(chan string, 1)
	go func() {
		start, _ := io.ReadAll(io.LimitReader(stderr, maxComplaintBytes))
		said <- strings.Join(strings.Fields(string(start)), " ")
		_, _ = io.Copy(io.Discard, stderr)
	}()
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	err = session.Start(string(service) + " '" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`).Replace(path) + "'")
	return &program{in: in, out: out, complaint: func() string { return <-said }}, err
}
