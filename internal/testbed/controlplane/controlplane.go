// Package controlplane runs real Kubernetes control planes on loopback: one etcd, and an API server for each cluster.
//
// A package's tests share one:
//
//	func TestMain(m *testing.M) {
//		plane, err := controlplane.Start(context.Background(), controlplane.Options{})
//		if err != nil {
//			log.Fatal(err)
//		}
//		defer plane.Stop()
//		hub = plane.Hub()
//		m.Run()
//	}
package controlplane

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/process"
)

// startTimeout is far more than a start needs, even on a machine that is busy compiling.
const startTimeout = 10 * time.Minute

// Options say what to start. The zero value gives a hub alone.
type Options struct {
	// Downstream names the clusters to start beside the hub. They lack Fleet's CRDs.
	Downstream []string
	// ControllerManager runs kube-controller-manager for each cluster, with the controllers that collect garbage,
	// empty deleted namespaces, and keep service accounts and aggregated roles. No controller makes Pods.
	ControllerManager bool
	// Durable has etcd sync to disk, as a benchmark should.
	Durable bool
	// Apart gives the downstream clusters a second etcd, so that the hub's can be restored alone.
	Apart bool
	// APIServerArgs are added to every API server's command line, and APIServerEnv to its environment.
	APIServerArgs, APIServerEnv []string
	// Dir holds all state. By default it is a temporary directory that Stop removes.
	Dir string
	// LogDir holds a log for each process. It defaults to Dir.
	LogDir string
	// Died, if set, is told of a process that ends by itself.
	Died func(*process.DiedError)
}

// ControlPlane is a set of running clusters.
type ControlPlane struct {
	// Clusters holds the hub, then the downstream clusters in the order they were named.
	Clusters []*Cluster
	// Etcd is the hub's.
	Etcd *Etcd

	options Options

	cleanups process.Cleanups
}

// Start returns once every cluster is ready and the hub serves Fleet's CRDs. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	p := &ControlPlane{options: options}
	if err := p.start(ctx); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *ControlPlane) start(ctx context.Context) (err error) {
	if err := p.makeDirs(); err != nil {
		return err
	}
	if p.Etcd, err = p.startEtcd(ctx, "etcd"); err != nil {
		return err
	}
	downstream := p.Etcd
	if p.options.Apart && len(p.options.Downstream) > 0 {
		if downstream, err = p.startEtcd(ctx, "downstream-etcd"); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range append([]string{"hub"}, p.options.Downstream...) {
		cluster := &Cluster{Name: name, Etcd: downstream, dir: filepath.Join(p.options.Dir, name)}
		if i == 0 {
			cluster.Etcd = p.Etcd
		}
		p.Clusters = append(p.Clusters, cluster)
		group.Go(func() error { return p.startCluster(ctx, cluster, i == 0) })
	}
	return group.Wait()
}

func (p *ControlPlane) makeDirs() error {
	if p.options.Dir == "" {
		dir, err := os.MkdirTemp("", "fleet-controlplane-")
		if err != nil {
			return err
		}
		p.options.Dir = dir
		p.cleanups.Add(func() { _ = os.RemoveAll(dir) })
	}
	p.options.LogDir = cmp.Or(p.options.LogDir, p.options.Dir)
	return os.MkdirAll(p.options.LogDir, 0o700)
}

func (p *ControlPlane) startCluster(ctx context.Context, c *Cluster, hub bool) error {
	if err := p.startAPIServer(ctx, c); err != nil {
		return err
	}
	// CRDs come first, because the garbage collector looks for new kinds only twice a minute.
	if hub {
		if err := c.InstallCRDs(ctx); err != nil {
			return err
		}
	}
	if p.options.ControllerManager {
		return p.startControllerManager(ctx, c)
	}
	return nil
}

// Hub returns the cluster that has Fleet's CRDs.
func (p *ControlPlane) Hub() *Cluster { return p.Clusters[0] }

// Stop ends every process.
func (p *ControlPlane) Stop() { p.cleanups.Run() }

func (p *ControlPlane) reservePort() (*process.Port, error) {
	port, err := process.ReservePort()
	if err == nil {
		p.cleanups.Add(port.Release)
	}
	return port, err
}

func (p *ControlPlane) run(ctx context.Context, child *process.Process) error {
	child.Log = filepath.Join(p.options.LogDir, child.Name+".log")
	child.Died = p.options.Died
	p.cleanups.Add(child.Stop)
	return child.Start(ctx)
}
