package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// followedChart is the upstream of a HelmOp.
type followedChart struct {
	*v1alpha1.HelmOp
	// charts holds the spec's own chart, and then any others that its targets name.
	charts []bundle.ChartRequest
	chartBuild
	place *buildPlace
}

func acceptHelmOp(op *v1alpha1.HelmOp) (*acceptedSource, *v1alpha1.Problem) {
	spec, followed := &op.Spec, &followedChart{HelmOp: op}
	interval, err := pollingInterval(spec.PollingInterval)
	if err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if err := checkHelmOpFields(spec); err != nil {
		return reject(v1alpha1.ReasonUnsupportedField, "%v", err)
	}
	base := chartOf(bundle.ChartRequest{}, spec.Helm)
	if err := followed.addChart("spec.helm", base); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	for i, target := range spec.Targets {
		if target.DoNotDeploy {
			continue
		}
		if err := followed.addChart(fmt.Sprintf("spec.targets[%d].helm", i), chartOf(base, target.Helm)); err != nil {
			return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
		}
	}
	polled := spec.PollingInterval != nil && spec.PollingInterval.Duration != 0 && slices.ContainsFunc(followed.charts, isRange)
	return &acceptedSource{upstream: followed, host: serverOf(base).Host, interval: interval, once: !polled}, nil
}

// checkHelmOpFields refuses the fields of a Bundle's spec that a HelmOp has no use for.
func checkHelmOpFields(spec *v1alpha1.HelmOpSpec) error {
	switch {
	case spec.Artifact != nil:
		return errors.New("spec.artifact is not supported, since the builder packs the chart; remove it, or write a Bundle")
	case spec.ValuesHash != "":
		return errors.New("spec.valuesHash is not supported; remove it, and give the values in spec.helm.values")
	case spec.ContentsID != "":
		return errors.New("spec.contentsId is not supported, since the builder packs the chart; remove it")
	case spec.Withdrawn:
		return errors.New("spec.withdrawn is not supported; delete the HelmOp to remove its release")
	case len(spec.TargetRestrictions) > 0:
		return errors.New("spec.targetRestrictions is not supported; choose the clusters in spec.targets")
	case len(spec.SourceTargets) > 0:
		return errors.New("spec.sourceTargets is not supported; choose the clusters in spec.targets")
	case len(spec.Resources) > 0:
		return errors.New("spec.resources is not supported, since a HelmOp is a chart alone; remove it, or write a Bundle")
	}
	err := checkNoFiles("spec", &spec.Options)
	for i := range spec.Targets {
		err = cmp.Or(err, checkNoFiles(fmt.Sprintf("spec.targets[%d]", i), &spec.Targets[i].Options))
	}
	return err
}

func checkNoFiles(at string, options *v1alpha1.Options) error {
	switch {
	case options.Helm != nil && len(options.Helm.ValuesFiles) > 0:
		return fmt.Errorf("%s.helm.valuesFiles is not supported, since a HelmOp has no files; use helm.values or helm.valuesFrom", at)
	case options.Kustomize != nil && options.Kustomize.Dir != "":
		return fmt.Errorf("%s.kustomize is not supported, since a HelmOp has no files; remove it, or use a GitRepo", at)
	case options.YAML != nil && len(options.YAML.Overlays) > 0:
		return fmt.Errorf("%s.yaml is not supported, since a HelmOp has no files; remove it, or use a GitRepo", at)
	}
	return nil
}

// chartOf returns the chart that options name, with the rest taken from base.
func chartOf(base bundle.ChartRequest, helm *v1alpha1.HelmOptions) bundle.ChartRequest {
	if helm == nil {
		return base
	}
	return bundle.ChartRequest{Repo: *cmp.Or(helm.Repo, &base.Repo), Chart: cmp.Or(helm.Chart, base.Chart), Version: cmp.Or(helm.Version, base.Version)}
}

// addChart refuses a chart that has none of the three shapes.
func (c *followedChart) addChart(at string, chart bundle.ChartRequest) error {
	const shapes = "give repo and chart, or repo alone as oci://HOST/PATH/CHART, or chart alone as the URL of a .tgz"
	server := serverOf(chart)
	isWeb := server.Host != "" && (server.Scheme == "http" || server.Scheme == "https")
	switch {
	case chart.Repo == "" && !isWeb:
		return fmt.Errorf("%s names no repo, and its chart is no http:// or https:// URL; %s", at, shapes)
	case chart.Repo == "" && chart.Version != "":
		return fmt.Errorf("%s.version cannot choose among the versions of a chart at one URL; remove it", at)
	case server.Scheme == "oci" && chart.Chart != "":
		return fmt.Errorf("%s.chart must be empty with an oci:// repo; end repo in the chart's name instead", at)
	case server.Scheme != "oci" && !isWeb:
		return fmt.Errorf("%s.repo %q is not a URL; %s", at, network.Display(chart.Repo), shapes)
	case isWeb && chart.Chart == "":
		return fmt.Errorf("%s.chart is empty; name a chart of the repository", at)
	}
	if !slices.Contains(c.charts, chart) {
		c.charts = append(c.charts, chart)
	}
	return nil
}

// serverOf returns the scheme and host of a chart's URL, which are empty if it has none.
func serverOf(chart bundle.ChartRequest) url.URL {
	address, err := url.Parse(cmp.Or(chart.Repo, chart.Chart))
	if err != nil {
		return url.URL{}
	}
	return url.URL{Scheme: address.Scheme, Host: address.Host}
}

// isRange reports whether a later poll may find another version.
func isRange(chart bundle.ChartRequest) bool {
	_, notExact := semver.StrictNewVersion(strings.TrimPrefix(chart.Version, "v"))
	return chart.Repo != "" && notExact != nil
}

// versionSeparator stands between the versions of a revision, which has one for each of the HelmOp's charts.
const versionSeparator = ", "

func (c *followedChart) resolve(ctx context.Context, p *poll, pinned string) (_ string, err error) {
	if c.fetcher, err = p.chartFetcher(ctx, c); err != nil {
		return "", err
	}
	versions := strings.Split(pinned, versionSeparator)
	if c.pinned = pinned != "" && len(versions) == len(c.charts); !c.pinned {
		versions = make([]string, len(c.charts))
	}
	c.versions = map[bundle.ChartRequest]string{}
	for i, chart := range c.charts {
		if !c.pinned {
			if versions[i], err = c.fetcher.Version(ctx, chart); err != nil {
				return "", err
			}
		}
		c.versions[chart] = versions[i]
	}
	c.revision = strings.Join(versions, versionSeparator)
	return c.revision, nil
}

// serversPattern matches the URLs of the servers that the spec names, which alone may see its credential.
func (c *followedChart) serversPattern() string {
	patterns := make([]string, len(c.charts))
	for i, chart := range c.charts {
		server := serverOf(chart)
		patterns[i] = regexp.QuoteMeta(server.String()) + "(?:[/?]|$)"
	}
	return strings.Join(patterns, "|")
}

// helmOpSettings returns what a HelmOp imposes on its Bundle. Its options are in the artifact. These are on the Bundle
// too, for policies and for a removal, unless some target has its own.
func helmOpSettings(spec *v1alpha1.HelmOpSpec) v1alpha1.Settings {
	settings := v1alpha1.Settings{
		ServiceAccount:  spec.ServiceAccount,
		KeepResources:   spec.KeepResources != nil && *spec.KeepResources,
		DeleteNamespace: spec.DeleteNamespace != nil && *spec.DeleteNamespace,
	}
	for _, target := range spec.Targets {
		if target.ServiceAccount != "" {
			settings.ServiceAccount = ""
		}
		settings.KeepResources = settings.KeepResources && target.KeepResources == nil
		settings.DeleteNamespace = settings.DeleteNamespace && target.DeleteNamespace == nil
	}
	return settings
}
