package controlplane

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleet/fleet/internal/testbed/process"
)

// tokenLifetime outlasts any sandbox.
const tokenLifetime = 365 * 24 * time.Hour

// Cluster is one API server.
type Cluster struct {
	Name string
	URL  string
	// CA holds the PEM certificates that the API server's is checked against; so does CAFile.
	CA     []byte
	CAFile string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// APIServer can be stopped and started again. It keeps its address and its data.
	APIServer *process.Process
	// ControllerManager is nil unless it was asked for.
	ControllerManager *process.Process
	Etcd              *Etcd

	dir        string
	adminToken string
}

// Config returns an administrator's configuration, with no limit on its rate.
func (c *Cluster) Config() *rest.Config { return c.TokenConfig(c.adminToken) }

// TokenConfig returns the configuration of whoever holds a bearer token.
func (c *Cluster) TokenConfig(token string) *rest.Config {
	return &rest.Config{Host: c.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA}, QPS: -1}
}

// ServiceAccountConfig returns the configuration of a service account, which must exist.
func (c *Cluster) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	client, err := corev1client.NewForConfig(c.Config())
	if err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	request, err = client.ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("get a token of the service account %s/%s on %s: %w", namespace, name, c.Name, err)
	}
	return c.TokenConfig(request.Status.Token), nil
}

// WriteKubeconfig writes a kubeconfig that reaches the cluster with a bearer token.
func (c *Cluster) WriteKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.Name: {Server: c.URL, CertificateAuthorityData: c.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}, path)
}
