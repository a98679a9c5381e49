// Package optimistic makes patches that fail with a conflict, and so undo nobody's write, if the object has changed
// since it was read.
package optimistic

import "sigs.k8s.io/controller-runtime/pkg/client"

// MergeFrom returns a merge patch that applies only to the very version that before is.
func MergeFrom(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
