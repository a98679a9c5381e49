package v1alpha1

import "strings"

// Undo pins a Bundle to an earlier revision for as long as its spec names one digest.
//
// +kubebuilder:object:generate=false
type Undo struct {
	// Revision names the ControllerRevision to run.
	Revision string
	// While is the digest in the Bundle's spec that is undone.
	While string
}

// String returns the value of [UndoAnnotation].
func (u Undo) String() string { return u.Revision + " " + u.While }

// ParseUndo is the reverse of [Undo.String].
func ParseUndo(annotation string) Undo {
	revision, while, _ := strings.Cut(annotation, " ")
	return Undo{Revision: revision, While: while}
}

// UndoUnseen is true if the status does not yet show that an undo has begun or ended. Neither changes the generation.
func (b *Bundle) UndoUnseen() bool {
	undo, status := ParseUndo(b.Annotations[UndoAnnotation]), b.Status.Rollout
	holds := b.Spec.Artifact != nil && undo.While == b.Spec.Artifact.Digest
	return (holds || status.UndoneTo != "") && undo.Revision != status.Target
}
