package readiness

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Ref names an object.
type Ref struct {
	Resource        schema.GroupVersionResource
	Kind            string
	Namespace, Name string
}

// String returns the kind and NAMESPACE/NAME.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// APIRef returns the name as a status holds it.
func (r Ref) APIRef() v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{APIVersion: r.Resource.GroupVersion().String(), Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// describeCommand returns the command that shows the object and its events.
func (r Ref) describeCommand() string {
	if r.Namespace == "" {
		return fmt.Sprintf("kubectl describe %s %s", r.Resource.GroupResource(), r.Name)
	}
	return fmt.Sprintf("kubectl -n %s describe %s %s", r.Namespace, r.Resource.GroupResource(), r.Name)
}

// Object is an object of a release.
type Object struct {
	Ref
	// Written is what the release's write returned. It is zero if this process made no write.
	Written Version
	// Optional is set if the object may be missing, and Expires if it is a Job that goes once it has finished.
	Optional, Expires bool
}

// Version is one state of an object.
type Version struct {
	ResourceVersion string
	Generation      int64
}

// VersionOf returns an object's version.
func VersionOf(object metav1.Object) Version {
	return Version{ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration()}
}

// reached tells whether v is at or past floor. Resource versions also order the kinds that have no generation, and
// an object that was made anew; an aggregated API's may be unordered, which leaves the generation.
func (v Version) reached(floor Version) bool {
	if order, err := resourceversion.CompareResourceVersion(v.ResourceVersion, floor.ResourceVersion); err == nil {
		return order >= 0
	}
	return v.Generation >= floor.Generation
}
