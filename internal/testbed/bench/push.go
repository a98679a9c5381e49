package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

const appsDir = "apps"

// publisher has a directory of charts, and a key.
type publisher struct {
	*runner
	*shell
	key  sandbox.Key
	size Size
}

func (r *runner) push(ctx context.Context, size Size) (*Result, error) {
	// A program that waits for a public service would make a poor peer, so any request that leaves loopback fails the run.
	var asked atomic.Pointer[string]
	proxy, err := process.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		asked.Store(&request.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	p, err := r.newPublisher(size, "http://"+proxy.Addr())
	if err != nil {
		return nil, err
	}
	peer, err := p.measurePush(ctx, "peer", "a loop of helm package, oras push and cosign sign", p.withStockTools)
	if err != nil {
		return nil, err
	}
	ours, err := p.measurePush(ctx, "fleet", "fleet bundle push", p.withFleet)
	if err != nil {
		return nil, err
	}
	if host := asked.Load(); host != nil {
		return nil, fmt.Errorf("a program asked for %s, which makes its time meaningless", *host)
	}
	result := againstPeer("", ours, peer)
	result.Targets = []Target{atLeast("times as fast as the loop", peer.WallSeconds/ours.WallSeconds, 10)}
	return result, nil
}

func (r *runner) newPublisher(size Size, proxy string) (_ *publisher, err error) {
	files := gitserver.Files{}
	for name, content := range apps(size.Bundles, 1) {
		files[appsDir+"/"+name] = content
	}
	p := &publisher{runner: r, size: size}
	if p.shell, err = r.newShell(files, "HTTPS_PROXY="+proxy, "HTTP_PROXY="+proxy); err != nil {
		return nil, err
	}
	p.key, err = sandbox.NewKey(filepath.Join(p.dir, "keys"))
	// With a key for the certificate log at hand, cosign does not look for one at the public service.
	p.env = append(p.env, "COSIGN_PASSWORD="+p.key.Password, "SIGSTORE_CT_LOG_PUBLIC_KEY_FILE="+p.key.PublicFile)
	return p, err
}

// measurePush gives publish an empty registry.
func (p *publisher) measurePush(ctx context.Context, name, work string, publish func(context.Context, *meter.Meter, string) error) (Measurement, error) {
	dir := filepath.Join(p.dir, "registry-"+name)
	registry, err := registryserver.Start(registryserver.Options{Dir: dir})
	if err != nil {
		return Measurement{}, err
	}
	defer registry.Close()
	result, err := p.measure(ctx, phase{name: name, work: work, size: p.size, run: func(ctx context.Context, m *meter.Meter) error {
		return publish(ctx, m, registry.Host+"/shop")
	}})
	if err != nil {
		return result, err
	}
	result.RegistryRequests = len(registry.Requests())
	return result, fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			result.StoredBytes += info.Size()
		}
		return err
	})
}

func (p *publisher) withFleet(ctx context.Context, m *meter.Meter, repository string) error {
	program, err := filepath.Abs(filepath.Join(p.Programs, "fleet"))
	if err != nil {
		return err
	}
	out, err := p.run(ctx, m, program, "bundle", "push", "oci://"+repository+":main", appsDir, "--key", p.key.PrivateFile, "-o", "json")
	if err != nil {
		return err
	}
	var pushed struct{ Bundles []json.RawMessage }
	if err := json.Unmarshal([]byte(out), &pushed); err != nil || len(pushed.Bundles) == p.size.Bundles {
		return err
	}
	return fmt.Errorf("fleet published %d bundles of %d", len(pushed.Bundles), p.size.Bundles)
}

// withStockTools does less than Fleet: it renders nothing, writes one signature in place of two, and no provenance.
func (p *publisher) withStockTools(ctx context.Context, m *meter.Meter, repository string) error {
	for i := range p.size.Bundles {
		name := appName(i)
		if _, err := p.run(ctx, m, "helm", "package", filepath.Join(appsDir, name)); err != nil {
			return err
		}
		pushed, err := p.run(ctx, m, "oras", "push", "--plain-http", "--format", "go-template={{.reference}}",
			repository+":"+name, name+"-1.0.0.tgz:application/vnd.cncf.helm.chart.content.v1.tar+gzip")
		if err != nil {
			return err
		}
		_, err = p.run(ctx, m, "cosign", "sign", "--key", p.key.PrivateFile, "--tlog-upload=false", "--use-signing-config=false", "--yes", strings.TrimSpace(pushed))
		if err != nil {
			return err
		}
	}
	return nil
}
