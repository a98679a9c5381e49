package agent_test

import (
	"fmt"
	"strings"
)

// files is a bundle's directory.
type files map[string]string

func configMap(name, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata: { %s }\n", name, data)
}

// raw returns a bundle of manifests.
func raw(options string, manifests ...string) files {
	return files{"fleet.yaml": options, "objects.yaml": strings.Join(manifests, "")}
}

// chart returns a bundle that is a chart with one template.
func chart(options string, template ...string) files {
	return files{
		"fleet.yaml": options, "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.2.3}",
		"templates/objects.yaml": strings.Join(template, ""),
	}
}

func deployment(name, tag string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: "example.com/web:%s"}]}
`, name, tag)
}

// hook returns a ConfigMap that Helm makes on the given events.
func hook(name, events string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {helm.sh/hook: %q}}, data: {ran: %[2]q}}\n", name, events)
}

// rejected is an object that the API server refuses, and that Helm writes after ConfigMaps.
const rejected = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}\n"

func crd(kind, note string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.$NS.example.com, labels: {note: %[3]s}}
spec:
  group: $NS.example.com
  names: {kind: %[2]s, plural: %[1]ss}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind), kind, note)
}

func custom(kind, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: $NS.example.com/v1, kind: %s, metadata: {name: one}, spec: {%s}}\n", kind, spec)
}

const crdKind = "apiextensions.k8s.io/v1 CustomResourceDefinition"

func job(name, annotations string) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/job}]}}}}
`, name, annotations)
}
