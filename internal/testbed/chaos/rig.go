package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/testbed/chaos/link"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// restartPause is the longest that a program stays down by itself.
const restartPause = 500 * time.Millisecond

// rig is a sandbox with a link on every connection, a source of commits, and a referee.
type rig struct {
	options Options
	box     *sandbox.Sandbox
	journal journal
	referee *referee.Referee
	author  *author
	watch   *watch

	servers       []*server
	registry, git *wire
	// programs are Fleet's: the controller, the builder, and an agent for each of servers.
	programs []*program
	// restored is set from a restore of the hub until the clusters match git, and pruned holds the orphans that it left.
	restored bool
	pruned   map[string]bool

	// fail ends the run.
	fail     context.CancelCauseFunc
	cleanups process.Cleanups
}

// program is a process that is started again when it has ended, unless its lock is held.
type program struct {
	*process.Process
	sync.Mutex
	// cue is an agent's: see [fault].
	cue chan struct{}
}

// wire is a link, and the lock of whoever troubles it.
type wire struct {
	*link.Link
	sync.Mutex
	// cue is set on the link from an agent to its own cluster.
	cue chan struct{}
}

// withRig runs work once every cluster runs a first commit.
func withRig(ctx context.Context, options Options, work func(context.Context, *rig) error) error {
	r := &rig{options: options, pruned: map[string]bool{}}
	defer r.cleanups.Run()
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if err := r.startSandbox(ctx); err != nil {
		return err
	}
	err := r.begin(ctx)
	if err == nil {
		err = work(ctx, r)
	}
	if err = cmp.Or(context.Cause(ctx), err, r.checkLogs()); err == nil {
		return nil
	}
	return fmt.Errorf("%w\n\nThe seed is %d. The latest events were:%s\n\nAll events are in chaos.log, beside the logs in %s",
		err, options.Seed, indent(r.journal.latest()), r.box.LogDir())
}

func (r *rig) startSandbox(ctx context.Context) (err error) {
	var routing sync.Mutex
	routes := map[*controlplane.Cluster][]*wire{}
	r.registry = &wire{Link: &link.Link{Name: "the registry"}}
	r.box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: r.options.Dir, Programs: r.options.Programs, Clusters: r.options.Clusters, Progress: r.options.Progress,
		WrapRegistry: r.registry.Wrap, Args: electionFlags(r.options.Lease),
		Route: func(client string, to *controlplane.Cluster) (string, error) {
			proxy, err := link.ToAPIServer(client, to)
			if err != nil {
				return "", err
			}
			r.cleanups.Add(proxy.Server.Close)
			routing.Lock()
			defer routing.Unlock()
			routes[to] = append(routes[to], &wire{Link: proxy})
			return "https://" + proxy.Server.Addr(), nil
		},
	})
	if err != nil {
		return err
	}
	r.cleanups.Add(r.box.Stop)
	r.registry.Server = r.box.Registry.Server
	r.programs = []*program{{Process: r.box.Controller}, {Process: r.box.Builder}}
	for _, cluster := range r.box.Clusters() {
		s := &server{Cluster: cluster, wires: routes[cluster.Cluster], agent: &program{Process: cluster.Agent, cue: make(chan struct{})}}
		// They were made in any order, and a seed must mean the same each time.
		slices.SortFunc(s.wires, func(a, b *wire) int { return strings.Compare(a.Name, b.Name) })
		for _, w := range s.wires {
			if w.Name == cluster.Agent.Name+" to "+cluster.Name {
				w.cue = s.agent.cue
			}
		}
		if cluster.ControllerManager != nil {
			s.managers = []*program{{Process: cluster.ControllerManager}}
		}
		r.servers, r.programs = append(r.servers, s), append(r.programs, s.agent)
		r.cleanups.Add(s.stopNodes)
	}
	return nil
}

func electionFlags(lease time.Duration) []string {
	if lease == 0 {
		return []string{"--leader-elect=false"}
	}
	return []string{
		"--leader-elect-lease-duration", lease.String(), "--leader-elect-renew-deadline", (lease * 2 / 3).String(),
		"--leader-elect-retry-period", min(lease/8, 2*time.Second).String(),
	}
}

func (r *rig) begin(ctx context.Context) (err error) {
	if r.journal.file, err = os.Create(filepath.Join(r.box.LogDir(), "chaos.log")); err != nil {
		return err
	}
	r.cleanups.Add(func() { _ = r.journal.file.Close() })
	r.git = &wire{Link: &link.Link{Name: "the git server"}}
	git, err := gitserver.Start(gitserver.Options{Dir: r.state("chaos-git"), Wrap: r.git.Wrap})
	if err != nil {
		return err
	}
	r.git.Server = git.Server
	r.cleanups.Add(git.Close)
	if err := r.startWatch(ctx); err != nil {
		return err
	}
	r.cleanups.Add(background(ctx, r.supervise))
	if err := r.startAuthor(ctx, git); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	for _, w := range r.wires() {
		if w.Requests() == 0 {
			return fmt.Errorf("nothing has gone through the link %q, so its faults would do nothing", w.Name)
		}
	}
	return nil
}

// background runs work until the function that it returns is called, which waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// supervise does a kubelet's work. A program may exit when it loses its Lease, or cannot reach its API server at start.
func (r *rig) supervise(ctx context.Context) {
	all := slices.Clone(r.programs)
	for _, s := range r.servers {
		all = append(all, s.managers...)
	}
	for wait.Pause(ctx, restartPause) == nil {
		for len(r.box.Deaths()) > 0 {
			death := <-r.box.Deaths()
			r.journal.note("%s exited: %.200s", death.Process.Name, death.Process.LogTail(1))
		}
		for _, p := range all {
			if !p.TryLock() {
				continue
			}
			// It may not become ready while a fault lasts.
			if p.Ready = nil; p.PID() == 0 {
				if err := p.Start(ctx); err != nil {
					r.fail(err)
				}
			}
			p.Unlock()
		}
	}
}

var crash = regexp.MustCompile(`(?mi)^.*(panic|fatal error:).*$`)

// checkLogs finds a crash that a restart or a recovery has hidden.
func (r *rig) checkLogs() (err error) {
	for _, p := range r.programs {
		log, readErr := os.ReadFile(p.Log)
		if err = errors.Join(err, readErr); crash.Match(log) {
			err = errors.Join(err, fmt.Errorf("%s holds: %s", p.Log, crash.Find(log)))
		}
	}
	return err
}

func (r *rig) apiWires() (all []*wire) {
	for _, s := range r.servers {
		all = append(all, s.wires...)
	}
	return all
}

func (r *rig) wires() []*wire { return append(r.apiWires(), r.registry, r.git) }

func (r *rig) state(name string) string { return filepath.Join(r.box.StateDir(), name) }

func (r *rig) say(format string, args ...any) {
	r.journal.note(format, args...)
	fmt.Fprintf(r.options.Progress, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}
