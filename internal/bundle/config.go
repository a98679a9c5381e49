package bundle

import (
	"bytes"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/fleet/fleet/api/v1alpha1"
)

//go:generate go run ./schemagen ../../docs/fleet.schema.json

// FleetYAML says how the files of a directory are deployed.
type FleetYAML struct {
	// Name is the Bundle's name. The default is made from the source's name and the directory.
	Name string `json:"name,omitempty"`
	// Labels are set on the Bundle, over those of its source.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are set on the Bundle.
	Annotations      map[string]string `json:"annotations,omitempty"`
	v1alpha1.Options `json:",inline"`
	// Paused keeps every cluster on what it has.
	Paused bool `json:"paused,omitempty"`
	// DependsOn lists bundles that must be deployed on a cluster first.
	DependsOn []v1alpha1.Dependency `json:"dependsOn,omitempty"`
	// RolloutStrategy bounds how fast a change spreads.
	RolloutStrategy *v1alpha1.RolloutStrategy `json:"rolloutStrategy,omitempty"`
	// Targets is an older name for TargetCustomizations. Its entries come first.
	Targets []v1alpha1.Customization `json:"targets,omitempty"`
	// TargetCustomizations give some of the source's clusters options of their own. They never add a cluster.
	TargetCustomizations []v1alpha1.Customization `json:"targetCustomizations,omitempty"`
	// TargetCustomizationMode is FirstMatch, the default, or AllMatches.
	TargetCustomizationMode v1alpha1.CustomizationMode `json:"targetCustomizationMode,omitempty"`
	// OverrideTargets are used in place of the source's targets. With an empty list, the customizations are the targets.
	OverrideTargets []v1alpha1.Target `json:"overrideTargets,omitzero"`
	// Images names container images that the bundle needs beyond those of its containers, each with a tag or digest.
	// They are copied with it to another site, where any value that equals one is rewritten.
	Images []string `json:"images,omitempty"`
	// ImageScans name images whose new tags are written back to git.
	ImageScans []ImageScan `json:"imageScans,omitempty"`
}

// ImageScan names an image whose tags are watched.
type ImageScan struct {
	// Name tells scans apart.
	Name string `json:"name,omitempty"`
	// Image is the repository to watch.
	Image string `json:"image,omitempty"`
	// TagName is the name by which manifests refer to the scan.
	TagName string `json:"tagName,omitempty"`
	// Interval is the time between scans, such as 15m.
	Interval *metav1.Duration `json:"interval,omitempty"`
	// GitRepoName names the GitRepo that is written to.
	GitRepoName string `json:"gitrepoName,omitempty"`
	// SecretRef names the Secret with the registry's credentials.
	SecretRef *v1alpha1.ImageSecretRef `json:"secretRef,omitempty"`
	// Suspend stops the scan.
	Suspend bool `json:"suspend,omitempty"`
	// Policy says which tag is the newest.
	Policy *v1alpha1.ImagePolicy `json:"policy,omitempty"`
}

// Config is what the user wrote, with no defaults filled in. Values files are folded into the values, Targets into
// TargetCustomizations, and each customization has a name of its own.
type Config struct {
	FleetYAML `json:",inline"`
	// Root is the bundle's own directory in its files. It is empty unless the bundle reaches above that directory.
	Root string `json:"root,omitempty"`
	// Charts places the bundle's chart archives among its files. It is sorted by path.
	Charts []ChartRef `json:"charts,omitempty"`
	// Lock pins each remote input.
	Lock Lock `json:"lock,omitempty"`
}

// ChartRef places a [Chart] among a bundle's files.
type ChartRef struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// ErrUnknownField means that a stored config was written by a newer version of Fleet.
var ErrUnknownField = errors.New("this version of Fleet does not know the field")

// ParseConfig reads a stored config. A field that it does not know is refused by name, with [ErrUnknownField].
func ParseConfig(data []byte) (Config, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return Config{}, errors.New("the bundle's config is not a JSON object")
	}
	var config Config
	unknown, err := strictjson.UnmarshalStrict(data, &config, strictjson.DisallowUnknownFields)
	if err != nil {
		return Config{}, fmt.Errorf("read the bundle's config: %w", err)
	}
	if len(unknown) > 0 {
		name := unknown[0].Error()
		if field, ok := errors.AsType[strictjson.FieldError](unknown[0]); ok {
			name = field.FieldPath()
		}
		return Config{}, fmt.Errorf("%w %q in the bundle's config; upgrade it", ErrUnknownField, name)
	}
	return config, nil
}
