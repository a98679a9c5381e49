package release

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
)

// renderPatience is how long a render waits for those before it, and then runs beside them.
const renderPatience = 500 * time.Millisecond

// renderWithCRDs renders again if the chart's crds/ added a kind, because Helm lets templates see those kinds.
func (d *deployment) renderWithCRDs(ctx context.Context, request render.Request, revisions history) (*render.Result, error) {
	result, err := d.render(ctx, request)
	if err != nil || len(result.CRDs) == 0 {
		return result, err
	}
	if err := d.begin(revisions); err != nil {
		return nil, err
	}
	if gained, err := d.applyChartCRDs(ctx, result.CRDs); err != nil || !gained {
		return result, err
	}
	return d.render(ctx, request)
}

func (d *deployment) render(ctx context.Context, request render.Request) (*render.Result, error) {
	served, err := d.cluster.apis.since(time.Now().Add(-capabilitiesAge))
	if err != nil {
		return nil, err
	}
	request.Capabilities = served.capabilities
	result, err := d.cluster.render(ctx, request)
	if err != nil {
		return nil, renderFailure(err)
	}
	return result, cmp.Or(guard(result, d.key, d.marks.agentNamespace), d.confine(result))
}

// render keeps quick renders to one worker process, since each more costs a tenth of the agent's memory.
func (c *Cluster) render(ctx context.Context, request render.Request) (*render.Result, error) {
	select {
	case c.rendering <- struct{}{}:
		defer func() { <-c.rendering }()
	case <-time.After(renderPatience):
	case <-ctx.Done():
	}
	return c.options.Renderer.Render(ctx, request)
}

func renderFailure(err error) error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	if finding, isFinding := errors.AsType[bundle.Finding](err); finding.Reason == v1alpha1.ReasonDecryptionFailed {
		return failf(finding.Reason, "%v", err)
	} else if isFinding {
		failure := failf(v1alpha1.ReasonRenderFailed, "%v", err)
		// A limit may be met only while the node is busy, and a name may resolve later.
		failure.Permanent = finding.Reason != bundle.ReasonLimitExceeded && !strings.Contains(finding.Message, "getHostByName")
		return failure
	}
	return failf(v1alpha1.ReasonRenderFailed, "render the bundle: %v; check the agent, and the permissions of the bundle's service account", err)
}
