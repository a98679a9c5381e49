package meter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"golang.org/x/sync/errgroup"
)

// profileSeconds is the length of each piece of a CPU profile. A server must be told that before it begins, and
// go tool pprof adds the pieces up.
const profileSeconds = 3

// Profiled is a server that answers at /debug/pprof.
type Profiled struct {
	Client *http.Client
	URL    string
}

// Profile saves the CPU profiles of some servers and of this process in dir. The function that it returns ends them,
// and adds each one's heap.
func Profile(ctx context.Context, dir string, servers map[string]Profiled) (stop func() error, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	own, err := os.Create(filepath.Join(dir, Self+".cpu.000.pprof"))
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(own); err != nil {
		return nil, errors.Join(err, own.Close())
	}
	running, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	for name, server := range servers {
		group.Go(func() error { return server.follow(ctx, running, filepath.Join(dir, name)) })
	}
	return func() error {
		cancel()
		pprof.StopCPUProfile()
		return errors.Join(own.Close(), group.Wait(), saveOwnHeap(filepath.Join(dir, Self+".heap.pprof")))
	}, nil
}

func saveOwnHeap(file string) error {
	var profile bytes.Buffer
	if err := pprof.WriteHeapProfile(&profile); err != nil {
		return err
	}
	return os.WriteFile(file, profile.Bytes(), 0o644)
}

func (p Profiled) follow(ctx, running context.Context, prefix string) error {
	for piece := 0; running.Err() == nil; piece++ {
		// The server may be restarting. One that stays away fails the request for its heap.
		if p.save(ctx, fmt.Sprintf("profile?seconds=%d", profileSeconds), fmt.Sprintf("%s.cpu.%03d.pprof", prefix, piece)) != nil {
			time.Sleep(sampleInterval)
		}
	}
	return p.save(ctx, "heap?gc=1", prefix+".heap.pprof")
}

func (p Profiled) save(ctx context.Context, profile, file string) error {
	data, err := get(ctx, p.Client, p.URL+"/debug/pprof/"+profile)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}
