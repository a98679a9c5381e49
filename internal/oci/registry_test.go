package oci_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

// behindTLS serves a site over HTTPS to one user, and returns its host and CA.
func behindTLS(t *testing.T, s site, username, password string) (host, ca string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.server.Host})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != username || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (s site) with(options registry.Options) site {
	s.client = must.Get(registry.NewClient(options))
	s.Repository = s.client.Repository(s.Name())
	return s
}

func TestRetryAfterIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, header := range map[string]func(time.Time) string{
		"seconds": func(time.Time) string { return "4" }, // oras alone would wait 3.
		"date":    func(until time.Time) string { return until.Add(time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var until atomic.Pointer[time.Time]
			s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == http.MethodPut && until.CompareAndSwap(nil, new(time.Now().Add(4*time.Second))) {
					w.Header().Set("Retry-After", header(*until.Load()))
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				if until := until.Load(); until != nil && time.Now().Before(*until) {
					t.Errorf("%s came %s early", r.URL, time.Until(*until))
				}
				next.ServeHTTP(w, r)
			}))
			_, ref := s.publish(ci().Signer, tenant, "a")
			mustPull(t, must.Get(pull.New(pull.Options{})), ref, "a")
		})
	}
}

func TestALongRetryAfterStopsAllRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t, intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "900")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	for range 3 {
		_, err := s.Tags(t.Context())
		wantError(t, err, oci.ErrMissing, "asked for no requests until")
	}
	if requests := s.server.Requests(); len(requests) != 1 {
		t.Errorf("requests: %v", requests)
	}
}

func TestPassingFaultsAreRetried(t *testing.T) {
	t.Parallel()
	var count atomic.Int64
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch count.Add(1) {
		case 2, 12:
			w.WriteHeader(http.StatusBadGateway)
		case 5, 6:
			w.WriteHeader(http.StatusTooManyRequests)
		case 9, 20:
			panic(http.ErrAbortHandler)
		default:
			next.ServeHTTP(w, r)
		}
	}))
	_, ref := s.publish(ci().Signer, tenant, "a")
	mustPull(t, must.Get(pull.New(pull.Options{})), ref, "a")
}

func TestASilentRegistryIsGivenUpOn(t *testing.T) {
	t.Parallel()
	blob := oci.NewBlob("", []byte("half of it comes"))
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			_, _ = w.Write(blob.Data[:8])
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})).with(registry.Options{Timeout: 500 * time.Millisecond})
	_, err := s.Tagged(t.Context(), "v1")
	wantError(t, err, oci.ErrMissing, "stopped answering")
	_, err = s.Blob(t.Context(), blob.Descriptor)
	wantError(t, err, oci.ErrMissing, "stopped answering")
}

func TestPagedListsAreReadToTheEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/referrers/") && !strings.HasSuffix(r.URL.Path, "/tags/list") {
			next.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		var list struct {
			Tags      []string             `json:"tags"`
			Manifests []ocispec.Descriptor `json:"manifests"`
		}
		_ = json.Unmarshal(whole.Body.Bytes(), &list)
		slices.SortFunc(list.Manifests, func(a, b ocispec.Descriptor) int { return strings.Compare(string(a.Digest), string(b.Digest)) })
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		if page+1 < len(list.Tags)+len(list.Manifests) {
			w.Header().Set("Link", fmt.Sprintf(`<%s?page=%d>; rel="next"`, r.URL.Path, page+1))
		}
		list.Tags = list.Tags[min(page, len(list.Tags)):min(page+1, len(list.Tags))]
		list.Manifests = list.Manifests[min(page, len(list.Manifests)):min(page+1, len(list.Manifests))]
		w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
		_ = json.NewEncoder(w).Encode(list)
	}))
	_, ref := s.publish(ci().Signer, "", "a")
	s.sign(manager().Signer, ref.Digest, "")
	if found := s.signatures(ref.Digest, signature.Referrer); len(found) != 3 {
		t.Errorf("%d referrers", len(found))
	}
	if tags := must.Get(s.Tags(t.Context())); len(tags) != 6 {
		t.Errorf("tags: %v", tags)
	}
}

func TestEndlessPagesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Link", "<"+r.URL.Path+`>; rel="next"`)
		_, _ = io.WriteString(w, `{"tags":[]}`)
	}))
	if _, err := s.Tags(t.Context()); err == nil || !strings.Contains(err.Error(), "pages") {
		t.Errorf("err = %v", err)
	}
}

func TestExpiringTokensAreRenewed(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	usesLeft, issued := map[string]int{}, 0
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch user, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && user == "me" && password == "secret":
			issued++
			usesLeft[fmt.Sprint(issued)] = 3 // An odd number, so that some expire between the two requests of an upload.
			fmt.Fprintf(w, `{"token":"%d"}`, issued)
		case usesLeft[token] > 0:
			usesLeft[token]--
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	as := func(password string) site {
		return s.with(registry.Options{Credentials: registry.StaticCredentials(s.server.Host, registry.Credential{Username: "me", Password: password})})
	}
	allowed := as("secret")
	_, ref := allowed.publish(ci().Signer, tenant, "a")
	mustPull(t, must.Get(pull.New(pull.Options{Client: allowed.client})), ref, "a")

	// Another client has no share in those tokens.
	_, err := as("hunter2").Manifest(t.Context(), ref.Digest)
	wantError(t, err, oci.ErrMissing, "401", "check the credential")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error has the password: %v", err)
	}
}

func TestRedirectsToABlobStoreCarryNoSecrets(t *testing.T) {
	t.Parallel()
	var backend atomic.Pointer[http.Handler]
	var refusing atomic.Bool
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the blob store was sent the registry's credential")
		}
		if refusing.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		(*backend.Load()).ServeHTTP(w, r)
	}))
	defer store.Close()
	s := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		backend.Store(&next)
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.Contains(r.URL.Path, "/blobs/sha256:") {
			http.Redirect(w, r, store.URL+r.URL.Path+"?signature=presigned", http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	s = s.with(registry.Options{Credentials: registry.StaticCredentials(s.server.Host, registry.Credential{Username: "me", Password: "secret"})})
	_, ref := s.publish(ci().Signer, tenant, "a")
	mustPull(t, must.Get(pull.New(pull.Options{Client: s.client})), ref, "a")

	for _, fault := range []func(){func() { refusing.Store(true) }, store.Close} {
		fault()
		if _, err := signature.List(t.Context(), s, ref.Digest); err == nil || strings.Contains(err.Error(), "presigned") {
			t.Errorf("err = %v", err)
		}
	}
}

func TestDockersCredentialFile(t *testing.T) {
	s := inMemory(t)
	_, ref := s.publish(nil, "", "a")
	host, ca := behindTLS(t, s, "me", "secret")
	dir := t.TempDir()
	path := filepath.Join(dir, "config.json")
	helper := "#!/bin/sh\nread -r host\n[ \"$host\" = " + host + " ] && echo '{\"Username\":\"me\",\"Secret\":\"secret\"}'\n"
	must.Do(os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(helper), 0o700))
	t.Setenv("PATH", dir)
	auths := func(key, auth string) string {
		return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, key, base64.StdEncoding.EncodeToString([]byte(auth)))
	}
	for _, test := range []struct{ config, want string }{
		{"", "asks for a credential"},
		{auths(host, "me:secret"), ""},
		{auths("https://"+host+"/v1/", "me:secret"), ""},
		{`{"credHelpers":{"` + host + `":"test"}}`, ""},
		{`{"credsStore":"test"}`, ""},
		{`{"credsStore":"absent"}`, "docker-credential-absent"},
		{auths("other.example.com", "me:secret"), "asks for a credential"},
		{auths(host, "me:hunter2"), "401"},
		{auths(host, "hunter2"), "no readable credential"},
		{`{"auths": hunter2`, "no readable credential"},
	} {
		if test.config != "" {
			must.Do(os.WriteFile(path, []byte(test.config), 0o600))
		}
		client := must.Get(registry.NewClient(registry.Options{CA: []byte(ca), Credentials: registry.DockerCredentials(path)}))
		_, err := client.Repository(oci.Repository{Host: host, Path: ref.Repository.Path}).Manifest(t.Context(), ref.Digest)
		if message := fmt.Sprint(err); (err == nil) != (test.want == "") || !strings.Contains(message, test.want) || strings.Contains(message, "hunter2") {
			t.Errorf("%s: %v, want %q", test.config, err, test.want)
		}
	}
}

func TestTLSMistakesSayWhatToDo(t *testing.T) {
	t.Parallel()
	plain := newSite(t, registryserver.Options{Referrers: true})
	host, ca := behindTLS(t, plain, "", "")
	secure := plain
	secure.Repository = plain.client.Repository(oci.Repository{Host: host, Path: "a"})
	_, err := secure.Tags(t.Context())
	wantError(t, err, oci.ErrMissing, "if it expects TLS, give its CA")
	_, err = plain.with(registry.Options{CA: []byte(ca)}).Tags(t.Context())
	wantError(t, err, oci.ErrMissing, "speaks plain HTTP")

	// The certificate is for 127.0.0.1, and not for this name of the same server.
	secure.Repository = plain.client.Repository(oci.Repository{Host: strings.Replace(host, "127.0.0.1", "localhost", 1), Path: "a"})
	_, err = secure.with(registry.Options{CA: []byte(ca)}).Tags(t.Context())
	wantError(t, err, oci.ErrMissing, "x509", "give the registry's CA")
}
