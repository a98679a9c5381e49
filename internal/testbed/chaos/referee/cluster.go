package referee

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Write is a change to a ConfigMap, Deployment or Secret in the apps' namespace.
type Write struct {
	// Key is RESOURCE/NAME.
	Key string
	// Object is nil for a deletion.
	Object runtime.Object
}

type release struct {
	app    string
	number int
}

// object is one of an app's objects, or a revision of its Helm release.
type object struct {
	release
	// revision is 0 but for a revision.
	revision int
	// state is a revision's status, or whether a Deployment is available.
	state string
}

const available = "available"

type cluster struct {
	Site
	objects map[string]object
	// newest is the last version that each app was given, and removed says that it has gone since.
	newest  map[string]int
	removed map[string]bool
	// hasRun holds each version that was whole and available at some moment.
	hasRun map[release]bool
}

func (c *cluster) forget() {
	c.objects, c.newest, c.removed = map[string]object{}, map[string]int{}, map[string]bool{}
}

// Reload gives a cluster's objects as a restore has left them. That is not judged.
func (r *Referee) Reload(site string, objects []Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clusters[site]
	c.forget()
	for _, write := range objects {
		c.put(write.Key, describe(write.Object))
	}
}

// Wrote judges a write to a cluster.
func (r *Referee) Wrote(site string, write Write) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clusters[site]
	if write.Object == nil {
		return r.deleted(c, write.Key)
	}
	next := describe(write.Object)
	_, existed := c.objects[write.Key]
	defer c.put(write.Key, next)
	switch newest := c.newest[next.app]; {
	case next.state == "uninstalling":
		return r.checkRemoval(c, next.app, write.Key+" is marked as uninstalling")
	case next.revision > 0:
	case !r.committed(next.app, next.number):
		return violation(OnlyVerified, "%s was given %s, whose content no commit has", site, write.Key)
	case write.Key != "configmaps/"+next.app:
	case next.number < newest || next.number == newest && c.removed[next.app]:
		return violation(NoGoingBack, "%s had version %d of %s, and was then given version %d", site, newest, next.app, next.number)
	case !existed:
		r.tally.Installs++
	case next.number > newest:
		r.tally.Upgrades++
	}
	return nil
}

func (r *Referee) deleted(c *cluster, key string) error {
	last, known := c.objects[key]
	delete(c.objects, key)
	_, name, _ := strings.Cut(key, "/")
	// Old revisions, hooks and the objects of earlier versions come and go.
	if !known || name != last.app && (last.revision == 0 || c.lastRevision(last.app).revision > 0) {
		return nil
	}
	err := r.checkRemoval(c, last.app, key+" was deleted")
	if err == nil && key == "configmaps/"+last.app {
		c.removed[last.app] = true
		r.tally.Removals++
	}
	return err
}

func (r *Referee) checkRemoval(c *cluster, app, sign string) error {
	if r.droppedSince(app, c.newest[app]) {
		return nil
	}
	return violation(NoUnaskedLoss, "on %s, %s, but every commit since version %d has %s", c.Name, sign, c.newest[app], app)
}

func describe(stored runtime.Object) (o object) {
	var name, number string
	switch typed := stored.(type) {
	case *corev1.ConfigMap:
		name, number = typed.Name, typed.Data["version"]
	case *appsv1.Deployment:
		name, number = typed.Name, typed.Spec.Template.Labels["version"]
		if typed.Status.ObservedGeneration == typed.Generation && typed.Status.AvailableReplicas > 0 &&
			!strings.HasSuffix(typed.Spec.Template.Spec.Containers[0].Image, brokenTag) {
			o.state = available
		}
	case *corev1.Secret:
		name, o.state = appOf(typed.Labels["name"]), typed.Labels["status"]
		o.revision, _ = strconv.Atoi(typed.Labels["version"]) // Any other Secret is then of no commit.
	}
	o.app, _, _ = strings.Cut(name, "-")
	o.number, _ = strconv.Atoi(number)
	return o
}

func (c *cluster) put(key string, o object) {
	if c.objects[key] = o; key == "configmaps/"+o.app {
		c.newest[o.app], c.removed[o.app] = o.number, false
	}
	if now := (release{o.app, c.newest[o.app]}); c.runs(now) {
		c.hasRun[now] = true
	}
}

func (c *cluster) lastRevision(app string) (last object) {
	for _, o := range c.objects {
		if o.app == app && o.revision > last.revision {
			last = o
		}
	}
	return last
}

// objectsOf returns the objects that a version has once it is available.
func objectsOf(r release) map[string]object {
	return map[string]object{
		"configmaps/" + r.app:                            {release: r},
		fmt.Sprintf("configmaps/%s-%d", r.app, r.number): {release: r},
		"deployments/" + r.app:                           {release: r, state: available},
	}
}

func (c *cluster) runs(r release) bool {
	for key, want := range objectsOf(r) {
		if c.objects[key] != want {
			return false
		}
	}
	return c.lastRevision(r.app).state == "deployed"
}

// Differences says how a cluster differs from the last commit.
func (r *Referee) Differences(site string) (differences []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, head, want := r.clusters[site], r.history[len(r.history)-1], map[string]object{}
	for app, version := range head {
		maps.Copy(want, objectsOf(release{app, version.Number}))
		if !c.runs(release{app, version.Number}) {
			differences = append(differences, fmt.Sprintf("version %d of %s does not run (it has version %d, and its last revision is %q)",
				version.Number, app, c.newest[app], c.lastRevision(app).state))
		}
	}
	for key, o := range c.objects {
		_, wanted := want[key]
		// Helm counts no hook as a part of its release.
		if wanted || strings.HasSuffix(key, "-hook") {
			continue
		}
		if o.revision == 0 || head[o.app] == (Version{}) {
			differences = append(differences, key+" is left over")
		} else if o != c.lastRevision(o.app) && o.state != "superseded" && o.state != "failed" {
			differences = append(differences, key+" is still "+o.state)
		}
	}
	slices.Sort(differences)
	return differences
}
