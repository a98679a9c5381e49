package doctor

import (
	"context"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/report/snapshot"
)

const (
	// staleLease is far past a leader's renewals, and allows for this machine's clock.
	staleLease      = time.Minute
	registryTimeout = 20 * time.Second
)

// programs also names their leader Leases.
func programs() []string { return []string{"fleet-controller", "fleet-builder"} }

func (e *examination) checkPrograms(ctx context.Context) error {
	for _, name := range programs() {
		var lease coordinationv1.Lease
		err := e.Hub.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, &lease)
		switch spec := lease.Spec; {
		case apierrors.IsNotFound(err):
			e.say(Failed, "%s has no leader's Lease in %s; install the chart fleet, or give --system-namespace", name, e.Namespace)
		case err != nil:
			return err
		case spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || time.Since(spec.RenewTime.Time) > staleLease:
			e.say(Failed, "%s is not running, since nothing renews its Lease; see: kubectl -n %s logs deployment/%s", name, e.Namespace, name)
		default:
			e.say(OK, "%s is running, as %s", name, *spec.HolderIdentity)
		}
	}
	return nil
}

func (e *examination) checkKeys(ctx context.Context) error {
	switch _, err := snapshot.HubVerifier(ctx, e.Hub, e.RegistrationNamespace); {
	case apierrors.IsNotFound(err):
		e.say(Warning, "the builder has published no key in %s, so an agent with no trust rules of its own installs nothing; give the builder a key, unless all content is pushed from CI", e.RegistrationNamespace)
	case err != nil:
		return err
	default:
		e.say(OK, "the builder's public key is in the ConfigMap %s/%s", e.RegistrationNamespace, protocol.SigningKeysConfigMap)
	}
	return nil
}

// checkRegistries reads one Bundle's artifact from each registry, and verifies it if the builder published it.
func (e *examination) checkRegistries(ctx context.Context) error {
	samples := map[string]*v1alpha1.Bundle{}
	err := snapshot.Each(ctx, e.Hub, &v1alpha1.BundleList{}, func(b *v1alpha1.Bundle) {
		if b.Spec.Artifact == nil {
			return
		}
		if repository, err := oci.ParseRepository(b.Spec.Artifact.Repository); err == nil && (samples[repository.Host] == nil || built(b)) {
			samples[repository.Host] = b
		}
	})
	if err != nil {
		return err
	}
	if len(samples) == 0 {
		e.say(Warning, "not checked, since no Bundle names an artifact yet; add a source, and run this again")
	}
	for _, host := range slices.Sorted(maps.Keys(samples)) {
		if err := e.checkArtifact(ctx, samples[host]); err != nil {
			return err
		}
	}
	return nil
}

// built reports whether the builder signed the artifact that a Bundle names.
func built(b *v1alpha1.Bundle) bool {
	kind, _ := b.Source()
	return b.Spec.Inline() || kind != v1alpha1.OCIRepoKind && b.Annotations[v1alpha1.BuiltSpecAnnotation] == protocol.SpecHash(&b.Spec)
}

func (e *examination) checkArtifact(ctx context.Context, b *v1alpha1.Bundle) error {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	ref, err := oci.ParseDigestRef(b.Spec.Artifact.Reference())
	if err != nil {
		return err
	}
	inspector, host, name := inspect.Inspector{Scope: trust.Namespace(b.Namespace), Limits: e.Limits}, ref.Repository.Host, client.ObjectKeyFromObject(b)
	if inspector.Repository, err = e.Repository(ref.Repository); err != nil {
		return err
	}
	if _, err := inspector.Repository.Manifest(ctx, ref.Digest); err != nil {
		// Agents may have a way to it, or a credential, that this machine lacks.
		e.say(Warning, "the artifact of Bundle %s cannot be read from this machine: %v", name, err)
		return nil
	}
	if inspector.Verifier, _ = snapshot.HubVerifier(ctx, e.Hub, e.RegistrationNamespace); inspector.Verifier == nil || !built(b) {
		e.say(OK, "%s serves the artifact of Bundle %s", host, name)
	} else if err := inspector.Verify(ctx, ref.Digest, nil).Err(); err != nil {
		e.say(Failed, "Bundle %s: %v; raise its source's spec.forceSyncGeneration to publish it again", name, err)
	} else {
		e.say(OK, "%s serves the artifact of Bundle %s, whole and signed with the builder's key", host, name)
	}
	return nil
}

// checkHubURL goes by the controller's verdict on tokens and Clusters, since only it knows the URL that it gives out.
func (e *examination) checkHubURL(ctx context.Context) error {
	var fault string
	usable := false
	note := func(object client.Object, condition v1alpha1.Condition) {
		usable = usable || condition.Status == metav1.ConditionTrue
		if fault == "" && (condition.Reason == v1alpha1.ReasonHubURLMissing || condition.Reason == v1alpha1.ReasonHubURLLoopback) {
			fault = client.ObjectKeyFromObject(object).String() + ": " + condition.Message
		}
	}
	err := snapshot.Each(ctx, e.Hub, &v1alpha1.ClusterRegistrationTokenList{}, func(token *v1alpha1.ClusterRegistrationToken) {
		note(token, conditions.Get(token.Status.Conditions, v1alpha1.ConditionReady))
	})
	if err == nil {
		err = snapshot.Each(ctx, e.Hub, &v1alpha1.ClusterList{}, func(c *v1alpha1.Cluster) {
			note(c, conditions.Get(c.Status.Conditions, v1alpha1.ConditionImported))
			usable = usable || c.Namespace != v1alpha1.LocalNamespace && c.Status.Agent.LastSeen != nil && !c.Status.Agent.Offline
		})
	}
	switch {
	case err != nil:
		return err
	case fault != "" && !usable:
		e.say(Failed, "%s", fault)
	case fault != "":
		e.say(Warning, "%s", fault)
	case usable:
		e.say(OK, "the hub has a URL that other clusters can use")
	default:
		e.say(Warning, `not checked, since there is no registration token and no other cluster is online; before you add one, run "fleet cluster token" and then this again`)
	}
	return nil
}
