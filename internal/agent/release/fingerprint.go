package release

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"

	"github.com/fleet/fleet/internal/bundle/render"
)

// renewFingerprint replaces a stored fingerprint of another version, which cannot be compared, so that a new agent
// upgrades nothing. That is safe if the release was made from this very entry, and its values are still the same.
func (d *deployment) renewFingerprint(ctx context.Context, revisions history, request render.Request) error {
	if !d.Repeated || len(revisions) == 0 {
		return nil
	}
	last := revisions.last()
	stored := marksOf(last).fingerprint
	if last.Info.Status != helmrelease.StatusDeployed || stored == "" || strings.HasPrefix(stored, render.FingerprintVersion+"-") {
		return nil
	}
	result, err := d.render(ctx, request)
	if err != nil || !sameValues(result.Values, last.Config) {
		return err
	}
	last.Chart.Metadata.Annotations[fingerprintAnnotation] = d.marks.fingerprint
	return d.deployer.storage(d.key.Namespace).Update(last)
}

// sameValues compares values as Helm stores them.
func sameValues(a, b map[string]any) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return len(a)+len(b) == 0 || errA == nil && errB == nil && bytes.Equal(first, second)
}
