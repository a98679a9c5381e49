package release

import (
	"reflect"

	"helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// expires tells whether an object is a Job that the cluster deletes once it has finished.
func expires(object runtime.Object) bool {
	job, ok := object.(*unstructured.Unstructured)
	if !ok || job.GroupVersionKind().GroupKind().String() != "Job.batch" {
		return false
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil
}

// expiredJobs returns the Jobs of target that have run and gone, and that the upgrade does not change.
func expiredJobs(original, target kube.ResourceList) (expired kube.ResourceList, err error) {
	spec := func(job runtime.Object) any { return job.(*unstructured.Unstructured).Object["spec"] } // expires has checked.
	before := map[objectID]any{}
	for _, info := range original {
		if expires(info.Object) {
			before[idOf(info)] = spec(info.Object)
		}
	}
	for _, info := range target {
		if !expires(info.Object) || !reflect.DeepEqual(before[idOf(info)], spec(info.Object)) {
			continue
		}
		live, err := readLive(info)
		if err != nil {
			return nil, err
		}
		if live == nil {
			expired = append(expired, info)
		}
	}
	return expired, nil
}
