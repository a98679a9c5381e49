package agent_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
)

// front serves the site's registry under another address, over TLS and behind a password.
type front struct {
	host, ca string
	password atomic.Value
	requests atomic.Int32
}

func (s *site) newFront(password string) *front {
	f, proxy := &front{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.registry.Host})
	f.password.Store(password)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		if _, given, _ := r.BasicAuth(); given != f.password.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	f.host, f.ca = server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return f
}

func (s *site) deliver(access protocol.RegistryAccess) {
	s.Helper()
	s.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS-hub, labels: {%s: "true"}}, stringData: {%s: %q}}`,
		protocol.RegistryAccessSecret, protocol.DeliveryLabel, protocol.RegistryAccessKey, must.Get(json.Marshal(access))))
}

// deployFrom writes an entry that names the artifact at another host.
func (s *site) deployFrom(host, value string) v1alpha1.Entry {
	s.Helper()
	artifact := s.publishAs(trusted, "$NS", raw("", configMap("a", "v: "+value)))
	return s.write(v1alpha1.Entry{Bundle: s.ns + "/app", Artifact: strings.Replace(artifact, s.registry.Host, host, 1)})
}

func TestAPullCredentialServesItsNamespaceAloneAndIsFollowed(t *testing.T) {
	s := newSite(t)
	private := s.newFront("first-secret")
	deliver := func(namespace, password string) {
		s.deliver(protocol.RegistryAccess{Pulls: map[string][]protocol.PullAccess{
			namespace: {{Reference: private.host + "/fleet", Username: "agent", Password: password, CA: private.ca}},
		}})
	}
	deliver("another-tenant", "first-secret")
	entry := s.start().deployFrom(private.host, "one")
	s.await(entry, "WaitArtifact", private.host)
	deliver(s.ns, "first-secret")
	s.await(entry, "Ready")

	private.password.Store("second-secret")
	entry = s.deployFrom(private.host, "two")
	refusal := s.await(entry, "WaitArtifact", private.host)
	deliver(s.ns, "second-secret")
	s.await(entry, "Ready")
	s.wantData("a", "[v:two]")
	if said := refusal.Message + s.logged(); strings.Contains(said, "-secret") {
		t.Errorf("a password is shown: %s", said)
	}
}

func TestAClustersMirrorsAreTriedInOrderAndMaySpareTheOrigin(t *testing.T) {
	s := newSite(t)
	origin, first, second := s.newFront(""), s.newFront("one"), s.newFront("two")
	mirror := func(at *front, password, problem string) protocol.DeliveredMirror {
		return protocol.DeliveredMirror{
			RegistryMirror: v1alpha1.RegistryMirror{From: origin.host, To: at.host, CA: at.ca}, Username: "agent", Password: password, Problem: problem,
		}
	}
	access := protocol.RegistryAccess{
		MirrorsOnly: true, Mirrors: []protocol.DeliveredMirror{mirror(first, "wrong", ""), mirror(second, "", "label its Secret")},
		Pulls: map[string][]protocol.PullAccess{s.ns: {{Reference: origin.host, CA: origin.ca}}},
	}
	s.deliver(access)
	entry := s.start().deployFrom(origin.host, "one")
	s.await(entry, "WaitArtifact", "label its Secret", first.host)

	access.Mirrors[1] = mirror(second, "two", "")
	s.deliver(access)
	s.await(entry, "Ready")
	if origin.requests.Load() != 0 || first.requests.Load() == 0 {
		t.Errorf("the origin had %d requests, and the first mirror %d", origin.requests.Load(), first.requests.Load())
	}
}

func TestAStrictAgentNeedsMoreThanTheBuilderAndTakesNoRegistrySetting(t *testing.T) {
	s := newSite(t)
	s.options.Strict, s.options.TrustFile = true, filepath.Join(t.TempDir(), "trust.yaml")
	setThreshold := func(threshold int) {
		rules := fmt.Sprintf("rules: [{threshold: %d, signers: [{key: %q}, {key: %q}]}]", threshold, trusted.PublicKey(), stranger.PublicKey())
		must.OK(s, os.WriteFile(s.options.TrustFile, []byte(rules), 0o600))
	}
	setThreshold(1)
	mirror := s.newFront("")
	s.deliver(protocol.RegistryAccess{MirrorsOnly: true, Mirrors: []protocol.DeliveredMirror{
		{RegistryMirror: v1alpha1.RegistryMirror{From: s.registry.Host, To: mirror.host, CA: mirror.ca}},
	}})
	content := raw("", configMap("a", "v: one"))
	entry := s.start().deploy("app", content)
	s.await(entry, "NoTrustRules", "strict", "builder alone")
	setThreshold(2)
	s.await(entry, "WaitArtifact", "needs 2 different signers")
	s.wantData("a", "absent")

	s.publishAs(stranger, "$NS", content)
	s.await(entry, "Ready")
	if report := s.nextBeat(); !report.Strict || !report.OwnTrustRules || mirror.requests.Load() != 0 {
		t.Errorf("the report is %+v, and the hub's mirror had %d requests", report, mirror.requests.Load())
	}
	options := s.options
	options.TrustFile = ""
	if _, err := agent.New(cluster.Config(), options); err == nil || !strings.Contains(err.Error(), "--strict needs --trust-file") {
		t.Errorf("a strict agent without rules gives %v", err)
	}
}
