package chaos

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/fleet/fleet/internal/testbed/chaos/link"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// registryServer is a registry in a process of its own. The sandbox's registry only lends its address to the wire.
type registryServer struct {
	*wire
	addr    string
	process *process.Process
}

func (r *rig) newRegistry() (*registryServer, error) {
	port, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	r.cleanups.Add(port.Release)
	return &registryServer{wire: &wire{Link: link.New("the registry"), leadsTo: "the registry"}, addr: port.Addr}, nil
}

func (s *registryServer) inPlaceOf(http.Handler) http.Handler {
	return s.Wrap(link.Proxy(&url.URL{Scheme: "http", Host: s.addr}, &http.Transport{MaxIdleConnsPerHost: 32}))
}

func (r *rig) startRegistry(ctx context.Context) error {
	s := r.registry
	s.Server = r.box.Registry.Server
	s.process = &process.Process{
		Name: "registry", Path: r.box.Program("fleet-sandbox"), Args: []string{"registry", s.addr, "--dir", r.state("registry")},
		Log: filepath.Join(r.box.LogDir(), "registry.log"), Ready: process.AnswersOK("http://" + s.addr + "/v2/"),
		Died: func(death *process.DiedError) { r.fail(death) },
	}
	r.cleanups.Add(s.process.Kill)
	return s.process.Start(ctx)
}

// kill comes as a request is passed to the registry, if one comes soon. Uploads that were begun cannot be finished.
func (s *registryServer) kill() fault {
	f := s.fault("kill the registry", "kill", func(ctx context.Context, lasts time.Duration) error {
		s.process.Kill()
		s.Cut()
		return errors.Join(wait.Pause(ctx, lasts), s.process.Start(ctx), s.Mend())
	})
	f.prompt = true
	return f
}
