package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// machine does a kubelet's work for the Deployments in a cluster's system namespace: it runs each replica as a
// process, with its pod's arguments, volumes and service account, and nowhere else to write.
type machine struct {
	*testing.T
	*sandbox.Cluster
	programs string
	// services holds the address that stands for each of the registry's ports.
	services map[string]string
	pods     map[string]*process.Process
}

func newMachine(t *testing.T, server *controlplane.Cluster, services map[string]string) *machine {
	scheme, err := daemon.NewScheme()
	must.OK(t, err)
	m := &machine{T: t, Cluster: &sandbox.Cluster{Cluster: server}, services: services, pods: map[string]*process.Process{}}
	m.Client, err = client.New(server.Config(), client.Options{Scheme: scheme})
	must.OK(t, err)
	m.programs, err = buildPrograms()
	must.OK(t, err)
	return m
}

// programOf returns the entry point of one of Fleet's images.
func programOf(container corev1.Container) string {
	name, _, _ := strings.Cut(filepath.Base(container.Image), ":")
	return name
}

// startAll replaces every pod.
func (m *machine) startAll() {
	m.stopAll()
	var deployments appsv1.DeploymentList
	must.OK(m.T, m.Client.List(m.Context(), &deployments, client.InNamespace(v1alpha1.SystemNamespace)))
	var started []*process.Process
	for _, deployment := range deployments.Items {
		for replica := range int(*deployment.Spec.Replicas) {
			started = append(started, m.launch(deployment.Name, replica))
		}
	}
	for _, pod := range started {
		m.awaitReady(pod)
	}
}

func (m *machine) stopAll() {
	for _, pod := range m.pods {
		pod.Stop()
	}
}

func (m *machine) pod(deployment string, replica int) *process.Process {
	return m.pods[fmt.Sprint(deployment, "-", replica)]
}

// replace gives a replica a new pod, and so new emptyDirs.
func (m *machine) replace(deployment string, replica int) {
	m.pod(deployment, replica).Stop()
	m.awaitReady(m.launch(deployment, replica))
}

func (m *machine) awaitReady(pod *process.Process) {
	wait.For(m.T, pod.Name+" to be ready", func() error {
		if pod.PID() == 0 {
			m.Fatalf("%s has ended", pod.Name)
		}
		_, health, _ := strings.Cut(pod.Args[len(pod.Args)-1], "=")
		return process.AnswersOK("http://" + health + "/readyz")(m.Context())
	})
}

func (m *machine) launch(name string, replica int) *process.Process {
	var deployment appsv1.Deployment
	must.OK(m.T, m.Client.Get(m.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: name}, &deployment))
	spec, dir := deployment.Spec.Template.Spec, m.TempDir()
	account, err := m.ServiceAccountConfig(m.Context(), deployment.Namespace, spec.ServiceAccountName)
	must.OK(m.T, err)
	must.OK(m.T, m.WriteKubeconfig(dir+"/kubeconfig", account.BearerToken))
	m.mount(spec, dir)
	pod := &process.Process{
		Name: fmt.Sprint(name, "-", replica), Path: filepath.Join(m.programs, programOf(spec.Containers[0])), Log: dir + "/log", Grace: wait.Timeout,
		Env: []string{"TMPDIR=" + dir + "/tmp", "HOME=" + dir + "/none"}, Died: func(death *process.DiedError) { m.Error(death) },
	}
	var health string
	for _, arg := range spec.Containers[0].Args {
		if arg = m.localize(arg, dir); strings.HasPrefix(arg, "--health-addr=") {
			health = arg
		} else {
			pod.Args = append(pod.Args, arg)
		}
	}
	pod.Args = append(pod.Args, "--kubeconfig="+dir+"/kubeconfig", health)
	m.Cleanup(func() {
		pod.Kill()
		if fault := refusedOrPanicked.FindString(fileText(m.T, pod.Log)); fault != "" {
			m.Errorf("%s logged: %s", pod.Name, fault)
		}
		if m.Failed() {
			m.Logf("%s on %s:\n%s", pod.Name, m.Cluster.Name, lastWarnings(pod))
		}
	})
	must.OK(m.T, pod.Start(context.WithoutCancel(m.Context())))
	m.pods[pod.Name] = pod
	return pod
}

var portFlag = regexp.MustCompile(`^(--[a-z]+-addr=|--builtin-registry=fleet-registry-writer\.cattle-fleet-system\.svc):(\d+)$`)

// localize puts a flag's path below the pod's directory, and its port on loopback.
func (m *machine) localize(arg, dir string) string {
	parts := portFlag.FindStringSubmatch(arg)
	if parts == nil {
		return strings.Replace(arg, "=/", "="+dir+"/", 1)
	}
	flag, _, _ := strings.Cut(arg, "=")
	if address := m.services[parts[2]]; address != "" {
		return flag + "=" + address
	}
	return flag + "=" + freePort(m.T)
}

func (m *machine) mount(spec corev1.PodSpec, dir string) {
	for _, mount := range spec.Containers[0].VolumeMounts {
		must.OK(m.T, os.MkdirAll(dir+mount.MountPath, 0o700))
		for _, volume := range spec.Volumes {
			if volume.Name != mount.Name || volume.ConfigMap == nil {
				continue
			}
			files := corev1.ConfigMap{Data: map[string]string{"ca.crt": string(m.CA)}}
			if volume.ConfigMap.Name != "kube-root-ca.crt" {
				must.OK(m.T, m.Client.Get(m.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: volume.ConfigMap.Name}, &files))
			}
			for name, content := range files.Data {
				must.OK(m.T, os.WriteFile(filepath.Join(dir, mount.MountPath, name), []byte(content), 0o400))
			}
		}
	}
}

// lastWarnings leaves out the many lines that a start logs.
func lastWarnings(pod *process.Process) string {
	lines := slices.DeleteFunc(strings.Split(pod.LogTail(200), "\n"), func(line string) bool { return strings.Contains(line, "level=INFO") })
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}

// logOf returns what the present pods of a Deployment have logged.
func (m *machine) logOf(deployment string) (log string) {
	for replica := 0; m.pod(deployment, replica) != nil; replica++ {
		log += fileText(m.T, m.pod(deployment, replica).Log)
	}
	return log
}
