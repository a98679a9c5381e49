// Package referee judges what Fleet does by what git was told. It is shown every write to the hub and the clusters,
// and uses none of Fleet's logic.
package referee

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Rule is a promise that holds at every moment.
type Rule string

// The rules.
const (
	OnlyVerified  Rule = "nothing unverified is applied"
	NoUnaskedLoss Rule = "no release is removed unasked"
	NoFalseReady  Rule = "Ready is never claimed falsely"
	NoGoingBack   Rule = "no release goes back to an earlier commit"
)

// ViolationError is a breach of a rule.
type ViolationError struct {
	Rule   Rule
	Detail string
}

func (v *ViolationError) Error() string {
	return fmt.Sprintf("the rule that %s is broken: %s", v.Rule, v.Detail)
}

func violation(rule Rule, format string, args ...any) error {
	return &ViolationError{Rule: rule, Detail: fmt.Sprintf(format, args...)}
}

// Site says how the hub knows a cluster.
type Site struct {
	Name string
	// Workspace is the namespace of its Cluster and its GitRepo, and RecordNamespace that of its records.
	Workspace, RecordNamespace string
}

// Tally counts what a referee has seen, which shows how much a run has tried.
type Tally struct {
	Commits, Installs, Upgrades, Removals int
	// Claims counts the claims of Ready that were checked, and Refusals the entries with a forgery that an agent refused.
	Claims, Refusals int
}

// Referee is safe for concurrent use.
type Referee struct {
	mu       sync.Mutex
	history  []Apps
	commits  map[string]Apps
	clusters map[string]*cluster
	// versions holds what each digest that a Bundle has named is a version of. A forgery's is the zero Version.
	versions map[string]Version
	refused  map[refusal]bool
	tally    Tally
}

// New returns a referee of clusters that run nothing yet.
func New(sites []Site) *Referee {
	r := &Referee{commits: map[string]Apps{}, clusters: map[string]*cluster{}, versions: map[string]Version{}, refused: map[refusal]bool{}}
	for _, site := range sites {
		r.clusters[site.Name] = &cluster{Site: site, hasRun: map[release]bool{}}
		r.clusters[site.Name].forget()
	}
	return r
}

// Commit calls push, which returns the ID of a commit that holds apps. Nothing is judged meanwhile, so no write can
// come before the commit that explains it.
func (r *Referee) Commit(apps Apps, push func() (string, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := push()
	if err == nil {
		r.commits[id] = maps.Clone(apps)
		r.history = append(r.history, r.commits[id])
	}
	return err
}

// Forged says that no commit gives a digest.
func (r *Referee) Forged(digest string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions[digest] = Version{}
}

// Tally returns the counts so far.
func (r *Referee) Tally() Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Commits, r.tally.Refusals = len(r.history), len(r.refused)
	return r.tally
}

// committed tells whether a commit made this version.
func (r *Referee) committed(app string, number int) bool {
	return number >= 1 && number <= len(r.history) && r.history[number-1][app].Number == number
}

// droppedSince tells whether a commit after a version lacks its app.
func (r *Referee) droppedSince(app string, number int) bool {
	return slices.ContainsFunc(r.history[min(number, len(r.history)):], func(apps Apps) bool { return apps[app] == Version{} })
}
