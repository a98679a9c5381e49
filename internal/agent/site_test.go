package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// One API server is the hub and every agent's cluster. Tests keep apart by namespaces.
var (
	cluster           *controlplane.Cluster
	admin             client.Client
	renderer          *render.Renderer
	trusted, stranger *signing.Signer
	// agentRBAC is what the hub's chart grants to agents, for the registration namespace $NS-grants.
	agentRBAC string
	sites     atomic.Int32
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	ctrllog.SetLogger(logr.Discard())
	trusted, stranger = must.Get(newSigner()), must.Get(newSigner())
	agentRBAC = string(must.Get(exec.Command(must.Get(tools.Find("helm")), "template", "../../charts/fleet",
		"--show-only", "templates/agents.yaml", "--set", "systemRegistrationNamespace=placeholder-grants").Output()))
	agentRBAC = strings.ReplaceAll(agentRBAC, "placeholder", "$NS")
	scheme := must.Get(daemon.NewScheme())

	plane := must.Get(controlplane.Start(context.Background(), controlplane.Options{}))
	defer plane.Stop()
	cluster = plane.Hub()
	admin = must.Get(client.New(cluster.Config(), client.Options{Scheme: scheme}))
	renderer = render.New(render.Options{Timeout: wait.Timeout})
	defer renderer.Close()
	m.Run()
}

func newSigner() (*signing.Signer, error) {
	pair, err := signing.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return signing.LoadKey(pair.Private, nil)
}

// site is one test's agent, registry and namespaces. The test plays the controller. In the text that its methods take,
// $NS is the namespace of the Bundles and their releases; the agent runs in $NS-system, and its records are in $NS-hub.
type site struct {
	testing.TB
	ns       string
	registry *registryserver.Registry
	options  agent.Options
	cacheDir string
	stamp    int64
	granted  bool
	stop     func()
	// elect runs the agent as its program does, behind a leader's Lease.
	elect bool
	// refuses, if set, is asked about each request to the agent's cluster, which answers 503 if it says so.
	refuses atomic.Pointer[func(*http.Request) bool]

	mu     sync.Mutex
	logs   bytes.Buffer
	writes []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return newLoneSite(t)
}

// newLoneSite returns a site that no other test runs beside, so that the cluster's kinds stay as they are.
func newLoneSite(t testing.TB) *site {
	s := &site{TB: t, ns: fmt.Sprintf("site%d", sites.Add(1)), cacheDir: t.TempDir(), stop: func() {}}
	s.registry = registryserver.New(t, registryserver.Options{Referrers: true})
	s.options = agent.Options{
		Namespace: s.ns + "-system", Renderer: renderer, HeartbeatInterval: 500 * time.Millisecond,
		Log: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	s.apply(agentRBAC)
	for _, name := range []string{"$NS", "$NS-system", "$NS-hub"} {
		s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
	}
	s.apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: token, namespace: $NS}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: fleet-agent, namespace: $NS-hub}}`)
	s.bind("fleet-registration-request", "$NS", "$NS", "token")
	s.bind("fleet-registration-grant", "$NS-grants", "$NS", "token")
	s.bind("fleet-cluster-agent", "$NS-hub", "$NS-hub", "fleet-agent")
	s.publishKeys(trusted)
	must.OK(s, admin.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns + "-system", Name: hub.BootstrapSecret},
		StringData: map[string]string{
			"apiServerURL": cluster.URL, "apiServerCA": string(cluster.CA), "token": s.token("$NS", "token"), "tokenName": "token",
			"clusterNamespace": s.ns, "systemRegistrationNamespace": s.ns + "-grants", "labels": `{"env":"dev"}`,
		},
	}))
	t.Cleanup(func() {
		if s.stop(); t.Failed() {
			t.Log("the agent's log:\n" + s.logged())
		}
	})
	return s
}

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

func (s *site) apply(manifests string) {
	s.Helper()
	must.OK(s, cluster.Apply(s.Context(), s.expand(manifests)))
}

func (s *site) bind(role, namespace, accountNamespace, account string) {
	s.Helper()
	s.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s, namespace: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s},
  subjects: [{kind: ServiceAccount, namespace: %[3]s, name: %s}]}`, role, namespace, accountNamespace, account))
}

func (s *site) token(namespace, account string) string {
	s.Helper()
	config, err := cluster.ServiceAccountConfig(s.Context(), s.expand(namespace), account)
	must.OK(s, err)
	return config.BearerToken
}

func (s *site) publishKeys(signer *signing.Signer) {
	s.Helper()
	s.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: fleet-signing-keys, namespace: $NS-grants}, data: {keys: %q}}",
		signer.PublicKey()))
}

// Write collects the agent's log.
func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.String()
}

func (s *site) awaitLog(part string) {
	s.Helper()
	wait.For(s, "the log to hold "+part, func() error { return contains(s.logged(), s.expand(part)) })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// takeWrites returns the agent's writes to its own cluster since the last call.
func (s *site) takeWrites() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

// launch starts the agent. If dieAt is positive, that write and all after it never reach its cluster, as if the
// process had been killed; died is then closed.
func (s *site) launch(dieAt int) (died <-chan struct{}) {
	s.Helper()
	s.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var count atomic.Int32
	config := cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if refuses := s.refuses.Load(); refuses != nil && (*refuses)(request) {
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody, Request: request}, nil
			}
			if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
				if dieAt > 0 && int(count.Add(1)) >= dieAt {
					cancel()
					return nil, context.Canceled
				}
				s.mu.Lock()
				s.writes = append(s.writes, request.Method+" "+request.URL.Path)
				s.mu.Unlock()
			}
			return next.RoundTrip(request)
		})
	})
	var err error
	s.options.Puller, err = pull.New(pull.Options{CacheDir: s.cacheDir})
	must.OK(s, err)
	var runner manager.Runnable
	runner, err = agent.New(config, s.options)
	if must.OK(s, err); s.elect {
		runner = s.behindLease(config, runner)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := runner.Start(ctx); err != nil {
			s.Errorf("the agent ended: %v", err)
		}
	}()
	s.stop = func() { cancel(); <-done }
	return done
}

// start starts or restarts the agent, and answers its first registration.
func (s *site) start() *site {
	s.Helper()
	if s.launch(0); !s.granted {
		s.grant(s.registration(nil), time.Now().Add(time.Hour))
	}
	return s
}

// registration waits for a registration other than the given one.
func (s *site) registration(not *v1alpha1.ClusterRegistration) (found *v1alpha1.ClusterRegistration) {
	s.Helper()
	wait.For(s, "a registration", func() error {
		var list v1alpha1.ClusterRegistrationList
		must.OK(s, admin.List(s.Context(), &list, client.InNamespace(s.ns)))
		for _, item := range list.Items {
			if not == nil || item.Name != not.Name {
				found = &item
				return nil
			}
		}
		return fmt.Errorf("there are %d", len(list.Items))
	})
	return found
}

func (s *site) grant(registration *v1alpha1.ClusterRegistration, expires time.Time) {
	s.Helper()
	s.granted = true
	s.answer(registration, map[string]string{
		protocol.GrantTokenKey: s.token("$NS-hub", "fleet-agent"), protocol.GrantExpiresKey: expires.Format(time.RFC3339),
		protocol.GrantNamespaceKey: s.ns + "-hub", protocol.GrantClusterNameKey: "one", protocol.GrantClusterNamespaceKey: s.ns,
	})
}

func (s *site) answer(registration *v1alpha1.ClusterRegistration, data map[string]string) {
	s.Helper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns + "-grants", Name: protocol.GrantSecretName(&registration.Spec, s.ns)}, StringData: data,
	}
	must.OK(s, client.IgnoreNotFound(admin.Delete(s.Context(), secret)))
	must.OK(s, admin.Create(s.Context(), secret))
}

func (s *site) read(content files) *bundle.Bundle {
	s.Helper()
	repo := fstest.MapFS{}
	for name, text := range content {
		repo["app/"+name] = &fstest.MapFile{Data: []byte(s.expand(text))}
	}
	if options := content["fleet.yaml"]; !strings.Contains(options, "defaultNamespace") {
		repo["app/fleet.yaml"] = &fstest.MapFile{Data: []byte(s.expand("defaultNamespace: $NS\n" + options))}
	}
	read, _, err := bundle.Read(s.Context(), repo, bundle.Location{Dir: "app", Name: "app"}, bundle.ReadOptions{})
	must.OK(s, err)
	return read
}

// publishAs publishes a bundle, unsigned if the signer is nil, and returns its reference.
func (s *site) publishAs(signer *signing.Signer, scope string, content files) string {
	s.Helper()
	registries, err := registry.NewClient(registry.Options{})
	must.OK(s, err)
	publisher := publish.Publisher{Client: registries, Signer: signer}
	published, err := publisher.PublishBundle(s.Context(),
		publish.Source{Repository: oci.Repository{Host: s.registry.Host, Path: "fleet/app"}, Scope: s.expand(scope)},
		publish.Bundle{Path: "app", Content: s.read(content)})
	must.OK(s, err)
	return published.Ref.String()
}

// deploy publishes a bundle and writes its entry.
func (s *site) deploy(name string, content files) v1alpha1.Entry {
	s.Helper()
	return s.write(v1alpha1.Entry{Bundle: s.ns + "/" + name, Artifact: s.publishAs(trusted, "$NS", content)})
}

func (s *site) remove(name string, after ...string) v1alpha1.Entry {
	s.Helper()
	entry := v1alpha1.Entry{Bundle: s.ns + "/" + name, Remove: true}
	for _, other := range after {
		entry.After = append(entry.After, s.ns+"/"+other)
	}
	return s.write(entry)
}

// write stamps an entry, and puts it in the record in place of its bundle's.
func (s *site) write(entry v1alpha1.Entry) v1alpha1.Entry {
	s.Helper()
	s.stamp++
	entry.Stamp = 1798178400000000 + s.stamp
	s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) {
		spec.Entries = append(slices.DeleteFunc(spec.Entries, func(e v1alpha1.Entry) bool { return e.Bundle == entry.Bundle }), entry)
	})
	return entry
}

func (s *site) editRecord(edit func(*v1alpha1.ClusterRecordSpec)) {
	s.Helper()
	must.OK(s, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		record := s.record()
		if edit(&record.Spec); record.ResourceVersion == "" {
			return admin.Create(s.Context(), record)
		}
		return admin.Update(s.Context(), record)
	}))
}

func (s *site) record() *v1alpha1.ClusterRecord {
	s.Helper()
	record := &v1alpha1.ClusterRecord{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns + "-hub", Name: "record"}}
	must.OK(s, client.IgnoreNotFound(admin.Get(s.Context(), client.ObjectKeyFromObject(record), record)))
	return record
}

// await waits for the line that answers an entry to have a state or reason, and a message with all the parts.
func (s *site) await(entry v1alpha1.Entry, want string, parts ...string) (line v1alpha1.EntryStatus) {
	s.Helper()
	wait.For(s, entry.Bundle+" to be "+want, func() error {
		for _, line = range s.record().Status.Entries {
			if line.Bundle != entry.Bundle {
				continue
			}
			if line.Stamp != entry.Stamp || string(line.State) != want && string(line.Reason) != want {
				return fmt.Errorf("the line for stamp %d is %+v", entry.Stamp, line)
			}
			return contains(line.Message, strings.Split(s.expand(strings.Join(parts, "\n")), "\n")...)
		}
		return fmt.Errorf("it has no line")
	})
	return line
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q lacks %q", text, part)
		}
	}
	return nil
}

// get returns an object, or nil. The kind is APIVERSION KIND or one of v1, and the name is NAMESPACE/NAME or one in $NS.
func (s *site) get(kind, name string) *unstructured.Unstructured {
	s.Helper()
	object := &unstructured.Unstructured{}
	version, kind, versioned := strings.Cut(s.expand(kind), " ")
	if !versioned {
		version, kind = "v1", version
	}
	object.SetAPIVersion(version)
	object.SetKind(kind)
	namespace, name, qualified := strings.Cut(s.expand(name), "/")
	if !qualified {
		namespace, name = s.ns, namespace
	}
	err := admin.Get(s.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	must.OK(s, err)
	return object
}

// data returns a ConfigMap's data as text, and "absent" if there is no such ConfigMap.
func (s *site) data(name string) string {
	s.Helper()
	if object := s.get("ConfigMap", name); object != nil {
		return strings.TrimPrefix(fmt.Sprint(object.Object["data"]), "map")
	}
	return "absent"
}

func (s *site) wantData(name, want string) {
	s.Helper()
	if got := s.data(name); got != s.expand(want) {
		s.Errorf("the ConfigMap %s holds %s, want %s", name, got, want)
	}
}

func (s *site) setStatus(kind, name, status string) {
	s.Helper()
	var object *unstructured.Unstructured
	wait.For(s, kind+" "+name, func() error {
		if object = s.get(kind, name); object == nil {
			return fmt.Errorf("it does not exist")
		}
		return nil
	})
	must.OK(s, admin.Status().Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+"}"))))
}

// revisions lists the stored revisions of a release in $NS as NUMBER:STATUS.
func (s *site) revisions(release string) string {
	s.Helper()
	var list corev1.SecretList
	must.OK(s, admin.List(s.Context(), &list, client.InNamespace(s.ns), client.MatchingLabels{"owner": "helm", "name": release}))
	var found []string
	for _, secret := range list.Items {
		found = append(found, secret.Labels["version"]+":"+secret.Labels["status"])
	}
	return strings.Join(found, " ")
}

func (s *site) wantRevisions(release, want string) {
	s.Helper()
	if got := s.revisions(release); got != want {
		s.Errorf("the release %s has the revisions %q, want %q", release, got, want)
	}
}

func (s *site) helm(args ...string) string {
	s.Helper()
	out, err := exec.CommandContext(s.Context(), tools.Path(s, "helm"),
		append([]string{"--kubeconfig", cluster.Kubeconfig, "-n", s.ns}, args...)...).CombinedOutput()
	if err != nil {
		s.Fatalf("helm %v: %v\n%s", args, err, out)
	}
	return string(out)
}
