package controller_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	agenthub "github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/controller/registration"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const agentImage = "registry.example.com/fleet/fleet-agent:v2"

// caFile is the controller's own copy of the hub's CA, which a test may rotate.
func caFile() string { return hub.CAFile + ".announced" }

func registrationOptions() registration.Options {
	return registration.Options{
		APIServerURL: "https://hub.example.com", APIServerCAFile: caFile(), Namespace: v1alpha1.RegistrationNamespace,
		AgentImage: agentImage, UpgradesAtOnce: 2, BeatsPerSecond: registration.DefaultBeatsPerSecond,
	}
}

// site runs the agent's real side of the protocol, with its memory in the test's.
type site struct {
	workspace
	bootstrap agenthub.Bootstrap
	// step is called before and after each save. If it fails, the agent is dead.
	step func() error
	stop func()

	mu     sync.Mutex
	state  agenthub.State
	report v1alpha1.AgentReport
	logs   bytes.Buffer
	orders protocol.AgentOrders
	beats  int
}

func (w workspace) newSite(values protocol.TokenValues, clientID string) *site {
	values.APIServerURL = hub.URL
	s := &site{workspace: w, bootstrap: agenthub.Bootstrap{TokenValues: values, ClientID: clientID}, step: func() error { return nil }, stop: func() {}}
	w.Cleanup(func() {
		if s.stop(); w.Failed() {
			w.Logf("the log of %s:\n%s", clientID, &s.logs)
		}
	})
	return s
}

func (s *site) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *site) Load(context.Context) (_ *agenthub.Bootstrap, state agenthub.State, _ error) {
	s.locked(func() { state = s.state })
	return new(s.bootstrap), state, nil
}

func (s *site) Save(ctx context.Context, state agenthub.State) error {
	if err := errors.Join(s.step(), ctx.Err()); err != nil {
		return err
	}
	s.locked(func() { s.state = state })
	return s.step()
}

func (s *site) Write(line []byte) (int, error) {
	s.locked(func() { s.logs.Write(line) })
	return len(line), nil
}

func (s *site) run(ctx context.Context) {
	for ctx.Err() == nil {
		connection, err := agenthub.Connect(ctx, s, slog.New(slog.NewTextHandler(s, nil)))
		if err != nil {
			return
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return connection.KeepFresh(ctx) })
		group.Go(func() error {
			return connection.Beat(ctx, 300*time.Millisecond, func(context.Context) (report v1alpha1.AgentReport) {
				s.locked(func() { report, s.orders, s.beats = s.report, connection.Orders(), s.beats+1 })
				return report
			})
		})
		_ = group.Wait()
		connection.Close()
	}
}

// start starts or restarts the agent.
func (s *site) start() *site {
	s.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.run(ctx) })
	s.stop = func() { cancel(); running.Wait() }
	return s
}

// until waits for a condition on the agent's memory.
func (s *site) until(what string, holds func() bool) {
	s.Helper()
	wait.For(s, what, func() (err error) {
		s.locked(func() {
			if !holds() {
				err = fmt.Errorf("its orders are %+v", s.orders)
			}
		})
		return err
	})
}

// awaitBeats waits until the agent is connected, and has sent two more beats.
func (s *site) awaitBeats() {
	s.Helper()
	var before int
	s.locked(func() { before = s.beats })
	s.until("heartbeats", func() bool { return s.beats > before+2 })
}

func (s *site) awaitLog(part string) {
	s.Helper()
	s.until("the log to hold "+part, func() bool { return strings.Contains(s.logs.String(), part) })
}

func (s *site) cluster() client.ObjectKey {
	return s.key("cluster-" + names.KeyHash(s.bootstrap.ClientID))
}

func (s *site) awaitReady() *v1alpha1.Cluster {
	s.Helper()
	s.awaitBeats()
	return await(s.workspace, s.cluster(), clusterState, "0/0 Ready")
}

// front is a reverse proxy that serves the hub under a path, with a certificate of its own.
type front struct {
	*httptest.Server
	URL         string
	certificate atomic.Pointer[tls.Certificate]
	// answered is called once the hub has acted on a request, before the client learns of it.
	answered atomic.Pointer[func() error]
}

func (w workspace) newFront() (f *front, ca string) {
	const path = "/k8s/clusters/local"
	target, err := url.Parse(hub.URL)
	must.OK(w, err)
	f = &front{}
	f.answered.Store(new(func() error { return nil }))
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(hub.TokenConfig(""))
	must.OK(w, err)
	quiet := log.New(&bytes.Buffer{}, "", 0)
	proxy.ErrorLog, proxy.ModifyResponse = quiet, func(*http.Response) error { return (*f.answered.Load())() }
	f.Server = httptest.NewUnstartedServer(http.StripPrefix(path, proxy))
	f.Config.ErrorLog = quiet
	f.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*f.certificate.Load()}}, nil
	}}
	ca, certificate := w.newAuthority()
	f.certificate.Store(certificate)
	f.StartTLS()
	w.Cleanup(f.Close)
	f.URL = f.Server.URL + path
	return f, ca
}

func (w workspace) newAuthority() (ca string, serving *tls.Certificate) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must.OK(w, err)
	pair, err := tls.X509KeyPair(certificates, key)
	must.OK(w, err)
	return string(certificates), &pair
}

func TestAnAgentRegistersThroughAProxyWithAPathAndAHugeCABundle(t *testing.T) {
	w := newWorkspace(t, "proxied")
	f, ca := w.newFront()
	other, _ := w.newAuthority()
	s := w.newSite(w.tokenValues("join", "{}"), "id-1")
	s.bootstrap.APIServerURL, s.bootstrap.AgentTLSMode = f.URL+"/", protocol.TLSStrict
	s.bootstrap.APIServerCA = strings.Repeat(other, 300<<10/len(other)) + ca
	s.start().awaitReady()

	// The hub's own CA is not the proxy's, and must not take its place.
	s.until("the hub's CA", func() bool { return s.state.Credential.NextCA == string(hub.CA) })
	s.start().awaitBeats()
}

func TestAnUnknownCertificateIsRefusedUnlessVerificationIsOff(t *testing.T) {
	w := newWorkspace(t, "insecure")
	f, _ := w.newFront()
	s := w.newSite(w.tokenValues("join", "{}"), "id-1")
	s.bootstrap.APIServerURL = f.URL
	s.start().awaitLog("certificate signed by unknown authority")
	s.stop()
	s.bootstrap.InsecureSkipTLSVerify, s.bootstrap.AgentTLSMode = true, protocol.TLSStrict
	s.start().awaitLog("agentTLSMode strict accepts apiServerCA alone")
	s.stop()
	s.bootstrap.AgentTLSMode = protocol.TLSSystemStore
	if agent := s.start().awaitReady().Status.Agent; !agent.InsecureSkipTLSVerify {
		t.Errorf("the Cluster does not show it: %+v", agent)
	}
}

// It changes the hub's CA, and so runs alone.
func TestAgentsFollowARotatedCA(t *testing.T) {
	w := workspace{t, "rotation"}
	must.OK(w, hub.Apply(t.Context(), namespaceManifest(w.namespace)))
	f, oldCA := w.newFront()
	newCA, newCertificate := w.newAuthority()
	oldCertificate := f.certificate.Load()
	s := w.newSite(w.tokenValues("join", "{}"), "id-1")
	announce := func(ca string) {
		must.OK(w, errors.Join(os.WriteFile(caFile()+".new", []byte(ca), 0o600), os.Rename(caFile()+".new", caFile())))
		wait.For(t, "the token to have the new CA", func() error {
			if values := w.storedValues("join"); values.APIServerCA != ca {
				return errors.New("it has another")
			}
			return nil
		})
	}
	defer announce(string(hub.CA))
	s.bootstrap.APIServerURL, s.bootstrap.APIServerCA = f.URL, oldCA
	s.start().awaitReady()

	huge := strings.Repeat(newCA, 300<<10/len(newCA))
	announce(huge)
	s.until("the next CA", func() bool { return s.state.Credential.NextCA == huge })
	f.certificate.Store(newCertificate)
	f.CloseClientConnections()
	s.start().awaitBeats() // Its chart still has the old CA.

	announce(newCA)
	s.until("the old CA to go", func() bool { return s.state.Credential.APIServerCA == newCA && s.state.Credential.NextCA == "" })
	s.locked(s.logs.Reset)
	f.certificate.Store(oldCertificate)
	f.CloseClientConnections()
	s.awaitLog("certificate signed by unknown authority")
}

func TestAnAgentKilledAtAnyStepOfRegisteringFinishesAfterARestart(t *testing.T) {
	w := newWorkspace(t, "killed")
	f, ca := w.newFront()
	values := w.tokenValues("join", "{}")
	// Two saves with a step on each side, and at least four requests: ask, collect, check, beat.
	const steps = 9
	for fatal := int32(1); fatal <= steps; fatal++ {
		s := w.newSite(values, fmt.Sprint("id-", fatal))
		s.bootstrap.APIServerURL, s.bootstrap.APIServerCA = f.URL, ca
		ctx, kill := context.WithCancel(t.Context())
		var taken atomic.Int32
		step := func() error {
			if taken.Add(1) == fatal {
				kill()
				return context.Canceled
			}
			return nil
		}
		s.step = step
		f.answered.Store(&step)
		s.run(ctx)
		s.bootstrap.APIServerURL, s.bootstrap.APIServerCA = hub.URL, string(hub.CA)
		s.start()
		defer s.awaitReady()
	}
	wait.For(t, "a Cluster each, and no registration", func() error {
		var clusters v1alpha1.ClusterList
		var requests v1alpha1.ClusterRegistrationList
		must.OK(w, errors.Join(admin.List(t.Context(), &clusters, client.InNamespace(w.namespace)), admin.List(t.Context(), &requests, client.InNamespace(w.namespace))))
		if len(clusters.Items) != steps || len(requests.Items) > 0 {
			return fmt.Errorf("there are %d and %d", len(clusters.Items), len(requests.Items))
		}
		return nil
	})
}

func TestAReinstalledAgentGetsItsClusterBack(t *testing.T) {
	w := newWorkspace(t, "reinstall")
	s := w.newSite(w.tokenValues("join", "{}"), "id-1")
	s.bootstrap.Labels = map[string]string{"env": "New York"}
	s.start().awaitLog("correct the agent's labels")
	s.stop()
	s.bootstrap.Labels = map[string]string{"env": "dev"}
	first := s.start().awaitReady()

	// helm uninstall leaves the agent's own Secret, so the token is not even needed.
	s.stop()
	token := s.bootstrap.Token
	s.bootstrap.Token, s.bootstrap.Labels = "expired", map[string]string{"env": "prod"}
	s.start().awaitBeats()

	s.stop()
	s.bootstrap.Token, s.state = token, agenthub.State{}
	s.start().awaitLog("has an agent already")
	w.apply("Cluster", first.Name, `annotations: {fleet.cattle.io/allow-registration: "true"}`)
	if again := s.awaitReady(); again.UID != first.UID || again.Labels["env"] != "dev" {
		t.Errorf("the Cluster is now %+v", again.ObjectMeta)
	}
}

func TestADeletedClusterStaysDeletedUntilItsAgentGetsANewToken(t *testing.T) {
	w := newWorkspace(t, "deleted")
	s := w.newSite(w.tokenValues("join", "{}"), "id-1")
	must.OK(w, admin.Delete(t.Context(), s.start().awaitReady()))
	s.awaitLog("this agent's Cluster was deleted")
	w.awaitGone(s.cluster(), &v1alpha1.Cluster{})
	s.stop()
	s.bootstrap.Token = w.tokenValues("second", "{}").Token
	s.start().awaitReady()
}

func TestAClusterThatWasOffForMonthsReconnectsThoughTokensLastADay(t *testing.T) {
	w := newWorkspace(t, "months")
	s := w.newSite(w.tokenValues("join", "{}"), "id-1").start()
	s.until("a fallback", func() bool { return s.state.Credential != nil && s.state.Credential.Fallback != "" })
	s.stop()
	credential := s.state.Credential
	if life := credential.Expires.Sub(credential.Issued); life > 25*time.Hour {
		t.Fatalf("the hub grants %s", life)
	}
	// No token lasts under ten minutes, so one that the hub rejects as it would an expired one stands in.
	credential.Token, s.bootstrap.Token = "expired", "expired"
	credential.Issued, credential.Expires = credential.Issued.AddDate(0, -8, 0), credential.Expires.AddDate(0, -8, 0)
	cluster := s.start().awaitReady()
	s.stop()
	if now := s.state.Credential; time.Until(now.Expires) < 23*time.Hour || now.Token == now.Fallback {
		t.Errorf("the token was not replaced; it expires at %s", now.Expires)
	}

	fallback := agent{w, w.bearer(credential.Fallback), cluster.Name, credential.Namespace}
	must.OK(w, fallback.listRecords())
	must.OK(w, admin.Delete(t.Context(), cluster))
	w.awaitRevoked(fallback.listRecords)
}

// No other test's agent reports an image, so none takes a turn.
func TestAgentsAreUpgradedAFewAtATime(t *testing.T) {
	w := newWorkspace(t, "upgrades")
	values := w.tokenValues("join", "{}")
	w.apply("Cluster", "paused", "spec: {clientID: paused, paused: true}")
	w.apply("Cluster", "own", "labels: {fleet.cattle.io/non-managed-agent: 'true'}", "spec: {clientID: own}")
	var sites []*site
	for _, id := range []string{"a", "b", "c", "paused", "own", "refuses"} {
		s := w.newSite(values, id)
		if id != "refuses" {
			s.report.Image = "old"
		}
		sites = append(sites, s.start())
	}
	awaitTurns := func(count int) (turns []*site) {
		t.Helper()
		wait.For(t, fmt.Sprint(count, " turns"), func() error {
			sites[0].awaitBeats()
			turns = slices.DeleteFunc(slices.Clone(sites), func(s *site) (waits bool) {
				s.until("orders", func() bool { waits = s.orders.Image != agentImage; return s.orders.CA != "" })
				return waits
			})
			if len(turns) > count && count > 0 {
				t.Fatalf("%d clusters have a turn, want %d", len(turns), count)
			} else if len(turns) != count {
				return fmt.Errorf("there are %d", len(turns))
			}
			return nil
		})
		return turns
	}
	say := func(s *site, report v1alpha1.AgentReport) {
		s.locked(func() { s.report = report })
		s.awaitBeats()
	}

	first := awaitTurns(2)
	say(first[0], v1alpha1.AgentReport{Image: agentImage, Upgrading: true})
	say(first[1], v1alpha1.AgentReport{Image: agentImage, Upgrading: true, UpgradeFailure: "the pod keeps crashing"})
	await(w, first[1].cluster(), importState, "AgentUpgradeFailed the old agent still runs, since the pod keeps crashing")
	if !slices.Equal(awaitTurns(2), first) {
		t.Fatal("a turn ended before its new agent ran")
	}
	for _, s := range first {
		say(s, v1alpha1.AgentReport{Image: agentImage})
		s.until("its turn to end", func() bool { return s.orders.Image == "" })
	}
	await(w, first[1].cluster(), importState, "none")
	say(awaitTurns(1)[0], v1alpha1.AgentReport{Image: agentImage})
	awaitTurns(0)
}
