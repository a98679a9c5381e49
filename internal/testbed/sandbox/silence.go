package sandbox

import (
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// SilenceClients discards what the Kubernetes libraries log in this process, where they have nothing to tell a user.
// Each server has a log of its own.
func SilenceClients() {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
}
