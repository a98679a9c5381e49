package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/daemon"
)

// defaultNamespace is where Clusters are, unless something says otherwise.
const defaultNamespace = "fleet-default"

// kubeFlags choose the cluster that a command talks to.
type kubeFlags struct {
	kubeconfig string
	context    string
}

func addKubeFlags(flags *pflag.FlagSet) *kubeFlags {
	kube := &kubeFlags{}
	flags.StringVar(&kube.kubeconfig, "kubeconfig", "", "kubeconfig `file`; the default is $KUBECONFIG or ~/.kube/config")
	flags.StringVar(&kube.context, "context", "", "the kubeconfig's context to use")
	return kube
}

func (k *kubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.context})
}

func (k *kubeFlags) restConfig() (*rest.Config, error) {
	config, err := k.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("this command needs a cluster: set $KUBECONFIG or give --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.QPS = -1
	return config, nil
}

// client returns a client for Fleet's kinds and the core ones.
func (k *kubeFlags) client() (client.WithWatch, error) {
	config, err := k.restConfig()
	if err != nil {
		return nil, err
	}
	scheme, err := daemon.NewScheme()
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// contextNamespace returns the namespace that the kubeconfig's context names. It is empty if there is no kubeconfig,
// or the context names none.
func (k *kubeFlags) contextNamespace() string {
	raw, err := k.loader().RawConfig()
	if err != nil {
		return ""
	}
	if context := raw.Contexts[cmp.Or(k.context, raw.CurrentContext)]; context != nil {
		return context.Namespace
	}
	return ""
}

// clusterNamespace returns given, or else the context's namespace, or else the default one.
func (k *kubeFlags) clusterNamespace(given string) string {
	return cmp.Or(given, k.contextNamespace(), defaultNamespace)
}

// name returns what a person knows the cluster by: its context, or else its address.
func (k *kubeFlags) name() (string, error) {
	config, err := k.restConfig()
	if err != nil {
		return "", err
	}
	raw, _ := k.loader().RawConfig() // It has just been loaded.
	return cmp.Or(k.context, raw.CurrentContext, config.Host), nil
}
