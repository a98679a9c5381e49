package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	kubesocket "k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/text"
)

const (
	readPort = "5000"
	// In this protocol a WebSocket is one connection. Each message starts with its channel's number, and each channel
	// starts with two bytes that repeat the port.
	subprotocol  = "v4.channel.k8s.io"
	dataChannel  = 0
	errorChannel = 1
	portBytes    = 2
	maxMessage   = 1 << 20
	maxErrorText = 200
)

// dial forwards a connection to the registry's pod. The Service proxy would not do: it ends TLS, and drops credentials.
func (h Hub) dial(ctx context.Context, namespace string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	pod, err := h.findPod(ctx, namespace)
	if err != nil {
		return nil, err
	}
	socket, err := h.forward(ctx, namespace, pod)
	if refusal, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok && apierrors.IsForbidden(refusal.Cause) {
		return nil, lacking("get and create on pods/portforward", namespace)
	}
	if err != nil {
		return nil, fmt.Errorf("forward a port to the pod %s/%s: %s", namespace, pod, text.Line(err.Error(), maxErrorText))
	}
	socket.SetReadLimit(maxMessage)
	return &forwarded{Conn: socket.NetConn(), socket: socket}, nil
}

func (h Hub) findPod(ctx context.Context, namespace string) (string, error) {
	var pods corev1.PodList
	err := h.Reader.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{"app": "fleet-registry"})
	if apierrors.IsForbidden(err) {
		return "", lacking("list on pods", namespace)
	}
	if err != nil {
		return "", fmt.Errorf("find the built-in registry's pod: %w", err)
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
	if i < 0 {
		return "", fmt.Errorf("the built-in registry has no running pod; see the Deployment %s/fleet-registry", namespace)
	}
	return pods.Items[i].Name, nil
}

func (h Hub) forward(ctx context.Context, namespace, pod string) (*websocket.Conn, error) {
	server, _, err := rest.DefaultServerUrlFor(h.Config)
	if err != nil {
		return nil, err
	}
	address := server.JoinPath("api/v1/namespaces", namespace, "pods", pod, "portforward").String() + "?ports=" + readPort
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := kubesocket.RoundTripperFor(h.Config)
	if err != nil {
		return nil, err
	}
	return kubesocket.Negotiate(transport, holder, request, subprotocol)
}

// forwarded is a connection to a pod's port. It fails once nothing has moved for a while.
type forwarded struct {
	net.Conn
	socket *websocket.Conn
	opened [errorChannel + 1]bool
	unread []byte
}

func (f *forwarded) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if err := f.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *forwarded) receive() error {
	_ = f.SetReadDeadline(time.Now().Add(silenceTimeout)) // It fails only on a closed connection, as the read then does.
	_, message, err := f.socket.ReadMessage()
	if _, closed := errors.AsType[*websocket.CloseError](err); closed {
		return io.EOF
	}
	if err != nil || len(message) == 0 || message[0] > errorChannel {
		return err
	}
	channel, content := message[0], message[1:]
	if !f.opened[channel] {
		f.opened[channel], content = true, content[min(portBytes, len(content)):]
	}
	if channel == errorChannel && len(content) > 0 {
		return errors.New(string(content))
	}
	f.unread = content
	return nil
}

func (f *forwarded) Write(p []byte) (int, error) {
	_ = f.socket.SetWriteDeadline(time.Now().Add(silenceTimeout)) // It only notes the time.
	if err := f.socket.WriteMessage(websocket.BinaryMessage, append([]byte{dataChannel}, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}
