package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller"
	"github.com/fleet/fleet/internal/controller/delivery"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const exportable = `{fleet.cattle.io/exportable: "true"}`

func (w workspace) put(kind, name, labels, content string) {
	w.Helper()
	must.OK(w, hub.Apply(w.Context(), fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: %s, labels: %s}, %s}",
		kind, w.namespace, name, labels, content)))
}

// awaitDelivered waits until the agent can read these deliveries and no others.
func (a agent) awaitDelivered(w workspace, want ...string) (secrets corev1.SecretList) {
	w.Helper()
	wait.For(w, "the deliveries", func() error {
		must.OK(w, a.List(w.Context(), &secrets, client.InNamespace(a.home), client.HasLabels{protocol.DeliveryLabel}))
		var got []string
		for _, secret := range secrets.Items {
			line := string(secret.Data[protocol.RegistryAccessKey])
			if copied, err := protocol.ParseCopy(&secret); err == nil {
				line = strings.TrimSpace(fmt.Sprintf("%s %s %s%v %s %s", copied.Kind, copied.Name, copied.Type, copied.BinaryKeys, copied.Data, copied.Problem))
			}
			got = append(got, line)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("they are %q, not %q", got, want)
		}
		return nil
	})
	return secrets
}

func TestOnlyExportableObjectsAreCopiedAndOnlyWhileAnEntryNamesThem(t *testing.T) {
	w := newWorkspace(t, "copies")
	token := w.token("join", "{}")
	prod, dev := w.join(token, w.ask(token, "prod", map[string]string{"env": "prod"})), w.join(token, w.ask(token, "dev", nil))
	w.put("Secret", "db", "{}", "stringData: {password: one}")
	w.put("Secret", "unnamed", exportable, "stringData: {password: other}")
	w.put("ConfigMap", "db", exportable, "data: {host: a}, binaryData: {logo: Yg==}")
	w.apply("Bundle", "web", "spec: {"+artifact("1")+", targets: [{clusterSelector: {matchLabels: {env: prod}}}], "+
		"downstreamResources: [{kind: secret, name: db}, {kind: ConfigMap, name: db}]}")
	const config = "ConfigMap db [logo] map[host:a logo:b]"
	const refused = "Secret db [] map[] the hub has no Secret copies/db with the label fleet.cattle.io/exportable=true; create it, or give it that label"
	prod.awaitDelivered(w, config, refused)

	w.put("Secret", "db", exportable, "stringData: {password: one}")
	prod.awaitDelivered(w, config, "Secret db Opaque[] map[password:one]")
	w.put("Secret", "db", exportable, "stringData: {password: two}")
	delivered := prod.awaitDelivered(w, config, "Secret db Opaque[] map[password:two]")

	delivered.Items[0].Data = nil
	must.OK(w, admin.Update(t.Context(), &delivered.Items[0]))
	must.OK(w, admin.Delete(t.Context(), &delivered.Items[1]))
	prod.awaitDelivered(w, config, "Secret db Opaque[] map[password:two]")
	dev.awaitDelivered(w)
	if err := dev.List(t.Context(), &corev1.SecretList{}, client.InNamespace(prod.home)); !apierrors.IsForbidden(err) {
		t.Errorf("listing another cluster's Secrets gives %v", err)
	}

	if writes := w.writesOfANewProcess(prod.home); writes > 0 {
		t.Errorf("a restart writes %d times", writes)
	}

	w.put("Secret", "db", "{}", "stringData: {password: two}")
	prod.awaitDelivered(w, config, refused)
	must.OK(w, admin.DeleteAllOf(t.Context(), &v1alpha1.Bundle{}, client.InNamespace(w.namespace)))
	prod.awaitDelivered(w)
}

func TestAClusterGetsOnlyThePullCredentialsThatItsEntriesNeed(t *testing.T) {
	w := newWorkspace(t, "pulls")
	token := w.token("join", "{}")
	a := w.join(token, w.ask(token, "a", nil))
	storage := func(in workspace, name, reference, password string) {
		in.put("Secret", name, "{}", fmt.Sprintf("type: %s, stringData: {reference: %s, username: ci, password: writes, agentUsername: agent, agentPassword: %s}",
			v1alpha1.OCIStorageSecretType, reference, password))
	}
	other := workspace{t, "pulls-other"}
	must.OK(w, hub.Apply(t.Context(), namespaceManifest(other.namespace)))
	storage(other, "theirs", "registry.example.com/web", "theirs")
	storage(w, "near-miss", "registry.example.com/we", "unneeded")
	storage(w, "ours", "registry.example.com", "one")
	w.apply("Bundle", "web", "spec: {"+artifact("1")+", targets: [{clusterSelector: {}}]}")
	pulls := func(password string) string {
		return `"pulls":{"pulls":[{"reference":"registry.example.com","username":"agent","password":"` + password + `"}]}}`
	}
	a.awaitDelivered(w, "{"+pulls("one"))
	storage(w, "ours", "registry.example.com", "two")
	a.awaitDelivered(w, "{"+pulls("two"))

	w.apply("Cluster", a.cluster, "spec: {mirrorsOnly: true, mirrors: [{from: registry.example.com, to: site.example.com, secretName: site}]}")
	const mirror = `{"mirrors":[{"from":"registry.example.com","to":"site.example.com","secretName":"site",`
	a.awaitDelivered(w, mirror+`"problem":"the hub has no Secret pulls/site with the label fleet.cattle.io/exportable=true; create it, `+
		`or give it that label"}],"mirrorsOnly":true,`+pulls("two"))
	w.put("Secret", "site", exportable, "stringData: {username: site, password: three}")
	a.awaitDelivered(w, mirror+`"username":"site","password":"three"}],"mirrorsOnly":true,`+pulls("two"))

	err := hub.Apply(t.Context(), "{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: pulls, name: b}, spec: {mirrorsOnly: true}}")
	if err == nil || !strings.Contains(err.Error(), "give a mirror") {
		t.Errorf("mirrorsOnly without mirrors gives %v", err)
	}
}

// onlooker counts the passes over one cluster's namespace and the writes to it, and lets no write through.
type onlooker struct {
	client.Client
	home           string
	passes, writes atomic.Int32
}

func (o *onlooker) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if key.Name == o.home {
		o.passes.Add(1)
	}
	return o.Client.Get(ctx, key, object, options...)
}

func (o *onlooker) write(object client.Object) error {
	if object.GetNamespace() == o.home {
		o.writes.Add(1)
	}
	return nil
}

func (o *onlooker) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	return o.write(object)
}
func (o *onlooker) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	return o.write(object)
}
func (o *onlooker) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	return o.write(object)
}

// writesOfANewProcess runs the deliveries once more, until they have been through a namespace twice.
func (w workspace) writesOfANewProcess(home string) int32 {
	seen, options := &onlooker{home: home}, controller.ManagerOptions()
	options.NewClient = func(config *rest.Config, options client.Options) (_ client.Client, err error) {
		seen.Client, err = client.New(config, options)
		return seen, err
	}
	mgr, err := new(daemon.Options).NewManager(hub.Config(), "", options)
	must.OK(w, err)
	must.OK(w, delivery.Add(mgr, delivery.BuiltIn{}))
	ctx, stop := context.WithCancel(w.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	defer func() { stop(); must.OK(w, <-stopped) }()
	nudges := 0
	wait.For(w, "a third pass to begin", func() error {
		if seen.passes.Load() >= 3 {
			return nil
		}
		nudges++
		w.put("Secret", "db", fmt.Sprintf(`{fleet.cattle.io/exportable: "true", nudge: n%d}`, nudges), "stringData: {password: two}")
		return fmt.Errorf("there were %d", seen.passes.Load())
	})
	return seen.writes.Load()
}
