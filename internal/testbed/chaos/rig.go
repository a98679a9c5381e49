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
	score   score

	// servers holds the hub first.
	servers             []*server
	registry            *registryServer
	git                 *wire
	controller, builder *program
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
	// role is what it is one of, such as "an agent".
	role string
	// cue is that of the wire to its own cluster.
	cue <-chan struct{}
}

// revive starts the program unless it runs, for a caller that holds its lock.
func (p *program) revive(ctx context.Context) error {
	// It may not become ready while a fault lasts.
	if p.Ready = nil; p.PID() != 0 {
		return nil
	}
	return p.Start(ctx)
}

// wire is a link, and the lock of whoever troubles it.
type wire struct {
	*link.Link
	sync.Mutex
	// leadsTo is the kind of its server.
	leadsTo string
}

// withRig runs work once every cluster runs a first commit. If all goes well, it prints work's result.
func withRig(ctx context.Context, options Options, work func(context.Context, *rig) (string, error)) error {
	r := &rig{options: options, pruned: map[string]bool{}}
	defer r.cleanups.Run()
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if err := r.startSandbox(ctx); err != nil {
		return err
	}
	var result string
	err := r.begin(ctx)
	if err == nil {
		result, err = work(ctx, r)
	}
	if err = cmp.Or(context.Cause(ctx), err, r.checkLogs()); err == nil {
		r.say("Passed with the seed %d: %s", options.Seed, result)
		return nil
	}
	return fmt.Errorf("%w\n\nThe seed is %d. The latest events were:%s\n\nAll events are in chaos.log, beside the logs in %s",
		err, options.Seed, indent(r.journal.latest()), r.box.LogDir())
}

func (r *rig) startSandbox(ctx context.Context) (err error) {
	var routing sync.Mutex
	routes := map[*controlplane.Cluster][]*wire{}
	if r.registry, err = r.newRegistry(); err != nil {
		return err
	}
	r.box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: r.options.Dir, Programs: r.options.Programs, Clusters: r.options.Clusters, Progress: r.options.Progress,
		WrapRegistry: r.registry.inPlaceOf, Args: electionFlags(r.options.Lease), AgentArgs: r.options.agentArgs,
		Route: func(client string, to *controlplane.Cluster) (string, error) {
			proxy, err := link.ToAPIServer(client, to)
			if err != nil {
				return "", err
			}
			r.cleanups.Add(proxy.Server.Close)
			routing.Lock()
			defer routing.Unlock()
			routes[to] = append(routes[to], &wire{Link: proxy, leadsTo: "an API server"})
			return "https://" + proxy.Server.Addr(), nil
		},
	})
	if err != nil {
		return err
	}
	r.cleanups.Add(r.box.Stop)
	for _, cluster := range r.box.Clusters() {
		s := &server{Cluster: cluster, wires: routes[cluster.Cluster]}
		// They were made in any order, and a seed must mean the same each time.
		slices.SortFunc(s.wires, func(a, b *wire) int { return strings.Compare(a.Name, b.Name) })
		s.agent = s.program(cluster.Agent, "an agent")
		if cluster.ControllerManager != nil {
			s.managers = []*program{{Process: cluster.ControllerManager}}
		}
		r.servers = append(r.servers, s)
		r.cleanups.Add(s.stopNodes)
	}
	r.controller, r.builder = r.servers[0].program(r.box.Controller, "the controller"), r.servers[0].program(r.box.Builder, "the builder")
	return r.startRegistry(ctx)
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
	r.git = &wire{Link: link.New("the git server"), leadsTo: "git"}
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
	all := r.programs()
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
			if err := p.revive(ctx); err != nil {
				r.fail(err)
			}
			p.Unlock()
		}
	}
}

var crash = regexp.MustCompile(`(?mi)^.*(panic|fatal error:).*$`)

// checkLogs finds a crash that a restart or a recovery has hidden.
func (r *rig) checkLogs() (err error) {
	for _, p := range r.programs() {
		log, readErr := os.ReadFile(p.Log)
		if err = errors.Join(err, readErr); crash.Match(log) {
			err = errors.Join(err, fmt.Errorf("%s holds: %s", p.Log, crash.Find(log)))
		}
	}
	return err
}

func (r *rig) agents() (all []*program) {
	for _, s := range r.servers {
		all = append(all, s.agent)
	}
	return all
}

// programs returns Fleet's.
func (r *rig) programs() []*program {
	return append([]*program{r.controller, r.builder}, r.agents()...)
}

func (r *rig) apiWires() (all []*wire) {
	for _, s := range r.servers {
		all = append(all, s.wires...)
	}
	return all
}

func (r *rig) wires() []*wire { return append(r.apiWires(), r.registry.wire, r.git) }

func (r *rig) state(name string) string { return filepath.Join(r.box.StateDir(), name) }

func (r *rig) say(format string, args ...any) {
	r.journal.note(format, args...)
	fmt.Fprintf(r.options.Progress, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}
