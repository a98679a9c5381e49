package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/wait"
	"github.com/fleet/fleet/internal/version"
)

// stopGrace is how long a program has to end after SIGTERM. Kubernetes gives a pod the same.
const stopGrace = 30 * time.Second

// AgentImage is what the hub installs and upgrades agents to. Nothing pulls it.
const AgentImage = "registry.example.com/fleet/fleet-agent:sandbox"

// program says how to run one of Fleet's programs on a cluster, as the service account of the program's name.
type program struct {
	name      string
	cluster   *Cluster
	namespace string
	// instance tells it from the same program on other clusters.
	instance string
	args     []string
	env      []string
}

func (s *Sandbox) run(ctx context.Context, p program) (*process.Process, error) {
	account, err := p.cluster.ServiceAccountConfig(ctx, p.namespace, p.name)
	if err != nil {
		return nil, err
	}
	kubeconfig := s.dir.state(p.instance + ".kubeconfig")
	routed := *p.cluster.Cluster
	if routed.URL, err = s.route(p.instance+" to "+routed.Name, p.cluster); err != nil {
		return nil, err
	}
	if err := routed.WriteKubeconfig(kubeconfig, account.BearerToken); err != nil {
		return nil, err
	}
	health, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	s.cleanups.Add(health.Release)
	metrics, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	s.cleanups.Add(metrics.Release)
	child := &process.Process{
		Name: p.instance, Path: s.Program(p.name), Env: p.env, Log: filepath.Join(s.LogDir(), p.instance+".log"),
		Args:  append([]string{"--kubeconfig", kubeconfig, "--namespace", p.namespace, "--health-addr", health.Addr, "--metrics-addr", metrics.Addr}, slices.Concat(p.args, s.options.Args)...),
		Ready: process.AnswersOK("http://" + health.Addr + "/readyz"), Grace: stopGrace, Died: s.noteDeath,
	}
	s.cleanups.Add(child.Stop)
	return child, child.Start(ctx)
}

func (s *Sandbox) route(client string, to *Cluster) (string, error) {
	if s.options.Route == nil {
		return to.URL, nil
	}
	return s.options.Route(client, to.Cluster)
}

func (s *Sandbox) startHubPrograms(ctx context.Context) error {
	fmt.Fprintln(s.options.Progress, "Starting the controller and the builder")
	// The Deployments run nothing, but `fleet doctor` reads the programs' versions from them.
	image := map[string]any{"tag": version.Get().Version}
	values := chartutil.Values{
		"image":        image,
		"builderImage": maps.Clone(image),
		"registry":     map[string]any{"url": s.Registry.Host + "/fleet"},
		"bootstrap":    map[string]any{"agentNamespace": s.Hub.AgentNamespace},
	}
	if err := s.Hub.applyChart(ctx, "fleet", v1alpha1.SystemNamespace, values); err != nil {
		return err
	}
	if err := s.Hub.Apply(ctx, namespaceManifest(DownstreamNamespace)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.Controller, err = s.run(ctx, program{
			name: "fleet-controller", cluster: s.Hub, namespace: v1alpha1.SystemNamespace, instance: "controller",
			args: []string{
				"--api-server-url", s.Hub.URL, "--api-server-ca-file", s.Hub.CAFile, "--agents-on-loopback", "--agent-image", AgentImage,
				"--bootstrap-namespace", s.Hub.ID.Namespace, "--bootstrap-agent-namespace", s.Hub.AgentNamespace,
			},
		})
		return err
	})
	group.Go(func() (err error) {
		s.Builder, err = s.run(ctx, program{
			name: "fleet-builder", cluster: s.Hub, namespace: v1alpha1.SystemNamespace, instance: "builder",
			args: []string{"--registry", s.Registry.Host + "/fleet", "--key", s.Key.PrivateFile, "--cache-dir", s.dir.state("builder-cache")},
			env:  []string{"COSIGN_PASSWORD=" + s.Key.Password},
		})
		return err
	})
	return group.Wait()
}

// invite does what an operator would. The Cluster is made first, with a client ID, so that it has a name of our
// choice. The agent then gets a registration token's values through its chart.
func (s *Sandbox) invite(ctx context.Context, c *Cluster) error {
	clientID := "sandbox-" + c.ID.Name
	cluster := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.ID.Namespace, Name: c.ID.Name, Labels: c.Labels},
		Spec:       v1alpha1.ClusterSpec{ClientID: clientID},
	}
	if err := s.Hub.Client.Create(ctx, cluster); err != nil {
		return err
	}
	values, err := s.tokenValues(ctx, c.ID)
	if err != nil {
		return err
	}
	values["clientID"] = clientID
	if values["apiServerURL"], err = s.route(c.ID.Name+"-agent to its records", s.Hub); err != nil {
		return err
	}
	return c.applyChart(ctx, "fleet-agent", c.AgentNamespace, values)
}

// register starts a cluster's agent, and waits until it has checked in. The controller invites the hub's own.
func (s *Sandbox) register(ctx context.Context, c *Cluster) (err error) {
	if c != s.Hub {
		if err := s.invite(ctx, c); err != nil {
			return err
		}
	}
	cluster := &v1alpha1.Cluster{}
	instance := c.ID.Name + "-agent"
	c.Agent, err = s.run(ctx, program{
		name: "fleet-agent", cluster: c, namespace: c.AgentNamespace, instance: instance,
		args: append([]string{"--cache-dir", s.dir.state(instance + "-cache")}, s.options.AgentArgs...),
	})
	if err != nil {
		return err
	}
	return wait.Until(ctx, func() error {
		if err := s.Hub.Client.Get(ctx, c.ID, cluster); err != nil {
			return err
		}
		c.HubNamespace = cluster.Status.Namespace
		if cluster.Status.Agent.LastSeen == nil {
			return errors.New("its agent has not checked in")
		}
		return nil
	})
}

// tokenValues creates a ClusterRegistrationToken, and returns the agent's chart values from its Secret.
func (s *Sandbox) tokenValues(ctx context.Context, id client.ObjectKey) (chartutil.Values, error) {
	token := &v1alpha1.ClusterRegistrationToken{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name + "-token"}}
	if err := s.Hub.Client.Create(ctx, token); err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if err := wait.Until(ctx, func() error { return s.Hub.Client.Get(ctx, client.ObjectKeyFromObject(token), &secret) }); err != nil {
		return nil, fmt.Errorf("wait for the registration token's Secret: %w", err)
	}
	return chartutil.ReadValues(secret.Data[protocol.TokenValuesKey])
}
