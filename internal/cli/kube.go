package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/daemon"
)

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
func (k *kubeFlags) client() (client.Client, error) {
	config, err := k.restConfig()
	if err != nil {
		return nil, err
	}
	scheme, err := daemon.NewScheme()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// contextNamespace returns the namespace that the kubeconfig's context names. It is empty if there is no kubeconfig,
// or the context names none.
func (k *kubeFlags) contextNamespace() string {
	raw, err := k.loader().RawConfig()
	if err != nil {
		return ""
	}
	name := raw.CurrentContext
	if k.context != "" {
		name = k.context
	}
	if context := raw.Contexts[name]; context != nil {
		return context.Namespace
	}
	return ""
}
