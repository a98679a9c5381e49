package release

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"helm.sh/helm/v3/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleet/fleet/internal/bundle/render"
)

// notedView notes that a template has called lookup.
type notedView struct {
	render.Cluster
	lookedUp *bool
}

// Lookup implements [render.Cluster].
func (v notedView) Lookup(ctx context.Context, query render.Query) (map[string]any, error) {
	*v.lookedUp = true
	return v.Cluster.Lookup(ctx, query)
}

// refusedForGood tells whether Helm failed over an object that is invalid in itself, or whose namespace is missing,
// which it then names. A refused patch may hang on the live object, as with an immutable field, so the API server is
// asked whether it would refuse to create the object for the same cause.
func (d *deployment) refusedForGood(ctx context.Context, targets kube.ResourceList, failure string) (permanent bool, namespace string) {
	for _, info := range targets {
		object, ok := info.Object.(*unstructured.Unstructured)
		if !ok || !strings.Contains(failure, object.GetKind()) && !strings.Contains(failure, `namespaces "`+info.Namespace+`"`) {
			continue
		}
		_, err := d.deployer.objects.Resource(info.Mapping.Resource).Namespace(info.Namespace).Create(ctx, object,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		refusal, refused := errors.AsType[*apierrors.StatusError](err)
		switch {
		case !refused:
		case apierrors.IsNotFound(err) && strings.Contains(failure, err.Error()) && strings.HasPrefix(err.Error(), "namespaces "):
			return true, info.Namespace
		case invalidInItself(refusal.ErrStatus, failure):
			return true, ""
		}
	}
	return false, ""
}

// invalidInItself tells whether the API server's own validation refused an object, for a cause that failure gives too.
// What admission says, and which ports and addresses are free, may change unseen.
func invalidInItself(refusal metav1.Status, failure string) bool {
	switch message := refusal.Message; {
	case strings.Contains(message, "admission webhook") || strings.Contains(message, "AdmissionPolicy"):
		return false
	case refusal.Code == http.StatusBadRequest:
		return strings.Contains(message, "cannot be handled as") && strings.Contains(failure, message[strings.LastIndex(message, ": ")+1:])
	case refusal.Code != http.StatusUnprocessableEntity || refusal.Details == nil:
		return false
	}
	for _, cause := range refusal.Details.Causes {
		if cause.Field != "" && !strings.Contains(cause.Message, "allocat") && strings.Contains(failure, cause.Message) {
			return true
		}
	}
	return false
}
