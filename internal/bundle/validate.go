package bundle

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/images"
)

// layer is the base or one customization, and where it was written.
type layer struct {
	*v1alpha1.Options
	at field
	// customization is nil for the base.
	customization *v1alpha1.Customization
}

// validator checks what a config says, without looking at files.
type validator struct {
	findings findings
}

func validate(config *Config, layers []layer) findings {
	var v validator
	top := layers[0].at
	v.name(top.key("name"), config.Name, validation.IsDNS1123Subdomain)
	v.labels(top.key("labels"), config.Labels)
	v.annotations(top.key("annotations"), config.Annotations)
	if mode := config.TargetCustomizationMode; mode != "" {
		v.oneOf(top.key("targetCustomizationMode"), string(mode), string(v1alpha1.FirstMatch), string(v1alpha1.AllMatches))
	}
	for i, target := range config.OverrideTargets {
		v.criteria(top.key("overrideTargets").item(i), target.Criteria)
	}
	for i, dependency := range config.DependsOn {
		v.dependency(top.key("dependsOn").item(i), dependency)
	}
	for i, image := range config.Images {
		if err := images.CheckListed(image); err != nil {
			v.findings.add(top.key("images").item(i).invalid("is not valid: %s", err))
		}
	}
	for i, scan := range config.ImageScans {
		v.imageScan(top.key("imageScans").item(i), scan)
	}
	if config.RolloutStrategy != nil {
		v.rollout(top.key("rolloutStrategy"), config.RolloutStrategy)
	}
	for _, l := range layers {
		v.options(l)
		v.differences(layers[0], l)
	}
	v.customizations(layers[1:], config.TargetCustomizationMode)
	return v.findings
}

func (v *validator) name(at field, name string, check func(string) []string) {
	if faults := check(name); name != "" && len(faults) > 0 {
		cause, _, _ := strings.Cut(faults[0], " (e.g.")
		v.findings.add(at.invalid("%q is not valid: %s", name, cause))
	}
}

func (v *validator) labels(at field, labels map[string]string) {
	v.annotations(at, labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		v.name(at.key(key), labels[key], validation.IsValidLabelValue)
	}
}

func (v *validator) annotations(at field, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		v.name(at.key(key), cmp.Or(key, " "), validation.IsQualifiedName)
	}
}

func (v *validator) oneOf(at field, word string, choices ...string) {
	if !slices.Contains(choices, word) {
		v.findings.add(at.invalid("%q is not known; %s", word, didYouMean(word, choices, "use one of "+strings.Join(choices, ", "))))
	}
}

func (v *validator) selector(at field, selector *metav1.LabelSelector) {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		v.findings.add(at.invalid("is not a valid selector: %w", err))
	}
}

func (v *validator) dependency(at field, dependency v1alpha1.Dependency) {
	if dependency.Name == "" && dependency.Selector == nil {
		v.findings.add(at.invalid("needs a name or a selector"))
	}
	v.selector(at.key("selector"), dependency.Selector)
	for i, state := range dependency.AcceptedStates {
		v.oneOf(at.key("acceptedStates").item(i), string(state), AcceptableStates()...)
	}
}

// AcceptableStates lists what a dependency's acceptedStates may hold.
func AcceptableStates() []string {
	return []string{
		string(v1alpha1.StateReady), string(v1alpha1.StateNotReady), string(v1alpha1.StatePending), string(v1alpha1.StateOutOfSync),
		string(v1alpha1.StateModified), string(v1alpha1.StateWaitApplied), string(v1alpha1.StateErrApplied),
	}
}

func (v *validator) imageScan(at field, scan ImageScan) {
	switch {
	case scan.Image == "":
		v.findings.add(at.warn(ReasonIgnoredField, "has no image, and is ignored; set image, or remove the entry"))
	case scan.TagName == "":
		v.findings.add(at.invalid("needs a tagName"))
	default:
		v.findings.add(at.note(v1alpha1.ReasonImageScanOff, "takes effect only in a GitRepo, on a hub whose builder has --imagescan"))
	}
}

var amount = regexp.MustCompile(`^([0-9]+(\.[0-9]+)?%|[0-9]*[1-9][0-9]*)$`)

func (v *validator) rollout(at field, rollout *v1alpha1.RolloutStrategy) {
	check := func(at field, value *intstr.IntOrString) {
		if value != nil && value.Type == intstr.String && !amount.MatchString(value.StrVal) {
			v.findings.add(at.invalid("must be a whole number or a percentage such as 25%%, not %q", value.StrVal))
		}
	}
	check(at.key("maxUnavailable"), rollout.MaxUnavailable)
	check(at.key("maxUnavailablePartitions"), rollout.MaxUnavailablePartitions)
	check(at.key("autoPartitionSize"), rollout.AutoPartitionSize)
	if rollout.OnFailure != "" {
		v.oneOf(at.key("onFailure"), string(rollout.OnFailure), string(v1alpha1.StopOnFailure), string(v1alpha1.RollbackOnFailure))
	}
	const mostPartitions = 64 // A Bundle holds no more.
	if len(rollout.Partitions) > mostPartitions {
		v.findings.add(at.key("partitions").invalid("has more than %d entries; join some", mostPartitions))
	}
	for i, partition := range rollout.Partitions {
		check(at.key("partitions").item(i).key("maxUnavailable"), partition.MaxUnavailable)
		v.criteria(at.key("partitions").item(i), partition.Criteria)
	}
}

func (v *validator) options(l layer) {
	v.name(l.at.key("namespace"), l.Namespace, validation.IsDNS1123Label)
	v.name(l.at.key("defaultNamespace"), l.DefaultNamespace, validation.IsDNS1123Label)
	v.name(l.at.key("serviceAccount"), l.ServiceAccount, validation.IsDNS1123Subdomain)
	v.labels(l.at.key("namespaceLabels"), l.NamespaceLabels)
	for _, key := range slices.Sorted(maps.Keys(l.NamespaceLabels)) {
		if strings.HasPrefix(key, "pod-security.kubernetes.io/") {
			v.findings.add(l.at.key("namespaceLabels", key).note(v1alpha1.ReasonUnsupportedField,
				"is not set, since it decides what pods may do; label the namespace in the cluster, or put the Namespace in the bundle"))
		}
	}
	if l.CorrectDrift != nil && l.CorrectDrift.KeepFailHistory {
		v.findings.add(l.at.key("correctDrift", "keepFailHistory").note(v1alpha1.ReasonUnsupportedField,
			"changes nothing, since a correction makes no Helm revision; remove it"))
	}
	v.annotations(l.at.key("namespaceAnnotations"), l.NamespaceAnnotations)
	for i, resource := range l.DownstreamResources {
		at := l.at.key("downstreamResources").item(i)
		if kind := strings.ToLower(resource.Kind); kind != "secret" && kind != "configmap" || resource.Name == "" {
			v.findings.add(at.invalid("needs a name, and the kind Secret or ConfigMap"))
		}
	}
	if l.Diff != nil {
		for i, patch := range l.Diff.ComparePatches {
			v.comparePatch(l.at.key("diff", "comparePatches").item(i), patch)
		}
	}
	if l.Helm != nil {
		v.helm(l.at.key("helm"), l.Helm)
	}
}

func (v *validator) comparePatch(at field, patch v1alpha1.ComparePatch) {
	pointer := func(at field, pointer string) {
		if !strings.HasPrefix(pointer, "/") {
			v.findings.add(at.warn(ReasonInvalidField, "%q matches nothing; write a JSON Pointer such as /spec/replicas", pointer))
		}
	}
	for i, written := range patch.JSONPointers {
		pointer(at.key("jsonPointers").item(i), written)
	}
	operations := []string{"add", "remove", "replace", "move", "copy", "test", "ignore"}
	for i, operation := range patch.Operations {
		at := at.key("operations").item(i)
		if !slices.Contains(operations, operation.Op) {
			v.findings.add(at.key("op").warn(ReasonInvalidField, "%q is not known; %s", operation.Op, didYouMean(operation.Op, operations, "use remove or ignore")))
		} else if operation.Op != "ignore" {
			pointer(at.key("path"), operation.Path)
		}
	}
}

func (v *validator) helm(at field, helm *v1alpha1.HelmOptions) {
	const longestRelease = 53
	v.name(at.key("releaseName"), helm.ReleaseName, func(name string) []string {
		if len(name) > longestRelease {
			return []string{validation.MaxLenError(longestRelease)}
		}
		return validation.IsDNS1123Subdomain(name)
	})
	for i, from := range helm.ValuesFrom {
		at := at.key("valuesFrom").item(i)
		if from.ConfigMapKeyRef == nil && from.SecretKeyRef == nil {
			v.findings.add(at.warn(ReasonIgnoredField, "names nothing, and is ignored; set configMapKeyRef or secretKeyRef"))
		}
		for key, ref := range map[string]*v1alpha1.KeyRef{"configMapKeyRef": from.ConfigMapKeyRef, "secretKeyRef": from.SecretKeyRef} {
			if ref != nil && ref.Name == "" {
				v.findings.add(at.key(key).invalid("needs a name"))
			}
		}
	}
}

// differences notes what takes effect here and does not in Rancher Fleet.
func (v *validator) differences(base, l layer) {
	note := func(at field, applies bool) {
		if applies {
			v.findings.add(at.note(ReasonDiffersFromFleet, "takes effect here, though Rancher Fleet ignores it; remove it if that is not meant"))
		}
	}
	note(l.at.key("deleteNamespace"), isTrue(l.DeleteNamespace))
	if l.customization == nil {
		return
	}
	turnsOff := func(base, over *bool) bool { return isTrue(base) && over != nil && !*over }
	note(l.at.key("keepResources"), turnsOff(base.KeepResources, l.KeepResources))
	note(l.at.key("deleteCRDResources"), isTrue(l.DeleteCRDResources) && !isTrue(base.DeleteCRDResources))
	if base.Helm == nil || l.Helm == nil {
		return
	}
	helm := l.at.key("helm")
	note(helm.key("force"), turnsOff(base.Helm.Force, l.Helm.Force))
	note(helm.key("atomic"), turnsOff(base.Helm.Atomic, l.Helm.Atomic))
	note(helm.key("takeOwnership"), turnsOff(base.Helm.TakeOwnership, l.Helm.TakeOwnership))
	note(helm.key("disablePreProcess"), turnsOff(base.Helm.DisablePreProcess, l.Helm.DisablePreProcess))
	note(helm.key("waitForJobs"), turnsOff(base.Helm.WaitForJobs, l.Helm.WaitForJobs))
	note(helm.key("disableDNS"), turnsOff(base.Helm.DisableDNS, l.Helm.DisableDNS))
}
