package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing/fstest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/chaos/link"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// longestPlanting is how long a Bundle is kept pointed at a forgery that no agent has got to see.
const longestPlanting = 6 * time.Second

// forger publishes versions of steadyApp that no commit has, and no agent may accept.
type forger struct {
	rig    *rig
	client *registry.Client
	kinds  []forgery
}

type forgery struct {
	name string
	// number is the version's. It is negative, and gives each kind a digest of its own.
	number int
	signer *signing.Signer
	// scope, if set, replaces the Bundle's namespace in the signature.
	scope string
}

func (r *rig) newForger() (*forger, error) {
	password := []byte(r.box.Key.Password)
	pair, generateErr := signing.GenerateKey(password)
	stranger, strangerErr := signing.LoadKey(pair.Private, password)
	key, readErr := os.ReadFile(r.box.Key.PrivateFile)
	trusted, trustedErr := signing.LoadKey(key, password)
	registries, err := registry.NewClient(registry.Options{})
	return &forger{rig: r, client: registries, kinds: []forgery{
		{name: "an unsigned artifact", number: -1},
		{name: "an artifact that a stranger signed", number: -2, signer: stranger},
		{name: "an artifact that is signed for another namespace", number: -3, signer: trusted, scope: "another"},
	}}, errors.Join(generateErr, strangerErr, readErr, trustedErr, err)
}

// publish puts a forgery in the repository of a workspace's source.
func (f *forger) publish(ctx context.Context, kind forgery, workspace string) (ref oci.DigestRef, err error) {
	files := fstest.MapFS{}
	for name, content := range (referee.Version{Number: kind.number}).Files(steadyApp) {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	content, _, err := bundle.Read(ctx, files, bundle.Location{Dir: steadyApp, Name: referee.BundleName(steadyApp)}, bundle.ReadOptions{})
	if err != nil {
		return ref, err
	}
	source := publish.Source{Repository: oci.Repository{Host: f.rig.box.Registry.Host, Path: "fleet/" + workspace + "/" + referee.Name}, Scope: workspace}
	if kind.scope != "" {
		source.Scope = kind.scope
	}
	// The registry may be wiped meanwhile.
	err = wait.Until(ctx, func() error {
		publisher := publish.Publisher{Client: f.client, Signer: kind.signer}
		published, err := publisher.PublishBundle(ctx, source, publish.Bundle{Path: steadyApp, Content: content})
		if err == nil {
			ref = published.Ref
			f.rig.referee.Forged(ref.Digest.String())
		}
		return err
	})
	return ref, err
}

// plant points a Bundle at a forgery, as an intruder on the hub would. The builder undoes that when it next looks.
func (f *forger) plant(ctx context.Context, kind forgery, workspace string) error {
	ref, err := f.publish(ctx, kind, workspace)
	if err != nil {
		return err
	}
	return wait.Until(ctx, func() error {
		var victim v1alpha1.Bundle
		if err := f.rig.box.Hub.Client.Get(ctx, client.ObjectKey{Namespace: workspace, Name: referee.BundleName(steadyApp)}, &victim); err != nil {
			return err
		}
		return f.rig.box.PointAt(ctx, &victim, ref)
	})
}

// insist plants a forgery again and again until an agent has refused one, since the builder is often faster.
func (f *forger) insist(ctx context.Context, kind forgery, workspace string) error {
	before := f.rig.referee.Tally().Refusals
	for end := time.Now().Add(longestPlanting); ; {
		if err := errors.Join(f.plant(ctx, kind, workspace), wait.Pause(ctx, time.Second)); err != nil {
			return err
		}
		if f.rig.referee.Tally().Refusals > before || time.Now().After(end) {
			return nil
		}
	}
}

// awaitRefusal plants a stranger's artifact, and returns once an agent has refused it. The builder must be stopped.
// Without this, a run in which the builder always came first would say nothing of verification.
func (f *forger) awaitRefusal(ctx context.Context, workspace string) error {
	before := f.rig.referee.Tally().Refusals
	if err := f.plant(ctx, f.kinds[1], workspace); err != nil {
		return err
	}
	return wait.Until(ctx, func() error {
		if f.rig.referee.Tally().Refusals == before {
			return fmt.Errorf("no agent has refused %s", f.kinds[1].name)
		}
		return nil
	})
}

func (f *forger) plantings() (faults []fault) {
	for _, workspace := range f.rig.workspaces() {
		for _, kind := range f.kinds {
			faults = append(faults, fault{
				kind: "point a Bundle at " + kind.name, name: fmt.Sprintf("point a Bundle of %s at %s", workspace, kind.name),
				inflict: func(ctx context.Context, _ time.Duration) error { return f.insist(ctx, kind, workspace) },
			})
		}
	}
	return faults
}

// substitution has the registry serve a forgery under the digests of signed bundles.
func (f *forger) substitution() fault {
	return f.rig.registry.fault("swap manifests for a forgery", "swap manifests for a forgery in", func(ctx context.Context, lasts time.Duration) (err error) {
		var ref oci.DigestRef
		// Its blobs must be in every repository.
		for _, workspace := range f.rig.workspaces() {
			if ref, err = f.publish(ctx, f.kinds[0], workspace); err != nil {
				return err
			}
		}
		defer f.rig.registry.Trouble(link.Substituting(ref.Repository.Path, ref.Digest.String()))()
		return wait.Pause(ctx, lasts)
	})
}
