package registration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/controlplane"
)

func TestTheBootstrapSecretIsCopiedButNeverOverAnothers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	must(err)
	t.Cleanup(plane.Stop)
	scheme, err := daemon.NewScheme()
	must(err)
	admin, err := client.New(plane.Hub().Config(), client.Options{Scheme: scheme})
	must(err)
	s := &seeder{hub: hub{Client: admin}, systemNamespace: "default", Local: Local{Namespace: "home", Repo: "https://git.test/a", Secret: "git"}}
	const basic, ssh = corev1.SecretTypeBasicAuth, corev1.SecretTypeSSHAuth
	for _, step := range []struct {
		namespace  string
		kind       corev1.SecretType
		key, value string
		want       string
	}{
		{"default", basic, "password", "first", "map[password:first]"},
		{"default", basic, "password", "second", "map[password:second]"},
		{"default", ssh, "ssh-privatekey", "third", "map[ssh-privatekey:third]"},
		{"home", ssh, "ssh-privatekey", "own", "map[ssh-privatekey:own]"},
	} {
		secret := &corev1.Secret{Type: step.kind, StringData: map[string]string{step.key: step.value}}
		secret.Namespace, secret.Name = step.namespace, s.Secret
		must(client.IgnoreNotFound(admin.Delete(t.Context(), secret)))
		must(admin.Create(t.Context(), secret))
		must(s.seed(t.Context()))

		var repo v1alpha1.GitRepo
		var used corev1.Secret
		must(admin.Get(t.Context(), client.ObjectKey{Namespace: s.Namespace, Name: "bootstrap"}, &repo))
		must(admin.Get(t.Context(), client.ObjectKey{Namespace: s.Namespace, Name: repo.Spec.ClientSecretName}, &used))
		if got := fmt.Sprintf("%s", used.Data); got != step.want || used.Type != step.kind {
			t.Errorf("after %+v, the GitRepo has a %s with %s", step, used.Type, got)
		}
	}
}
