package e2e_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// installation is a hub that stock Helm installed as the manual says, and one more cluster.
type installation struct {
	*testing.T
	hub, edge, spare *machine
	install, backup  *doctest.Page
	repo             *gitserver.Repo
	commit           string
}

var (
	bootstrapRepo = client.ObjectKey{Namespace: v1alpha1.LocalNamespace, Name: "bootstrap"}
	shardedRepo   = client.ObjectKey{Namespace: "fleet-default", Name: "shop"}
)

func TestAHubFromInstallToRestore(t *testing.T) {
	t.Parallel()
	i := newInstallation(t)
	i.installWithTwoReplicasAndAShard()
	i.registrationIsRestricted()
	i.joinEdge()
	i.shardsBuildTheirOwn()
	i.eitherReplicaLeads()
	i.credentialsCanBeReplaced()
	i.lostContentIsPublishedAgain()
	releases := i.upgradeChangesNothing()
	i.aDeletedSourcesRepositoryGoes()
	i.backup.Run("Back up")
	i.uninstallRemovesOnlyPrograms()
	i.restoreRedeploysNothing(releases)
}

func newInstallation(t *testing.T) *installation {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Downstream: []string{"first", "second"}})
	must.OK(t, err)
	t.Cleanup(plane.Stop)
	services := map[string]string{"5000": freePort(t), "5001": freePort(t)}
	// The control plane's own hub has the CRDs already, and so is the one that does not serve as a hub.
	i := &installation{T: t, edge: newMachine(t, plane.Hub(), nil), hub: newMachine(t, plane.Clusters[1], services), spare: newMachine(t, plane.Clusters[2], services)}
	i.repo, err = gitserver.New(t, gitserver.Options{}).NewRepo(t.Context(), "apps")
	must.OK(t, err)
	i.push("1")

	dir := writeFiles(t, gitserver.Files{"values.yaml": fmt.Sprintf(`
apiServerURL: %s
registry: {builtIn: {address: %q}}
bootstrap: {repo: %s, branch: `+gitserver.DefaultBranch+`, paths: "app", clusterLabels: {tier: 1}}
ignoreClusterRegistrationLabels: true
controller: {replicas: 2, registrationTokenTTL: {required: true}, extraArgs: [--agents-on-loopback]}
builder: {replicas: 2}
agent: {replicas: 2}
shards: [{id: dmz}]`, i.hub.URL, services["5000"], i.repo.URL)})
	charts, err := filepath.Abs("../charts")
	must.OK(t, errors.Join(err, os.Symlink(charts, dir+"/charts"), os.Symlink(i.edge.Kubeconfig, dir+"/edge.kubeconfig")))
	options := doctest.Options{
		Dir: dir, Programs: i.hub.programs, Env: []string{"KUBECONFIG=" + i.hub.Kubeconfig},
		// The charts' directories stand in for their archives.
		Replace: []string{"bundles.example.com:5000", services["5000"], "dist/charts/", "charts/", ".tgz ", " "},
	}
	i.install, i.backup = doctest.Open(t, "docs/install.md", options), doctest.Open(t, "docs/backup.md", options)
	return i
}

func (i *installation) push(value string) {
	var err error
	i.commit, err = i.repo.Push(i.Context(), value, gitserver.Files{"app/settings.yaml": configMap("settings", strconv.Quote(value))})
	must.OK(i.T, err)
}

// deploy pushes, and waits until both clusters have it.
func (i *installation) deploy(value string) {
	i.push(value)
	i.awaitReady(i.hub)
}

// awaitReady also shortens the wait for a poll, which the GitRepo bootstrap has no value for.
func (i *installation) awaitReady(hub *machine, keys ...client.ObjectKey) {
	i.Helper()
	if keys == nil {
		keys = []client.ObjectKey{bootstrapRepo, shardedRepo}
	}
	for _, key := range keys {
		wait.For(i, key.String(), func() error {
			repo := &v1alpha1.GitRepo{}
			if err := hub.Client.Get(i.Context(), key, repo); err != nil {
				return err
			}
			if repo.Spec.PollingInterval == nil {
				must.OK(i.T, hub.Client.Patch(i.Context(), repo, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"pollingInterval": "1s"}}`))))
			}
			return errors.Join(sandbox.CheckReady(repo, i.commit), wantCount(repo, 1, 1))
		})
	}
}

func (i *installation) sh(script string) string {
	i.Helper()
	out, err := i.install.Shell(script)
	if err != nil {
		i.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (i *installation) secret(hub *machine, namespace, name string) map[string][]byte {
	var secret corev1.Secret
	wait.For(i, "the Secret "+name, func() error {
		return hub.Client.Get(i.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	})
	return secret.Data
}

func (i *installation) installWithTwoReplicasAndAShard() {
	must.OK(i.T, containsAll(i.install.Run("Install"), "Back up the signing key", "has no volume"))
	i.hub.startAll()
	i.awaitReady(i.hub, bootstrapRepo)
	must.OK(i.T, containsAll(i.sh("kubectl -n fleet-local get clusters.fleet.cattle.io local --show-labels"), "name=local,tier=1"))
	home := i.sh("kubectl -n fleet-local get clusters.fleet.cattle.io local -o jsonpath={.status.namespace}")
	for _, namespace := range []string{v1alpha1.SystemNamespace, v1alpha1.RegistrationNamespace, v1alpha1.LocalNamespace, home} {
		wait.For(i, "the default account of "+namespace, func() error {
			var account corev1.ServiceAccount
			err := i.hub.Client.Get(i.Context(), client.ObjectKey{Namespace: namespace, Name: "default"}, &account)
			if mounts := account.AutomountServiceAccountToken; mounts == nil || *mounts {
				return errors.Join(errors.New("it gives pods a token"), err)
			}
			return nil
		})
	}
}

func (i *installation) registrationIsRestricted() {
	must.OK(i.T, i.hub.Apply(i.Context(), `---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistrationToken, metadata: {name: for-ever}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {name: bold},
 spec: {clientID: bold, clientRandom: `+rand.Text()+rand.Text()+`, clusterLabels: {env: prod}}}`))
	var token v1alpha1.ClusterRegistrationToken
	var clusters v1alpha1.ClusterList
	wait.For(i, "the token to be refused, and the Cluster to be made", func() error {
		must.OK(i.T, i.hub.Client.Get(i.Context(), client.ObjectKey{Namespace: "default", Name: "for-ever"}, &token))
		if must.OK(i.T, i.hub.Client.List(i.Context(), &clusters, client.InNamespace("default"))); len(clusters.Items) == 0 {
			return errors.New("there is no Cluster")
		}
		return containsAll(fmt.Sprint(token.Status.Conditions), "no token that never expires")
	})
	if labels := clusters.Items[0].Labels; labels["env"] != "" || token.Status.SecretName != "" {
		i.Errorf("the Cluster has the labels %v, and the token the Secret %q", labels, token.Status.SecretName)
	}
}

func (i *installation) joinEdge() {
	must.OK(i.T, i.hub.Apply(i.Context(), fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: fleet-default}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: fleet-default, name: edge}, spec: {clientID: edge}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {namespace: fleet-default, name: shop, labels: {%s: nowhere}},
 spec: {repo: %q, branch: `+gitserver.DefaultBranch+`, paths: [app], pollingInterval: 1s, targets: [{clusterName: edge}]}}`, v1alpha1.ShardLabel, i.repo.URL)))
	i.sh(`fleet cluster token --client-id edge > edge.yaml
helm install fleet-agent charts/fleet-agent -n cattle-fleet-system --create-namespace -f edge.yaml --kubeconfig edge.kubeconfig`)
	i.edge.startAll()
}

func (i *installation) shardsBuildTheirOwn() {
	wait.For(i, "a shard that does not exist to be named", func() error {
		repo := &v1alpha1.GitRepo{}
		must.OK(i.T, i.hub.Client.Get(i.Context(), shardedRepo, repo))
		return containsAll(fmt.Sprint(sandbox.ReadyCondition(repo)), string(v1alpha1.ReasonNoBuilder), `"nowhere"`, "[dmz]")
	})
	i.sh("kubectl -n fleet-default label gitrepo shop --overwrite " + v1alpha1.ShardLabel + "=dmz")
	i.awaitReady(i.hub)
	i.deploy("2")
	for deployment, own := range map[string]client.ObjectKey{"fleet-builder": bootstrapRepo, "fleet-builder-shard-dmz": shardedRepo} {
		for _, key := range []client.ObjectKey{bootstrapRepo, shardedRepo} {
			if built := strings.Contains(i.hub.logOf(deployment), "msg=built gitrepo="+key.String()); built != (key == own) {
				i.Errorf("%s built %s: %t", deployment, key, built)
			}
		}
	}
}

// eitherReplicaLeads stops each replica in turn, so that whichever led, the other has had to take over.
func (i *installation) eitherReplicaLeads() {
	for replica := range 2 {
		replicated := []string{"fleet-controller", "fleet-builder", "fleet-builder-shard-dmz", "fleet-agent"}
		for _, deployment := range replicated {
			i.hub.pod(deployment, replica).Stop()
		}
		i.deploy(fmt.Sprint("without ", replica))
		for _, deployment := range replicated {
			i.hub.launch(deployment, replica)
		}
	}
}

func (i *installation) credentialsCanBeReplaced() {
	old := i.secret(i.hub, shardedRepo.Namespace, protocol.BuiltInPullSecret)
	i.install.Run("Reaching it from other clusters")
	// A new pod spares the wait for the registry's next look at its Secret.
	i.hub.replace("fleet-registry", 0)
	wait.For(i, "a new credential", func() error {
		now := i.secret(i.hub, shardedRepo.Namespace, protocol.BuiltInPullSecret)
		if cmp.Equal(now["agentPassword"], old["agentPassword"]) || cmp.Equal(now["cacerts"], old["cacerts"]) {
			return errors.New("the password or the CA is the old one")
		}
		return nil
	})
	i.deploy("new credentials")
}

// artifact returns the digest that the sharded GitRepo's Bundle names.
func (i *installation) artifact() oci.DigestRef {
	bundle := &v1alpha1.Bundle{}
	must.OK(i.T, i.hub.Client.Get(i.Context(), client.ObjectKey{Namespace: shardedRepo.Namespace, Name: "shop-app"}, bundle))
	ref, err := oci.ParseDigestRef(bundle.Spec.Artifact.Reference())
	must.OK(i.T, err)
	return ref
}

func (i *installation) lostContentIsPublishedAgain() {
	earlier := i.artifact()
	i.deploy("before the loss")
	current := i.artifact()
	storage, err := protocol.ParseOCIStorage(&corev1.Secret{Type: v1alpha1.OCIStorageSecretType, Data: i.secret(i.hub, shardedRepo.Namespace, protocol.BuiltInPullSecret)})
	must.OK(i.T, err)
	reader, err := registry.NewClient(registry.OptionsFor(storage.Pull))
	must.OK(i.T, err)
	i.hub.replace("fleet-registry", 0)
	wait.For(i, "the current artifact to be back, and the earlier one to be named", func() error {
		_, err := reader.Repository(current.Repository).Manifest(i.Context(), current.Digest)
		return errors.Join(err, containsAll(i.hub.logOf("fleet-builder-shard-dmz"), "has lost an artifact", "artifact="+earlier.String()))
	})
}

// releases leaves out Fleet's own.
func (i *installation) releases(m *machine) map[string]int {
	releases, err := m.Releases(i.Context())
	must.OK(i.T, err)
	maps.DeleteFunc(releases, func(name string, _ int) bool { return strings.HasPrefix(name, v1alpha1.SystemNamespace+"/") })
	if len(releases) != 1 {
		i.Fatalf("%s has the releases %v, not one", m.Cluster.Name, releases)
	}
	return releases
}

// awaitReread pushes a commit that changes no bundle, so that only running programs can make the sources Ready.
func (i *installation) awaitReread(hub *machine, path string) {
	var err error
	i.commit, err = i.repo.Push(i.Context(), "Touch no bundle", gitserver.Files{path: "text"})
	must.OK(i.T, err)
	i.awaitReady(hub)
}

func (i *installation) keys(hub *machine) []map[string][]byte {
	return []map[string][]byte{
		i.secret(hub, v1alpha1.SystemNamespace, protocol.SigningKeySecret), i.secret(hub, v1alpha1.SystemNamespace, protocol.BuiltInRegistrySecret),
	}
}

func (i *installation) upgradeChangesNothing() (edgeReleases map[string]int) {
	keys, local, edge := i.keys(i.hub), i.releases(i.hub), i.releases(i.edge)
	i.sh("sed -i.old -e 's/^builder: .*/builder: {extraArgs: [--prune-after=2s]}/' -e 's/replicas: 2/replicas: 1/' values.yaml")
	i.install.Run("Upgrade")
	i.hub.startAll()
	i.awaitReread(i.hub, "upgraded.md")
	if !cmp.Equal(keys, i.keys(i.hub)) || !maps.Equal(local, i.releases(i.hub)) || !maps.Equal(edge, i.releases(i.edge)) {
		i.Errorf("the upgrade changed a key, or the releases %v and %v", local, edge)
	}
	return edge
}

func (i *installation) aDeletedSourcesRepositoryGoes() {
	must.OK(i.T, i.hub.Apply(i.Context(), `---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: fleet-local, name: brief},
 spec: {resources: [{name: a.yaml, content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"}]}}`))
	wait.For(i, "the Bundle to be packed", func() error { return containsAll(i.hub.logOf("fleet-builder"), "msg=packed") })
	// No garbage collector runs.
	i.sh("kubectl -n fleet-local delete bundle brief; kubectl -n fleet-local delete controllerrevisions -l " + v1alpha1.BundleNameLabel + "=brief")
	const removed = `msg="removed the repository of a deleted source" repository=`
	wait.For(i, "its repository to go", func() error { return containsAll(i.hub.logOf("fleet-builder"), removed+"fleet-local/brief") })
	if log := i.hub.logOf("fleet-builder"); strings.Count(log, removed) != 1 {
		i.Errorf("another repository went too:\n%s", log)
	}
}

func (i *installation) uninstallRemovesOnlyPrograms() {
	const list = "kubectl get -A -o name gitrepos,bundles,clusters.fleet.cattle.io,clustergroups,clusterrecords,namespaces,configmaps --field-selector metadata.name!=known-hosts"
	objects, keys, releases := i.sh(list), i.keys(i.hub), i.releases(i.hub)
	i.hub.stopAll()
	i.install.Run("Uninstall")
	if diff := cmp.Diff(objects, i.sh(list)); diff != "" || !cmp.Equal(keys, i.keys(i.hub)) || !maps.Equal(releases, i.releases(i.hub)) {
		i.Errorf("the uninstall took a key, a release or these objects:\n%s", diff)
	}
	if left := i.sh("kubectl get -A -o name deployments,networkpolicies; kubectl get namespaces -o jsonpath={..deletionTimestamp}"); left != "" {
		i.Errorf("after the uninstall there is still: %s", left)
	}
	// What was kept must not be in the way.
	i.sh("helm install fleet-crd charts/fleet-crd -n cattle-fleet-system; helm install fleet charts/fleet -n cattle-fleet-system")
}

func (i *installation) restoreRedeploysNothing(releases map[string]int) {
	shell(i.T, i.backup, fmt.Sprintf("KUBECONFIG=%s; sed -i.old 's|%s|%s|' backup/values", i.spare.Kubeconfig, i.hub.URL, i.spare.URL))
	i.backup.Run("Restore")
	i.spare.startAll()
	i.backup.Run("Reconnect agents")
	i.edge.startAll()
	i.awaitReread(i.spare, "restored.md")
	if !cmp.Equal(i.keys(i.hub), i.keys(i.spare)) || !maps.Equal(releases, i.releases(i.edge)) {
		i.Errorf("the restored hub has other keys, or changed the releases %v to %v", releases, i.releases(i.edge))
	}
	i.push("restored")
	i.awaitReady(i.spare)
}
