package sweep

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Guard keeps a sweep from deleting what a build has just found in the registry and is about to name. The zero value
// works. It goes by the namespace and name of what is built, which also name its repository.
type Guard struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*guarded
	// ended counts the builds that have ended.
	ended uint64
}

type guarded struct {
	// Builds share the lock, and a sweep holds it alone.
	sync.RWMutex
	// lastBuild and set belong to Guard.mu. The source's status may not name that set yet.
	lastBuild uint64
	set       string
}

func (g *Guard) of(name types.NamespacedName) *guarded {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byName == nil {
		g.byName = map[types.NamespacedName]*guarded{}
	}
	if g.byName[name] == nil {
		g.byName[name] = &guarded{}
	}
	return g.byName[name]
}

// Build is called before anything is published, and end once the Bundles are written, with the set if there is one.
func (g *Guard) Build(name types.NamespacedName) (end func(set string)) {
	repository := g.of(name)
	repository.RLock()
	return func(set string) {
		defer repository.RUnlock()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.ended++
		if repository.lastBuild = g.ended; set != "" {
			repository.set = set
		}
	}
}

// now returns a moment to give to sweep.
func (g *Guard) now() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ended
}

// sweep calls remove while no build can start, unless one is running or has ended since a moment.
func (g *Guard) sweep(name types.NamespacedName, since uint64, remove func(lastSet string)) {
	repository := g.of(name)
	if !repository.TryLock() {
		return
	}
	defer repository.Unlock()
	g.mu.Lock()
	built, set := repository.lastBuild > since, repository.set
	g.mu.Unlock()
	if !built {
		remove(set)
	}
}
