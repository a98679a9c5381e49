package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// startKeyring runs the builder's side of rotations, with its Secret in $NS.
func (s *site) startKeyring() *signing.Signer {
	s.Helper()
	must.OK(s, admin.Delete(s.Context(), s.get("ConfigMap", "$NS-grants/fleet-signing-keys")))
	registries := must.Get(registry.NewClient(registry.Options{}))
	keys, err := keyring.Open(s.Context(), keyring.Options{
		Hub: admin, Namespace: s.ns, RegistrationNamespace: s.ns + "-grants", Interval: 100 * time.Millisecond, Logger: s.options.Log,
		Registries: func(context.Context) (keyring.Registries, error) {
			return func(repository oci.Repository) *registry.Client {
				return map[string]*registry.Client{s.registry.Host: registries}[repository.Host]
			}, nil
		},
	})
	must.OK(s, err)
	done := make(chan error)
	go func() { done <- keys.Start(s.Context()) }()
	s.Cleanup(func() { must.OK(s, <-done) })
	return keys.Signer()
}

func (s *site) secretKey() *signing.Signer {
	var secret corev1.Secret
	must.OK(s, admin.Get(s.Context(), client.ObjectKey{Namespace: s.ns, Name: protocol.SigningKeySecret}, &secret))
	return must.Get(signing.LoadKey(secret.Data["cosign.key"], secret.Data["cosign.password"]))
}

func (s *site) rotate(goal keyring.Goal, tell func(string)) []byte {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), wait.Timeout)
	defer cancel()
	operator := keyring.Operator{Hub: admin, Namespace: s.ns}
	public, err := operator.Begin(ctx, goal)
	must.OK(s, err)
	must.OK(s, operator.Await(ctx, goal, public, tell))
	return public
}

func (s *site) awaitPinned(public []byte) {
	s.Helper()
	wait.For(s, "the key to be pinned", func() error {
		var pinned corev1.ConfigMap
		err := admin.Get(s.Context(), client.ObjectKey{Namespace: s.ns + "-system", Name: agent.PinnedKeysConfigMap}, &pinned)
		if keys := pinned.Data[protocol.SigningKeysKey]; err == nil && keys != string(public) {
			return fmt.Errorf("the pinned keys are %s", keys)
		}
		return err
	})
}

func TestRotationsRedeployNothingAndReachAClusterThatWasOffline(t *testing.T) {
	s := newSite(t)
	builder := s.startKeyring()
	first := s.secretKey()
	deploy := func(signer *signing.Signer, name string) v1alpha1.Entry {
		return s.write(v1alpha1.Entry{Bundle: s.ns + "/" + name, Artifact: s.publishAs(signer, "$NS", raw("", configMap(name, "")))})
	}
	noProblem := func(problem string) { t.Errorf("the rotation is held up: %s", problem) }
	s.start()
	old, foreign := deploy(first, "old"), deploy(stranger, "foreign")
	s.await(old, "Ready")

	next := s.rotate(keyring.Prepare, noProblem)
	between := deploy(builder, "between")
	s.await(between, "Ready")
	s.awaitPinned(first.PublicKey())
	ref := must.Get(oci.ParseDigestRef(between.Artifact))
	repository := must.Get(registry.NewClient(registry.Options{})).Repository(ref.Repository)
	nextOnly := must.Get(trust.NewVerifier(must.Get(trust.PolicyFromKeys(next))))
	if _, err := nextOnly.VerifyIn(t.Context(), repository, ref.Digest, trust.Namespace(s.ns)); err != nil {
		t.Errorf("while prepared, the next key does not sign: %v", err)
	}
	s.rotate(keyring.Switch, noProblem)
	s.awaitPinned(next)

	s.stop()
	s.registry.Down()
	s.rotate(keyring.Switch, func(string) { must.OK(s, s.registry.Up()) })
	last := s.rotate(keyring.Switch, noProblem)
	wait.For(t, "the builder to switch", func() error { return contains(string(builder.PublicKey()), string(last)) })
	fresh := deploy(builder, "fresh")
	s.start().await(fresh, "Ready")
	s.awaitPinned(last)
	for name, entry := range map[string]v1alpha1.Entry{"old": old, "between": between} {
		s.await(s.write(entry), "Ready")
		s.wantRevisions(name, "1:deployed")
	}
	s.await(s.write(foreign), "UntrustedSigner")
	s.await(deploy(first, "retired"), "UntrustedSigner")
	if _, err := builder.Verifier().VerifyIn(t.Context(), repository, ref.Digest, trust.Namespace("another-tenant")); err == nil {
		t.Error("the rotation widened a signature's scope")
	}
}

func TestOnlyThePinnedKeyNamesItsSuccessor(t *testing.T) {
	t.Parallel()
	names := func(old, next *signing.Signer, number int) trust.Rotation {
		return must.Get(old.NameSuccessor(next, number))
	}
	swapped, renumbered := names(trusted, trusted, 3), names(trusted, stranger, 1)
	swapped.Key, renumbered.Number = string(stranger.PublicKey()), 3
	pins := trust.Pins{Keys: string(trusted.PublicKey()), Rotation: 2}
	for name, rotation := range map[string]trust.Rotation{
		"another signer": names(stranger, stranger, 3), "replayed": names(trusted, stranger, 2), "swapped": swapped, "renumbered": renumbered,
	} {
		if got, err := pins.Follow([]trust.Rotation{rotation}); err != nil || got != pins {
			t.Errorf("%s: the pins became %v, %v", name, got, err)
		}
	}
	published := must.Get(json.Marshal([]trust.Rotation{names(trusted, stranger, 3), names(trusted, trusted, 4)}))
	got := must.Get(pins.Follow(must.Get(trust.ParseRotations(string(published)))))
	if want := (trust.Pins{Keys: string(stranger.PublicKey()), Rotation: 3}); got != want {
		t.Errorf("a retired key still counts: the pins are %v", got)
	}
}

func TestALostKeyIsNotReplacedInSilence(t *testing.T) {
	s := newSite(t)
	_, err := keyring.Open(t.Context(), keyring.Options{Hub: admin, Namespace: s.ns, RegistrationNamespace: s.ns + "-grants", Logger: slog.Default()})
	must.OK(s, contains(fmt.Sprint(err), "agents may have pinned", "restore the Secret"))
}
