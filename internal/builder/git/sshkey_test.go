package git_test

import (
	"bytes"
	"crypto"
	"encoding/asn1"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/testbed/must"
)

func lockPKCS8(key crypto.PrivateKey, derivation pkcs8.KDFOpts) []byte {
	return must.Get(pkcs8.MarshalPrivateKey(key, []byte(password), &pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: derivation}))
}

// claimedCost writes other parameters into a key than those it was locked with.
type claimedCost struct {
	pkcs8.KDFOpts
	claim pkcs8.KDFParameters
}

func (c claimedCost) DeriveKey(_, _ []byte, size int) ([]byte, pkcs8.KDFParameters, error) {
	return make([]byte, size), c.claim, nil
}

type costParameters struct {
	Salt             []byte
	Rounds           int
	BlockSize, Lanes int `asn1:"optional"`
}

func (costParameters) DeriveKey([]byte, int) ([]byte, error) { return nil, nil }

func TestAnEncryptedPKCS8KeyOpensOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	key := newKey()
	remote := sshRemote(t, key)
	pbkdf2 := pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 2048, HMACHash: crypto.SHA256}
	scrypt := pkcs8.ScryptOpts{SaltSize: 8, CostParameter: 1 << 10, BlockSize: 8, ParallelizationParameter: 1}
	good := lockPKCS8(key, pbkdf2)
	var cut struct {
		Encryption asn1.RawValue
		Data       []byte
	}
	must.Get(asn1.Unmarshal(good, &cut))
	cut.Data = cut.Data[1:]
	for name, c := range map[string]struct {
		der              []byte
		passphrase, want string
	}{
		"PBKDF2":           {good, password, ""},
		"scrypt":           {lockPKCS8(key, scrypt), password, ""},
		"no passphrase":    {good, "", "missing or wrong"},
		"wrong passphrase": {good, "other", "missing or wrong"},
		"cut short":        {must.Get(asn1.Marshal(cut)), password, "damaged"},
		"no key":           {[]byte(password), password, "damaged"},
		"many rounds":      {lockPKCS8(key, claimedCost{pbkdf2, costParameters{Rounds: 10_000_001}}), password, "too costly"},
		"much memory":      {lockPKCS8(key, claimedCost{scrypt, costParameters{Rounds: 1 << 18, BlockSize: 8, Lanes: 1}}), password, "too costly"},
	} {
		remote.SSHKey, remote.Passphrase = bytes.ReplaceAll(asPEM("ENCRYPTED PRIVATE KEY", c.der), []byte("\n"), []byte("\r\n")), c.passphrase
		if _, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{}); c.want != "" && err != nil {
			wantFailure(t, err, v1alpha1.ReasonInvalidSecret, c.want)
		} else if c.want != "" || err != nil {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
