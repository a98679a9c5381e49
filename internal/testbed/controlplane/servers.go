package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// Files in a cluster's directory.
const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	accountKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

func (p *ControlPlane) startAPIServer(ctx context.Context, c *Cluster) error {
	path, err := tools.Find("kube-apiserver")
	if err != nil {
		return err
	}
	port, err := p.reservePort()
	if err != nil {
		return err
	}
	c.URL = "https://" + port.Addr
	if err := c.writeCredentials(); err != nil {
		return err
	}
	args := []string{
		"--etcd-servers", c.Etcd.URL, "--etcd-prefix", "/" + c.Name,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", strconv.Itoa(port.Number),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/16",
		"--tls-cert-file", c.CAFile, "--tls-private-key-file", c.KeyFile(),
		"--token-auth-file", c.file(tokensFile), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", c.file(accountKeyFile), "--service-account-signing-key-file", c.file(accountKeyFile),
		"--allow-privileged",
		// These two wait for controllers that may not be running.
		"--disable-admission-plugins", "ServiceAccount,StorageObjectInUseProtection",
	}
	if !c.Etcd.reportsProgress {
		args = append(args, "--feature-gates", "WatchList=false")
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config())
	if err != nil {
		return err
	}
	c.APIServer = &process.Process{
		Name: c.Name + "-apiserver", Path: path, Args: append(args, p.options.APIServerArgs...), Env: p.options.APIServerEnv,
		Ready: func(ctx context.Context) error {
			if err := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
				return err
			}
			return client.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error()
		},
	}
	return p.run(ctx, c.APIServer)
}

func (c *Cluster) writeCredentials() error {
	certs, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.CA, c.CAFile, c.Kubeconfig, c.adminToken = certs, c.file(servingCertFile), c.file("kubeconfig"), rand.Text()
	return errors.Join(
		os.MkdirAll(c.dir, 0o700),
		os.WriteFile(c.CAFile, certs, 0o600),
		os.WriteFile(c.KeyFile(), servingKey, 0o600),
		os.WriteFile(c.file(accountKeyFile), accountKey, 0o600),
		os.WriteFile(c.file(tokensFile), []byte(c.adminToken+",admin,admin,system:masters\n"), 0o600),
		c.WriteKubeconfig(c.Kubeconfig, c.adminToken),
	)
}

func (p *ControlPlane) startControllerManager(ctx context.Context, c *Cluster) error {
	path, err := tools.Find("kube-controller-manager")
	if err != nil {
		return err
	}
	controllers := []string{"garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", "clusterrole-aggregation"}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config())
	if err != nil {
		return err
	}
	c.ControllerManager = &process.Process{
		Name: c.Name + "-controller-manager", Path: path,
		Args: []string{
			"--kubeconfig", c.Kubeconfig, "--secure-port", "0", "--leader-elect=false",
			"--controllers", strings.Join(controllers, ","), "--kube-api-qps", "200", "--kube-api-burst", "400",
			"--service-account-private-key-file", c.file(accountKeyFile), "--root-ca-file", c.CAFile,
			"--flex-volume-plugin-dir", c.file("flex-volumes"),
		},
		Ready: func(ctx context.Context) error {
			return client.RESTClient().Get().AbsPath("/api/v1/namespaces/default/serviceaccounts/default").Do(ctx).Error()
		},
	}
	return p.run(ctx, c.ControllerManager)
}

// KeyFile returns the path of the key that goes with the first certificate in CAFile.
func (c *Cluster) KeyFile() string { return c.file(servingKeyFile) }

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }
