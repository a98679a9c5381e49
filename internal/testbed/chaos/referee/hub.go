package referee

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
)

type refusal struct {
	site, bundle string
	stamp        int64
}

// Reported judges a write to a record, Bundle or GitRepo. A report takes time to travel, so Ready is true if the
// cluster has run the whole version, available, at some moment up to now.
func (r *Referee) Reported(object runtime.Object) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch typed := object.(type) {
	case *v1alpha1.ClusterRecord:
		for _, c := range r.clusters {
			if c.RecordNamespace == typed.Namespace {
				err = r.checkRecord(c, typed)
			}
		}
	case *v1alpha1.Bundle:
		if typed.Spec.Artifact == nil {
			return nil
		}
		app, digest := appOf(typed.Name), typed.Spec.Artifact.Digest
		if _, known := r.versions[digest]; !known {
			r.versions[digest] = r.commits[typed.Labels[v1alpha1.CommitLabel]][app]
		}
		if isReady(typed, typed.Status.ObservedGeneration, typed.Status.Conditions) {
			err = r.checkWorkspace("the Bundle", typed, Apps{app: r.versions[digest]})
		}
	case *v1alpha1.GitRepo:
		if !isReady(typed, typed.Status.ObservedGeneration, typed.Status.Conditions) {
			return nil
		}
		if r.commits[typed.Status.Commit] == nil {
			return violation(NoFalseReady, "the GitRepo %s/%s is Ready at %q, which is no commit", typed.Namespace, typed.Name, typed.Status.Commit)
		}
		err = r.checkWorkspace("the GitRepo", typed, r.commits[typed.Status.Commit])
	}
	return err
}

func isReady(object metav1.Object, observed int64, conditions []v1alpha1.Condition) bool {
	for _, condition := range conditions {
		if condition.Type == v1alpha1.ConditionReady {
			return condition.Status == metav1.ConditionTrue && observed == object.GetGeneration()
		}
	}
	return false
}

func (r *Referee) checkRecord(c *cluster, record *v1alpha1.ClusterRecord) (err error) {
	for _, entry := range record.Spec.Entries {
		_, digest, _ := strings.Cut(entry.Artifact, "@")
		version, known := r.versions[digest]
		for _, line := range record.Status.Entries {
			switch {
			case line.Bundle != entry.Bundle || line.Stamp != entry.Stamp:
			case line.State == v1alpha1.StateReady:
				err = errors.Join(err, r.checkClaim(fmt.Sprintf("the entry of %s with the stamp %d", entry.Bundle, entry.Stamp), c, appOf(entry.Bundle), version))
			case known && version == Version{} && line.Reason != "" && !entry.Remove:
				r.refused[refusal{c.Name, entry.Bundle, entry.Stamp}] = true
			}
		}
	}
	return err
}

func (r *Referee) checkWorkspace(kind string, object metav1.Object, apps Apps) (err error) {
	for _, c := range r.clusters {
		if c.Workspace != object.GetNamespace() {
			continue
		}
		for app, version := range apps {
			err = errors.Join(err, r.checkClaim(fmt.Sprintf("%s %s/%s", kind, object.GetNamespace(), object.GetName()), c, app, version))
		}
	}
	return err
}

func (r *Referee) checkClaim(who string, c *cluster, app string, version Version) error {
	if r.tally.Claims++; c.hasRun[release{app, version.Number}] {
		return nil
	}
	return violation(NoFalseReady, "%s is Ready, but %s has never run version %d of %s", who, c.Name, version.Number, app)
}
