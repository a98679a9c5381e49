package render

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v2"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleet/fleet/internal/text"
)

// Object is a Kubernetes object, and where it was written.
type Object struct {
	unstructured.Unstructured
	// File is the manifest, template or kustomization that gave the object.
	File string
	// Line is the object's line in File, or 0 if it was generated.
	Line int
}

func (o Object) place() place { return place{File: o.File, Line: o.Line} }

// describe names the object in a message.
func (o Object) describe() string {
	return fmt.Sprintf("%s %q", o.GetKind(), o.GetName()+o.GetGenerateName())
}

func (o Object) isHook() bool {
	_, found := o.GetAnnotations()[release.HookAnnotation]
	return found
}

// Manifest writes objects as a stream of YAML documents, as a Helm release stores them.
func Manifest(objects []Object) ([]byte, error) {
	var stream bytes.Buffer
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", object.describe(), err)
		}
		fmt.Fprintf(&stream, "---\n# Source: %s\n%s", text.Line(object.File, maxMessageBytes), document)
		// Helm trims each document, which would cut the line ends off a text that stands last.
		if bytes.Contains(document, []byte(" |")) && !strings.HasSuffix(string(document), "\n...\n") {
			stream.WriteString("# End\n")
		}
	}
	return stream.Bytes(), nil
}
