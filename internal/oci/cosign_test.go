package oci_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// stock runs a stock cosign, in a directory that has the key pair of ci and an empty trusted root.
type stock struct {
	t       *testing.T
	program string
	dir     string
	proxy   string
}

func bothCosigns(t *testing.T) (two, three stock) {
	// Every request for anywhere but loopback ends here.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("cosign asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	two = stock{t: t, program: "cosign2", dir: t.TempDir(), proxy: proxy.URL}
	two.write("cosign.key", string(ci().Private))
	two.write("cosign.pub", string(ci().Public))
	two.write("root.json", `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	three = two
	three.program = "cosign"
	return two, three
}

func (s stock) write(name, text string) {
	must.Do(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s stock) try(args ...string) (stdout string, err error) {
	cmd := exec.CommandContext(s.t.Context(), tools.Path(s.t, s.program), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.dir, "COSIGN_PASSWORD=" + password, "HTTPS_PROXY=" + s.proxy, "HTTP_PROXY=" + s.proxy}
	// With a key for the certificate log at hand, signing does not look for one at the public service.
	cmd.Env = append(cmd.Env, "SIGSTORE_CT_LOG_PUBLIC_KEY_FILE=cosign.pub")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return stderr.String(), err
	}
	return string(out), nil
}

func (s stock) run(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	if err != nil {
		s.t.Errorf("%s %s: %v\n%s", s.program, strings.Join(args, " "), err, out)
	}
	return out
}

func (s stock) signing(command string, ref oci.DigestRef, more ...string) {
	s.t.Helper()
	args := []string{command, "--key", "cosign.key", "--tlog-upload=false", "-y"}
	if s.program == "cosign" {
		args = append(args, "--use-signing-config=false")
	}
	s.run(slices.Concat(args, more, []string{ref.String()})...)
}

func verifying(command string, ref oci.DigestRef, more ...string) []string {
	args := []string{command, "--key", "cosign.pub", "--insecure-ignore-tlog", "--trusted-root", "root.json"}
	return slices.Concat(args, more, []string{ref.String()})
}

func TestStockCosignVerifiesWhatWeSign(t *testing.T) {
	t.Parallel()
	onBothRegistries(t, func(t *testing.T, s site) {
		two, three := bothCosigns(t)
		set, member := s.publish(ci().Signer, tenant, "a")
		for _, cosign := range []stock{two, three} {
			for _, ref := range []oci.DigestRef{set, member} {
				cosign.run(verifying("verify", ref)...)
				envelope := cosign.run(verifying("verify-attestation", ref, "--type", "slsaprovenance1")...)
				_, payload, _ := strings.Cut(envelope, `"payload":"`)
				payload, _, _ = strings.Cut(payload, `"`)
				if statement, _ := base64.StdEncoding.DecodeString(payload); !strings.Contains(string(statement), commit) {
					t.Errorf("%s shows provenance without the commit: %s", cosign.program, envelope)
				}
			}
		}
		// Each also reads the form that is not its default.
		two.run(verifying("verify", member, "--new-bundle-format")...)
		three.run(verifying("verify", member, "--new-bundle-format=false", "-a", "fleet.cattle.io/scope="+tenant)...)

		two.write("cosign.pub", string(stranger().Public))
		for _, cosign := range []stock{two, three} {
			if _, err := cosign.try(verifying("verify", member)...); err == nil {
				t.Errorf("%s accepts another key, so these checks prove nothing", cosign.program)
			}
		}
	})
}

func TestWeVerifyWhatStockCosignSigns(t *testing.T) {
	t.Parallel()
	onBothRegistries(t, func(t *testing.T, s site) {
		two, three := bothCosigns(t)
		for _, cosign := range []stock{two, three} {
			set, member := s.publish(nil, "", cosign.program)
			cosign.signing("sign", set)
			if _, err := ci().Verifier().VerifyIn(t.Context(), s, set.Digest, trust.Namespace(tenant)); err != nil {
				t.Errorf("a set that %s signed: %v", cosign.program, err)
			}
			_, err := pullOnce(member, ci().Verifier())
			wantError(t, err, oci.ErrMissing, "no signature")

			cosign.signing("sign", member, "-a", "fleet.cattle.io/scope="+tenant)
			if _, err := pullOnce(member, ci().Verifier()); err != nil {
				t.Errorf("a bundle that %s signed: %v", cosign.program, err)
			}
			_, err = ci().Verifier().VerifyIn(t.Context(), s, member.Digest, trust.Namespace("tenant-b"))
			wantError(t, err, oci.ErrUntrusted, "another scope")
		}
	})
}

func TestSignersInBothFormsAddUp(t *testing.T) {
	t.Parallel()
	onBothRegistries(t, func(t *testing.T, s site) {
		two, three := bothCosigns(t)
		_, ref := s.publish(nil, "", "a")
		two.signing("sign", ref)
		two.write("cosign.key", string(manager().Private))
		three.signing("sign", ref)
		both := rules(trust.Rule{Threshold: 2, Signers: []trust.Signer{ci().as("ci"), manager().as("manager")}})
		if _, err := pullOnce(ref, both); err != nil {
			t.Error(err)
		}

		// Our signature joins theirs, and displaces neither.
		s.sign(stranger().Signer, ref.Digest, "")
		two.run(verifying("verify", ref)...)
		two.write("cosign.pub", string(manager().Public))
		three.run(verifying("verify", ref)...)
	})
}

// Cosign signs with these keys otherwise than it verifies, so each direction has to be right on its own.
func TestOtherKindsOfKeysWorkBothWays(t *testing.T) {
	t.Parallel()
	s := inMemory(t)
	two, three := bothCosigns(t)
	for name, private := range map[string]crypto.PrivateKey{
		"Ed25519": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
		"P-384":   must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
	} {
		three.write("plain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(private))})))
		three.run("import-key-pair", "--key", "plain.pem", "--output-key-prefix", "cosign", "-y")
		signer := must.Get(signing.LoadKey(must.Get(os.ReadFile(filepath.Join(three.dir, "cosign.key"))), []byte(password)))
		_, ours := s.publish(signer, "", name)
		two.run(verifying("verify", ours)...)
		three.run(verifying("verify", ours)...)

		_, theirs := s.publish(nil, "", name+" by cosign")
		three.signing("sign", theirs)
		if _, err := pullOnce(theirs, signer.Verifier()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKeysOfStockCosignOpen(t *testing.T) {
	t.Parallel()
	_, three := bothCosigns(t)
	three.run("generate-key-pair", "--output-key-prefix", "theirs")
	signer := must.Get(signing.LoadKey(must.Get(os.ReadFile(filepath.Join(three.dir, "theirs.key"))), []byte(password)))
	if want := must.Get(os.ReadFile(filepath.Join(three.dir, "theirs.pub"))); !bytes.Equal(signer.PublicKey(), want) {
		t.Errorf("the public key is %s, want %s", signer.PublicKey(), want)
	}
}
