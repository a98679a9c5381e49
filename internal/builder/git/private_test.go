package git_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func asPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func serveTLS(t *testing.T, handler http.Handler, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), config
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func redirectTo(base string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, base+r.URL.RequestURI(), http.StatusMovedPermanently)
	}
}

func TestAClientCertificateIsShownOnlyToItsServer(t *testing.T) {
	t.Parallel()
	server := gitserver.New(t, gitserver.Options{})
	newRepo(t, server, "app", gitserver.Files{"v": "1"})
	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	clients := x509.NewCertPool()
	clients.AddCert(must.Get(x509.ParseCertificate(der)))
	// Under TLS 1.3 the refusal comes after the handshake, and races with the request.
	strict := serveTLS(t, server, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients, MaxVersion: tls.VersionTLS12})

	remote := remoteAt(strict.URL + "/app")
	remote.Trust.CABundle = asPEM("CERTIFICATE", strict.Certificate().Raw)
	_, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonTLSFailed, "tls.crt")
	remote.Certificate = network.Certificate{Chain: string(asPEM("CERTIFICATE", der)), Key: string(asPEM("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(key))))}
	fetch(t, remote, git.Ref{})
	remote.URL = remoteAt(serveTLS(t, redirectTo(strict.URL), nil).URL + "/app").URL
	_, err = new(git.Client).Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonTLSFailed, "tls.crt")
}

func TestRedirectsLeadIntoTLSAndToAMovedRepositoryButNotOutOfTLS(t *testing.T) {
	t.Parallel()
	server := gitserver.New(t, gitserver.Options{})
	newRepo(t, server, "new/app", gitserver.Files{"v": "1"})
	remote := remoteAt(serve(t, redirectTo(serveTLS(t, server, nil).URL+"/new")) + "/app/")
	remote.Trust.Insecure = true
	fetch(t, remote, git.Ref{})
	remote.URL = remoteAt(serveTLS(t, redirectTo(server.URL+"/new"), nil).URL + "/app").URL
	_, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonTLSFailed, "out of TLS")
}

func TestAGitHubAppGetsOneTokenForManyRequests(t *testing.T) {
	t.Parallel()
	key := must.Get(rsa.GenerateKey(rand.Reader, 2048))
	server := gitserver.New(t, gitserver.Options{})
	newRepo(t, server, "app", gitserver.Files{"v": "1"})
	var tokens atomic.Int32
	remote := remoteAt(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user == "x-access-token" && given == password {
			server.ServeHTTP(w, r)
			return
		}
		parts := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
		var claims struct {
			Iss      string
			Iat, Exp int64
		}
		_ = json.Unmarshal(must.Get(base64.RawURLEncoding.DecodeString(parts[1])), &claims)
		sum, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
		if r.Method+r.URL.Path != "POST/api/v3/app/installations/42/access_tokens" || claims.Iss != "7" || claims.Iat > now || claims.Exp < now || claims.Exp > now+600 ||
			rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, sum[:], must.Get(base64.RawURLEncoding.DecodeString(parts[2]))) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tokens.Add(1)
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"token": "`+password+`", "expires_at": "2030-01-01T00:00:00Z"}`)
	}) + "/app")
	remote.App = &git.GitHubApp{ID: "7", InstallationID: "42", PrivateKey: asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))}
	client := &git.Client{Dir: t.TempDir()}
	must.Get(client.Resolve(t.Context(), remote, git.Ref{}))
	if err := must.Get(client.Fetch(t.Context(), remote, git.Ref{})).Close(); err != nil || tokens.Load() != 1 {
		t.Errorf("asked for %d tokens: %v", tokens.Load(), err)
	}
	remote.App.ID = "8"
	_, err := client.Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "github_app_id")
	remote.App.PrivateKey = []byte(password)
	_, err = client.Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonInvalidSecret, "github_app_private_key")
	if got := remoteAt("git@github.com:a/b.git").URL.GitHubAPI(); got != "https://api.github.com" {
		t.Errorf("GitHub's API is at %s", got)
	}
}

// sshRemote serves a repository over SSH to the holder of key.
func sshRemote(t *testing.T, key crypto.PrivateKey) git.Remote {
	root := t.TempDir()
	newRepo(t, gitserver.New(t, gitserver.Options{Dir: root}), "app", gitserver.Files{"v": "1"})
	hostKey := must.Get(ssh.NewSignerFromKey(newKey()))
	address := serveSSH(t, root, must.Get(ssh.NewSignerFromKey(key)).PublicKey(), hostKey)
	remote := remoteAt("ssh://git@" + address + "/app.git")
	remote.SSHKey, remote.KnownHosts = pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKey(key, ""))), []byte(knownhosts.Line([]string{address}, hostKey.PublicKey()))
	return remote
}

func TestSSHKeysOfEachTypeAndForm(t *testing.T) {
	t.Parallel()
	rsaKey, ecKey, edKey := must.Get(rsa.GenerateKey(rand.Reader, 2048)), must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), newKey()
	//nolint:staticcheck // ssh-keygen -m PEM writes this form.
	locked := must.Get(x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey), []byte(password), x509.PEMCipherAES128))
	for _, c := range []struct {
		key   crypto.PrivateKey
		forms [][]byte
	}{
		{rsaKey, [][]byte{asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)), pem.EncodeToMemory(locked)}},
		{ecKey, [][]byte{asPEM("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(ecKey)))}},
		{edKey, [][]byte{asPEM("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(edKey))), pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKeyWithPassphrase(edKey, "", []byte(password))))}},
	} {
		remote := sshRemote(t, c.key)
		for _, form := range append(c.forms, remote.SSHKey, asPEM("ENCRYPTED PRIVATE KEY", lockPKCS8(c.key, pkcs8.DefaultOpts.KDFOpts))) {
			remote.SSHKey, remote.Passphrase = form, password
			if _, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{}); err != nil {
				t.Errorf("%T as %.40q: %v", c.key, form, err)
			}
		}
	}
}

// serveProxy serves an HTTP proxy that wants a login, and opens tunnels.
func serveProxy(t *testing.T, tunnels *atomic.Int32) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+password)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		target := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", r.Host))
		socket, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(socket, "HTTP/1.1 200 OK\r\n\r\n")
		splice(socket, target)
	})
}

func splice(a, b net.Conn) {
	go func() {
		_, _ = io.Copy(a, b)
		_ = a.Close()
	}()
	_, _ = io.Copy(b, a)
	_ = b.Close()
}

func TestProxiesCarryHTTPSAndSSH(t *testing.T) {
	t.Parallel()
	server, down := gitserver.New(t, gitserver.Options{}), gitserver.New(t, gitserver.Options{})
	down.Down()
	newRepo(t, server, "app", gitserver.Files{"v": "1"})
	https, overSSH := remoteAt(serveTLS(t, server, nil).URL+"/app"), sshRemote(t, newKey())
	https.Trust.Insecure = true
	var tunnels atomic.Int32
	proxy := serveProxy(t, &tunnels)
	through := func(proxy string, remote git.Remote) error {
		address := must.Get(url.Parse(proxy))
		client := &git.Client{Connections: network.Pool{Proxy: http.ProxyURL(address), StreamProxy: address}}
		_, err := client.Resolve(t.Context(), remote, git.Ref{})
		return err
	}
	for _, remote := range []git.Remote{https, overSSH} {
		if err := through(strings.Replace(proxy, "://", "://me:"+password+"@", 1), remote); err != nil || tunnels.Swap(0) != 1 {
			t.Errorf("%s did not go through the proxy: %v", remote.URL, err)
		}
		wantFailure(t, through(proxy, remote), v1alpha1.ReasonProxyFailed, "407")
		wantFailure(t, through(down.URL, remote), v1alpha1.ReasonProxyFailed, "refused")
	}
	socks := listen(t, func(socket net.Conn) {
		_, _ = io.CopyN(io.Discard, socket, 3) // Version 5, and one way to log in: none.
		_, _ = socket.Write([]byte{5, 0})
		_, _ = io.CopyN(io.Discard, socket, 10) // Connect to an IPv4 address.
		_, _ = socket.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		tunnels.Add(1)
		splice(socket, must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", overSSH.URL.Host())))
	})
	if err := through("socks5://"+socks, overSSH); err != nil || tunnels.Load() != 1 {
		t.Errorf("SSH did not go through SOCKS: %v", err)
	}
}

func TestAFailedNameLookupHasItsReason(t *testing.T) {
	offline := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no name server") }}
	client := &git.Client{Connections: network.Pool{Resolver: offline, Proxy: http.ProxyURL(nil)}}
	for _, address := range []string{"https://git.invalid/a", "git://git.invalid/a"} {
		_, err := client.Resolve(t.Context(), remoteAt(address), git.Ref{})
		wantFailure(t, err, v1alpha1.ReasonHostNotFound, "cannot look up git.invalid")
	}
}

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	t.Parallel()
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a server that is not allowed was reached") })
	server, redirecting := gitserver.New(t, gitserver.Options{}), serve(t, redirectTo(other))
	repo, commit := newRepo(t, server, "app", gitserver.Files{"v": "1"})
	client := &git.Client{Dir: t.TempDir()}
	must.OK(t, client.Connections.Allowed.Set(strings.ReplaceAll(server.URL+","+redirecting, "http://", "")))
	must.Get(client.Resolve(t.Context(), remoteAt(repo.URL), git.Ref{}))
	addSubmodule(t, repo, "lib", other+"/lib", commit)
	for _, address := range []string{other + "/a", strings.Replace(other, "http", "git", 1) + "/a", redirecting + "/a", repo.URL} {
		_, err := client.Fetch(t.Context(), remoteAt(address), git.Ref{})
		wantFailure(t, err, v1alpha1.ReasonHostNotAllowed, "--allow-host")
	}

	var hosts network.Hosts
	if hosts.Set("https://example.com") == nil || hosts.Set("*.Example.com, git.test:22") != nil {
		t.Fatal("patterns are misread")
	}
	for address, want := range map[string]bool{
		"https://a.b.example.com.:8443": true, "https://example.com": false, "https://badexample.com": false, "ssh://git.test": true, "https://git.test": false,
	} {
		if err := hosts.Check(must.Get(url.Parse(address))); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAServerThatInsistsOnMultiAckServesFirstAndLaterFetches(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	server := gitserver.New(t, gitserver.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := must.Get(io.ReadAll(r.Body))
			if r.Body = io.NopCloser(bytes.NewReader(body)); r.Method == http.MethodPost && posts.Add(1) > 0 && !bytes.Contains(body, []byte("multi_ack")) {
				http.Error(w, "TF401041: The Git protocol sent is not as expected (Clients must support multi-ack.).", http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	repo, _ := newRepo(t, server, "app", nil)
	client, remote := &git.Client{Dir: t.TempDir()}, remoteAt(repo.URL)
	remote.Tenant = "team"
	for _, value := range []string{"1", "2"} {
		must.Get(repo.Push(t.Context(), "change", gitserver.Files{"v": value}))
		tree := must.Get(client.Fetch(t.Context(), remote, git.Ref{}))
		if got := must.Get(fs.ReadFile(tree, "v")); string(got) != value || posts.Swap(0) != 1 || tree.Close() != nil {
			t.Errorf("got %q, want %q by one request", got, value)
		}
	}
}
