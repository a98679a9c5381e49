package e2e_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

var (
	kills    = flag.Int("kills", 20, "how often TestKilledAgentFinishesWhatItBegan kills the agent")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of that test's commits and kills")
)

// churn makes random commits. The apps a and b are only ever upgraded, and have a hook; c and d come and go.
type churn struct {
	*source
	random *rand.Rand
	round  int
	// want holds each present app's ConfigMaps and their values.
	want map[string]map[string]string
}

const (
	passingHook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'," +
		" helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}}}\n"
	refusedObject = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}\n"
)

// commit changes every app. With faults, some upgrades fail and are rolled back.
func (c *churn) commit(faults bool) {
	c.t.Helper()
	c.round++
	files := gitserver.Files{}
	for _, app := range []string{"a", "b", "c", "d"} {
		if app >= "c" && c.want[app] != nil && c.random.IntN(2) == 0 {
			delete(c.want, app)
			must.OK(c.t, c.repo.Remove(app))
			continue
		}
		value := fmt.Sprint("v", c.round)
		c.want[app] = map[string]string{app: value, app + "-" + value: value}
		manifest, options := configMap(app, value)+"---\n"+configMap(app+"-"+value, value), ""
		if app < "c" {
			manifest += fmt.Sprintf(passingHook, app)
		}
		if faults && app == "b" && c.random.IntN(2) == 0 {
			manifest, options = manifest+refusedObject, "helm: {atomic: true}"
		}
		files[app+"/fleet.yaml"], files[app+"/objects.yaml"] = c.fleetYAML(options), manifest
	}
	c.push(files)
}

// releaseWrites fires for each write to one of the source's releases.
func (c *churn) releaseWrites() <-chan struct{} {
	secrets := kubernetes.NewForConfigOrDie(c.box.Hub.Config()).CoreV1().Secrets(c.name)
	list, err := secrets.List(c.t.Context(), metav1.ListOptions{})
	must.OK(c.t, err)
	watch, err := secrets.Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	must.OK(c.t, err)
	writes := make(chan struct{})
	go func() {
		for range watch.ResultChan() {
			select {
			case writes <- struct{}{}:
			default:
			}
		}
	}()
	return writes
}

func (c *churn) check() error {
	var configs corev1.ConfigMapList
	var secrets corev1.SecretList
	must.OK(c.t, c.box.Hub.Client.List(c.t.Context(), &configs, client.InNamespace(c.name)))
	must.OK(c.t, c.box.Hub.Client.List(c.t.Context(), &secrets, client.InNamespace(c.name), client.MatchingLabels{"owner": "helm"}))
	want, got := map[string]string{}, map[string]string{}
	for app, objects := range c.want {
		maps.Copy(want, objects)
		want["release "+c.name+"-"+app] = "deployed"
	}
	for _, config := range configs.Items {
		if config.Name != "kube-root-ca.crt" {
			got[config.Name] = config.Data["value"]
		}
	}
	for _, secret := range secrets.Items {
		status := secret.Labels["status"]
		if status == "superseded" || status == "failed" {
			status = ""
		}
		got["release "+secret.Labels["name"]] += status
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the cluster (-want +got):\n%s", diff)
	}
	return nil
}

// A chaos run kills agents too, but has no upgrade that fails and is rolled back, and too few kills in `make test`.
func TestKilledAgentFinishesWhatItBegan(t *testing.T) {
	c := &churn{source: newSource(t, v1alpha1.LocalNamespace, "killed"), random: rand.New(rand.NewPCG(*killSeed, 0)), want: map[string]map[string]string{}}
	// A killed leader's successor would wait for its Lease to run out each time.
	agent := c.box.Hub.Agent
	addFlags(t, agent, "--leader-elect=false")
	c.commit(false)
	c.create(v1alpha1.GitRepoSpec{})
	c.awaitReady(len(c.want))
	before, writes, timing := c.uids(), c.releaseWrites(), rand.New(rand.NewPCG(*killSeed, 1))

	// Each kill closely follows a write to a release, so it lands within an action.
	for killed, left := 0, 1; killed < *kills; {
		select {
		case <-writes:
			if left--; left > 0 {
				continue
			}
			<-time.After(time.Duration(timing.IntN(10_000)) * time.Microsecond)
			agent.Kill()
			if killed, left = killed+1, 1+timing.IntN(6); killed%4 == 0 {
				c.commit(true)
			}
			must.OK(t, agent.Start(t.Context()))
		case <-time.After(2 * time.Second):
			if c.commit(true); c.round > 20+2**kills {
				t.Fatalf("the agent has stopped writing: %v", c.check())
			}
		}
	}
	c.commit(false)
	c.awaitReady(len(c.want))
	wait.For(t, "every release to be right", c.check)
	if after := c.uids(); after["a"] != before["a"] || after["b"] != before["b"] {
		t.Errorf("an object that was only upgraded was made anew: %v, then %v", before, after)
	}
	t.Logf("%d kills across %d commits", *kills, c.round)
}
