package dump

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	logTimeout = 5 * time.Minute
	// longestLine bounds the memory for one line of a log.
	longestLine = 4 << 20
)

// programs are also the names of their containers, and the values of their pods' label app.
func programs() []string {
	return []string{"fleet-controller", "fleet-builder", "fleet-registry", "fleet-agent"}
}

// addPrograms adds what tells how Fleet's programs in a namespace are doing.
func (c *collection) addPrograms(ctx context.Context, namespace string) {
	app, _ := labels.NewRequirement("app", selection.In, programs()) // These are valid.
	within, ours := client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*app)}
	dir := path.Join("programs", namespace)
	var pods []*corev1.Pod
	_ = c.each(ctx, "v1", "Pod", func(o *unstructured.Unstructured) { // The second read tells.
		c.learn(o.Object["spec"], false, false)
		if pod := new(corev1.Pod); runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, pod) == nil {
			pods = append(pods, pod)
		}
	}, within, ours)
	c.addList(ctx, dir+"/pods", "v1", "Pod", within, ours)
	c.addList(ctx, dir+"/deployments", "apps/v1", "Deployment", within)
	c.addList(ctx, dir+"/leases", "coordination.k8s.io/v1", "Lease", within)
	c.addList(ctx, dir+"/events", "v1", "Event", within)
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			if ourContainer(container.Name) {
				c.addContainer(ctx, path.Join(dir, pod.Name), pod, container)
			}
		}
	}
}

func (c *collection) addContainer(ctx context.Context, name string, pod *corev1.Pod, container corev1.Container) {
	pods, logs := c.core.Pods(pod.Namespace), corev1.PodLogOptions{Container: container.Name}
	if c.LogLines > 0 {
		logs.TailLines = &c.LogLines
	}
	c.addText(ctx, name+".log", pods.GetLogs(pod.Name, &logs), logTimeout)
	for _, status := range pod.Status.ContainerStatuses {
		if logs.Previous = status.Name == container.Name && status.RestartCount > 0; logs.Previous {
			c.addText(ctx, name+".previous.log", pods.GetLogs(pod.Name, &logs), logTimeout)
		}
	}
	for _, port := range container.Ports {
		if port.Name == "metrics" && pod.Status.Phase == corev1.PodRunning {
			c.addText(ctx, name+".metrics", pods.ProxyGet("http", pod.Name, strconv.Itoa(int(port.ContainerPort)), "metrics", nil), answerTimeout)
		}
	}
}

// addText copies an answer line by line.
func (c *collection) addText(ctx context.Context, name string, request rest.ResponseWrapper, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if err != nil {
		c.noteGap(name, err)
		return
	}
	defer body.Close()
	file, lines := c.file(name), bufio.NewScanner(body)
	lines.Buffer(nil, longestLine)
	for err == nil && lines.Scan() {
		_, err = io.WriteString(file, c.message(lines.Text())+"\n")
	}
	c.noteGap(name, errors.Join(err, lines.Err()))
}
