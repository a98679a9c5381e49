// Package readiness owns the question whether a release's objects are healthy. It answers from watches that see
// only objects with Fleet's and Helm's labels.
package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// troubleOf says why an object is not ready, and is empty if it is. A condition that has all the fields of one map in
// ignored does not count.
func troubleOf(object *unstructured.Unstructured, ignored []map[string]string) string {
	object, conditions := withoutIgnored(object, ignored)
	result, err := status.Compute(object)
	if err != nil {
		return "its status cannot be read: " + err.Error()
	}
	var causes []string
	if result.Status != status.CurrentStatus {
		causes = append(causes, cmp.Or(result.Message, result.Status.String()))
	}
	if i := slices.IndexFunc(conditions, condition.troubled); i >= 0 && !finishedPod(object) {
		causes = append(causes, conditions[i].String())
	}
	if lacksAddress(object) {
		causes = append(causes, "its load balancer has no address yet")
	}
	if phase(object) == "Failed" && object.GetKind() == "Pod" && len(causes) == 0 {
		causes = append(causes, "it has failed")
	}
	if len(causes) == 2 && strings.Contains(causes[1], causes[0]) {
		return causes[1]
	}
	return strings.Join(causes, ", and ")
}

// condition holds the fields of one status condition as text.
type condition map[string]string

func (c condition) has(fields map[string]string) bool {
	for key, value := range fields {
		if c[key] != value {
			return false
		}
	}
	return len(fields) > 0
}

func (c condition) troubled() bool {
	if c["reason"] == "Error" {
		return true
	}
	switch c["type"] {
	case "Stalled", "Failed", "Reconciling":
		return c["status"] == "True"
	case "Ready", "Available", "Completed":
		return c["status"] == "False"
	case "ScalingActive":
		// An autoscaler rests while its target is scaled to zero.
		return c["status"] != "True" && c["reason"] != "ScalingDisabled"
	case "Active", "Installed", "Deployed", "Initialized", "Provisioned", "AbleToScale",
		"Created", "Downloaded", "Registered", "Updated", "PodScheduled", "Established", "Built", "Published", "Refreshed", "Saved",
		"AgentDeployed", "BackingNamespaceCreated", "CertsGenerated", "ConfigOK", "CreatorMadeOwner", "DefaultNamespaceAssigned",
		"DefaultProjectCreated", "DockerProvisioned", "EtcdUp", "BootstrapReady", "InfrastructureReady", "NodeHealthy":
		return c["status"] == "False" || c["status"] == "Unknown"
	}
	return false
}

func (c condition) String() string {
	text := fmt.Sprintf("its condition %s is %s", c["type"], c["status"])
	if detail := cmp.Or(c["message"], c["reason"]); detail != "" {
		text += " (" + detail + ")"
	}
	return text
}

// withoutIgnored returns the object less its ignored conditions, and the others. It leaves the original alone.
func withoutIgnored(object *unstructured.Unstructured, ignored []map[string]string) (*unstructured.Unstructured, []condition) {
	objectStatus, _ := object.Object["status"].(map[string]any)
	all, _ := objectStatus["conditions"].([]any)
	var conditions []condition
	kept := []any{}
	for _, item := range all {
		fields, _ := item.(map[string]any)
		c := condition{}
		for key, value := range fields {
			c[key] = fmt.Sprint(value)
		}
		if !slices.ContainsFunc(ignored, c.has) {
			conditions, kept = append(conditions, c), append(kept, item)
		}
	}
	if len(kept) == len(all) {
		return object, conditions
	}
	top, trimmed := maps.Clone(object.Object), maps.Clone(objectStatus)
	top["status"], trimmed["conditions"] = trimmed, kept
	return &unstructured.Unstructured{Object: top}, conditions
}

func phase(object *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return value
}

// finishedPod is true for a Pod that did its work, after which its Ready condition is False.
func finishedPod(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && object.GetKind() == "Pod" && phase(object) == "Succeeded"
}

func lacksAddress(object *unstructured.Unstructured) bool {
	if object.GetAPIVersion() != "v1" || object.GetKind() != "Service" {
		return false
	}
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "type")
	addresses, _, _ := unstructured.NestedSlice(object.Object, "status", "loadBalancer", "ingress")
	return kind == "LoadBalancer" && len(addresses) == 0
}
