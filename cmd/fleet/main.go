// Command fleet renders, checks and publishes bundles, and shows the state of a hub.
package main

import (
	"os"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/cli"
	"github.com/fleet/fleet/internal/daemon"
)

func main() {
	render.ServeIfWorker()
	prepareConsole()
	// Without a logger, controller-runtime prints a stack trace when a client is made after the first 30 seconds.
	ctrllog.SetLogger(logr.Discard())
	os.Exit(daemon.Run(cli.NewRoot()))
}
