package agent

import (
	"fmt"
	"path"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/agent/release"
)

// finding is what a keeper last saw.
type finding struct {
	readiness.Verdict
	outcome *release.Outcome
	// err says why there is no verdict. After [release.ErrOutdated] the keeper has stopped.
	err error
	// unrepaired says why drift is left although it is to be corrected.
	unrepaired string
}

// line returns the status of the entry that the release was made for.
func (f *finding) line(entry hub.Entry) v1alpha1.EntryStatus {
	hide := f.outcome.Secrets.Redact
	if f.err != nil {
		return entry.Line(v1alpha1.StateNotReady, v1alpha1.ReasonObjectsNotReady, hide(f.err.Error()))
	}
	line := entry.Line(v1alpha1.StateReady, "", "")
	line.Objects = f.Objects
	for _, object := range f.Troubled {
		object.Namespace, object.Name, object.Message = hide(object.Namespace), hide(object.Name), hide(object.Message)
		if f.outcome.SecretsUnknown && object.State == v1alpha1.ObjectNotReady {
			object.Message = "is not ready"
		}
		line.Troubled = append(line.Troubled, object)
	}
	if len(line.Troubled) == 0 {
		return line
	}
	line.State, line.Reason, line.Message = v1alpha1.StateModified, v1alpha1.ReasonObjectsModified, hide(f.Trouble)
	if first := line.Troubled[0]; first.State == v1alpha1.ObjectNotReady {
		line.State, line.Reason = v1alpha1.StateNotReady, v1alpha1.ReasonObjectsNotReady
		if f.outcome.SecretsUnknown {
			line.Message = fmt.Sprintf("%s %s is not ready; look at it in the cluster", first.Kind, path.Join(first.Namespace, first.Name))
		}
	} else if f.unrepaired != "" {
		line.Message = hide(f.unrepaired) + fmt.Sprintf("; %s %s %s; stop what changes it, or name it in diff.comparePatches",
			first.Kind, path.Join(first.Namespace, first.Name), first.Message)
	}
	return line
}
