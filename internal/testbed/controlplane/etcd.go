package controlplane

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// Etcd stores clusters, each under the prefix /NAME.
type Etcd struct {
	*process.Process
	URL string
	// Dir holds its data.
	Dir string

	// reportsProgress is whether it answers requests for a watch's progress, which streaming lists need.
	reportsProgress bool
}

func (p *ControlPlane) startEtcd(ctx context.Context, name string) (*Etcd, error) {
	path, err := tools.Find("etcd")
	if err != nil {
		return nil, err
	}
	release, err := etcdVersion(ctx, path)
	if err != nil {
		return nil, err
	}
	clients, err := p.reservePort()
	if err != nil {
		return nil, err
	}
	peers, err := p.reservePort()
	if err != nil {
		return nil, err
	}
	url, peerURL, dir := "http://"+clients.Addr, "http://"+peers.Addr, filepath.Join(p.options.Dir, name)
	args := []string{
		"--data-dir", dir,
		"--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
		"--initial-cluster", "default=" + peerURL,
	}
	if !p.options.Durable {
		args = append(args, "--unsafe-no-fsync")
	}
	etcd := &Etcd{
		Process:         &process.Process{Name: name, Path: path, Args: args, Ready: process.AnswersOK(url + "/health")},
		URL:             url,
		Dir:             dir,
		reportsProgress: release.AtLeast(version.MustParseGeneric("3.5.13")),
	}
	return etcd, p.run(ctx, etcd.Process)
}

func etcdVersion(ctx context.Context, path string) (*version.Version, error) {
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("run %s --version: %w", path, err)
	}
	first, _, _ := strings.Cut(string(out), "\n")
	release, err := version.ParseGeneric(strings.TrimPrefix(first, "etcd Version: "))
	if err != nil {
		return nil, fmt.Errorf("read the version of %s: %w", path, err)
	}
	return release, nil
}
