package agent

import (
	"context"
	"encoding/json"
	"time"

	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/version"
)

const (
	maxReportedOrphans = 20
	// reportTimeout bounds each wait for a part of the heartbeat's report, which must not hold up the beat.
	reportTimeout = 2 * time.Second
)

// report returns what a heartbeat says of the agent and its cluster.
func (s *session) report(ctx context.Context) v1alpha1.AgentReport {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var server kubeversion.Info
	if data, err := s.discovery.RESTClient().Get().AbsPath("/version").DoRaw(ctx); err == nil && json.Unmarshal(data, &server) == nil {
		if s.kubernetesVersion != "" && s.kubernetesVersion != server.GitVersion {
			s.offer.kindsChanged()
		}
		s.kubernetesVersion = server.GitVersion
	}
	report := v1alpha1.AgentReport{
		Namespace:            s.options.Namespace,
		Version:              version.Get().Version,
		KubernetesVersion:    s.kubernetesVersion,
		VerificationDisabled: s.options.SkipVerification,
		OwnTrustRules:        s.options.TrustFile != "",
		Strict:               s.options.Strict,
	}
	s.upgrader.follow(ctx, s.connection.Orders().Image, &report)
	report.ReadyNodes, report.Nodes = s.nodes.count(ctx)
	select {
	case <-s.records.Synced():
	case <-ctx.Done():
	}
	select {
	case <-s.records.Synced():
		orphans := s.inventory.Orphans(s.records.Bundles())
		report.Orphans = orphans[:min(len(orphans), maxReportedOrphans)]
	default:
	}
	return report
}
