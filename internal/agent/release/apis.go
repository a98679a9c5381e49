package release

import (
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/outage"
)

// capabilitiesAge is how long a render may go on seeing the kinds that a cluster served. A release of ours that
// brings a CRD cuts that short.
const capabilitiesAge = 10 * time.Second

// apis is what a cluster served at one time.
type apis struct {
	asked        time.Time
	mapper       meta.RESTMapper
	capabilities *chartutil.Capabilities
}

// apiCache is the one discovery cache that all actions share. It is read again on demand, never on a timer.
type apiCache struct {
	client discovery.DiscoveryInterface

	mu     sync.Mutex
	latest *apis
}

// since returns what the cluster served at a time no earlier than the given one.
func (a *apiCache) since(earliest time.Time) (*apis, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest == nil || a.latest.asked.Before(earliest) {
		fresh, err := discover(a.client)
		if err != nil {
			return nil, failf(v1alpha1.ReasonWaitCluster, "%s", outage.Message("discover its kinds: "+err.Error()))
		}
		a.latest = fresh
	}
	return a.latest, nil
}

func (a *apiCache) invalidate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest = nil
}

// mapping finds a kind. It fails with a no-match error only if the kind was unknown at or after the given time.
func (a *apiCache) mapping(kind schema.GroupVersionKind, missingSince time.Time) (mapping *meta.RESTMapping, err error) {
	for _, earliest := range []time.Time{{}, missingSince} {
		var served *apis
		if served, err = a.since(earliest); err != nil {
			return nil, err
		}
		if mapping, err = served.mapper.RESTMapping(kind.GroupKind(), kind.Version); !meta.IsNoMatchError(err) {
			break
		}
	}
	return mapping, err
}

func discover(client discovery.DiscoveryInterface) (*apis, error) {
	asked, cached := time.Now(), memory.NewMemCacheClient(client)
	version, err := client.ServerVersion()
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return nil, err
	}
	versions, err := action.GetVersionSet(cached)
	if err != nil {
		return nil, err
	}
	return &apis{asked: asked, mapper: restmapper.NewDiscoveryRESTMapper(groups), capabilities: &chartutil.Capabilities{
		APIVersions: versions,
		KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}}, nil
}
