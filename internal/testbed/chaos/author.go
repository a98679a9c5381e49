package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/gitserver"
)

// The steady apps are only ever upgraded. The passing ones also come and go.
const (
	steadyApp   = "a"
	steadyApps  = steadyApp + " b"
	passingApps = "c d e f"
)

// author makes the commits.
type author struct {
	repo    *gitserver.Repo
	random  *rand.Rand
	referee *referee.Referee
	journal *journal

	// mu guards the rest while commits flow.
	mu sync.Mutex
	// apps is what the commit head holds, and number counts the commits.
	apps   referee.Apps
	head   string
	number int
	// visitor is an app that the hub's backup lacks.
	visitor string
	// quiet is set from the last call until commits flow again.
	quiet atomic.Bool
}

// startAuthor pushes the first commit, and has a GitRepo in each workspace follow the repository.
func (r *rig) startAuthor(ctx context.Context, git *gitserver.Server) error {
	repo, err := git.NewRepo(ctx, referee.Name)
	if err != nil {
		return err
	}
	r.author = &author{repo: repo, random: rand.New(rand.NewPCG(r.options.Seed, 0)), referee: r.referee, journal: &r.journal, apps: referee.Apps{}}
	err = r.author.edit(ctx, func(apps referee.Apps) {
		for app := range strings.FieldsSeq(steadyApps + " " + passingApps) {
			apps[app] = r.author.nextVersion()
		}
	})
	for _, workspace := range r.workspaces() {
		err = errors.Join(err, r.box.Hub.Client.Create(ctx, &v1alpha1.GitRepo{
			ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: referee.Name},
			Spec: v1alpha1.GitRepoSpec{
				Repo: repo.URL, PollingInterval: &metav1.Duration{Duration: time.Second},
				Targets: []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}},
			},
		}))
	}
	return err
}

func (r *rig) workspaces() (names []string) {
	for _, s := range r.servers {
		names = append(names, s.ID.Namespace)
	}
	return slices.Compact(names)
}

func (a *author) nextVersion() referee.Version { return referee.Version{Number: a.number + 1} }

// flow commits at a mean pace until lastCall is closed. One more commit then mends all that is broken.
func (a *author) flow(ctx context.Context, pace time.Duration, lastCall <-chan struct{}) error {
	a.quiet.Store(false)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(upTo(a.random, 2*pace)):
			if err := a.edit(ctx, a.change); err != nil {
				return err
			}
		case <-lastCall:
			a.quiet.Store(true)
			return a.edit(ctx, func(apps referee.Apps) {
				a.change(apps)
				a.mend(apps)
			})
		}
	}
}

// change installs, upgrades, breaks or removes one or two apps.
func (a *author) change(next referee.Apps) {
	names := strings.Fields(steadyApps + " " + passingApps)
	for range 2 {
		app, version := names[a.random.IntN(len(names))], a.nextVersion()
		version.Broken = a.random.IntN(8) == 0
		if _, present := a.apps[app]; present && strings.Contains(passingApps, app) && a.random.IntN(2) == 0 {
			delete(next, app)
		} else {
			next[app] = version
		}
	}
}

// mend upgrades steadyApp, and each app that is broken.
func (a *author) mend(apps referee.Apps) {
	for app, version := range apps {
		if version.Broken || app == steadyApp {
			apps[app] = a.nextVersion()
		}
	}
}

// replaceVisitor drops the visitor, and adds an app with a name that no commit has had. After a backup, that makes one
// which the backup lacks. During a restore, it makes that one an orphan, since the hub never hears of it again.
func (a *author) replaceVisitor(ctx context.Context) error {
	if a.quiet.Load() {
		return nil
	}
	return a.edit(ctx, func(apps referee.Apps) {
		delete(apps, a.visitor)
		a.visitor = fmt.Sprint("v", a.nextVersion().Number)
		apps[a.visitor] = a.nextVersion()
	})
}

// edit commits a change to the apps.
func (a *author) edit(ctx context.Context, change func(referee.Apps)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := maps.Clone(a.apps)
	change(next)
	return a.commit(ctx, next)
}

func (a *author) commit(ctx context.Context, next referee.Apps) (err error) {
	files, changes := gitserver.Files{}, []string{}
	for app := range a.apps {
		if _, stays := next[app]; !stays {
			changes, err = append(changes, "removes "+app), errors.Join(err, a.repo.Remove(app))
		}
	}
	for app, version := range next {
		if version == a.apps[app] {
			continue
		}
		maps.Copy(files, version.Files(app))
		if changes = append(changes, "sets "+app); version.Broken {
			changes[len(changes)-1] += " (broken)"
		}
	}
	if err != nil {
		return err
	}
	slices.Sort(changes)
	a.apps, a.number = next, a.number+1
	err = a.referee.Commit(next, func() (_ string, err error) {
		a.head, err = a.repo.Push(ctx, fmt.Sprint("Commit ", a.number), files)
		return a.head, err
	})
	a.journal.note("commit %d, %.7s: %s", a.number, a.head, strings.Join(changes, ", "))
	return err
}
