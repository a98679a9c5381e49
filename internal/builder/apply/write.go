package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
)

// Write creates and updates the plan's Bundles, and then withdraws those of an earlier run that the plan lacks. If
// any write fails, none is withdrawn. done is told of each Bundle.
func (p *Plan) Write(ctx context.Context, c client.Client, done func(name string, action hub.Action)) error {
	bundles, err := hub.Load(ctx, c, p.source)
	if err != nil {
		return err
	}
	if err := p.check(ctx, c, bundles); err != nil {
		return err
	}
	var errs []error
	for _, m := range p.members {
		action, err := bundles.Write(ctx, m)
		if err != nil {
			errs = append(errs, advise(err))
			continue
		}
		done(m.Name, action)
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	_, leaving, _ := bundles.Rest(p.members, nil)
	for _, b := range leaving {
		if err := bundles.Withdraw(ctx, b.Name); err != nil {
			return err
		}
		done(b.Name, hub.Withdrawn)
	}
	return nil
}

// check refuses, before anything is written, a plan that would clash with a GitRepo or remove a bundle by mistake.
func (p *Plan) check(ctx context.Context, c client.Client, bundles *hub.Bundles) error {
	err := c.Get(ctx, client.ObjectKey{Namespace: p.source.Namespace, Name: p.source.Name}, &v1alpha1.GitRepo{})
	if err == nil {
		return fmt.Errorf("%w by the GitRepo %s/%s; use another name", hub.ErrNameTaken, p.source.Namespace, p.source.Name)
	}
	// Someone may be allowed Bundles alone. A GitRepo's Bundles then still show.
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("look for a GitRepo named %s: %w", p.source.Name, err)
	}
	running := bundles.Running()
	for _, at := range p.empty {
		if running(at) != nil {
			return build.Emptied(at)
		}
	}
	return bundles.CheckName()
}

func advise(err error) error {
	// etcd's refusal, and that of the gRPC client before it, come as plain internal errors.
	if text := err.Error(); apierrors.IsRequestEntityTooLargeError(err) || strings.Contains(text, "request is too large") || strings.Contains(text, "larger than max") {
		return fmt.Errorf("%w; the hub stores about 1.5 MiB in one object, so deploy this bundle with a GitRepo", err)
	}
	return err
}
