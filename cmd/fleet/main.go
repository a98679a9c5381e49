// Command fleet renders, checks and publishes bundles, and shows the state of a hub.
package main

import (
	"os"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/cli"
	"github.com/fleet/fleet/internal/daemon"
)

func main() {
	render.ServeIfWorker()
	prepareConsole()
	os.Exit(daemon.Run(cli.NewRoot()))
}
