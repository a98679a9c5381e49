package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestKeyGenerate(t *testing.T) {
	job := newCIJob(t)
	t.Chdir(t.TempDir())
	key := resultOf[generatedKey](job, "key generate")
	private, _ := os.ReadFile(key.PrivateKey)
	public, _ := os.ReadFile(key.PublicKey)
	signer, err := signing.LoadKey(private, []byte(keyPassword))
	if err != nil || !bytes.Equal(signer.PublicKey(), public) {
		t.Fatalf("%+v is no pair: %v", key, err)
	}
	if info, err := os.Stat("cosign.key"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("cosign.key: %v, %v", info, err)
	}
	job.refuses("key generate", "cosign.key exists")
	job.write("half.pub", "someone's")
	job.refuses("key generate --output-key-prefix half", "half.pub exists")
	if left, _ := filepath.Glob("*"); !slices.Equal(left, []string{"cosign.key", "cosign.pub", "half.pub"}) {
		t.Errorf("files: %v", left)
	}
	if after, _ := os.ReadFile("cosign.key"); !bytes.Equal(after, private) {
		t.Error("the key was overwritten")
	}
}

func TestKeyRotateSaysWhatStopsIt(t *testing.T) {
	h := newHubNamespace(t, "rotate")
	wantError := func(want string, args ...string) {
		t.Helper()
		if err := h.fleet(append([]string{"key", "rotate", "--timeout", "1ms"}, args...)...).err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %v: got %v, want %q", args, err, want)
		}
	}
	wantError("if fleet-builder runs with --key")
	h.apply("{apiVersion: v1, kind: Secret, metadata: {name: fleet-signing-key, namespace: rotate}, stringData: {cosign.key: old}}")
	h.apply("{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: edge, namespace: rotate}, " +
		"spec: {mirrorsOnly: true, mirrors: [{from: registry.example.com, to: site.example.com}]}}")
	wantError("the mirrors of rotate/edge would lack")
	h.cluster("own", `{"ownTrustRules": true}`)
	wantError("no rotation changes the trust rules of rotate/own")
	wantError("nothing to cancel", "--cancel")
	wantError("check that fleet-builder runs", "--prepare")
	must.OK(h, h.fleet("key", "rotate", "--cancel").err)
	wantError("nothing to cancel", "--cancel")
}
