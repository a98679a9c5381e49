package trust

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/oci"
)

// publicKey is a key that signatures are checked with.
type publicKey struct {
	pem         string
	fingerprint digest.Digest
	// Cosign's versions differ in how they hash for keys other than ECDSA P-256, so there are two ways to verify.
	verifiers []sigstore.Verifier
}

// Fingerprint returns the SHA-256 of a public key's DER form, by which messages and DeniedKeys name it.
func Fingerprint(publicPEM []byte) (digest.Digest, error) {
	keys, err := parseKeys(publicPEM)
	if err != nil {
		return "", err
	}
	return keys[0].fingerprint, nil
}

// parseKeys reads one or more PEM public keys, and returns each once.
func parseKeys(data []byte) ([]publicKey, error) {
	data, err := yamldoc.UTF8(data)
	if err != nil {
		return nil, fmt.Errorf("the public key is not text: %w", err)
	}
	var keys []publicKey
	blocks := 0
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		key, err := parseKey(block)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(keys, func(other publicKey) bool { return other.fingerprint == key.fingerprint }) {
			keys = append(keys, key)
		}
	}
	if blocks == 0 || blocks != bytes.Count(data, []byte("-----BEGIN")) { // The decoder skips a damaged block.
		return nil, errors.New(`a public key is missing or damaged; give the whole of cosign.pub, from "-----BEGIN PUBLIC KEY-----"`)
	}
	return keys, nil
}

func parseKey(block *pem.Block) (publicKey, error) {
	if strings.Contains(block.Type, "PRIVATE") {
		return publicKey{}, errors.New("this is a private key; give the public one, cosign.pub")
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return publicKey{}, fmt.Errorf("the %.40q block is not a public key; give cosign.pub", block.Type)
	}
	der, err := x509.MarshalPKIXPublicKey(key) // One key has one fingerprint, however it was encoded.
	if err != nil {
		return publicKey{}, fmt.Errorf("the public key is of no use for signatures: %w", err)
	}
	current, err := sigstore.LoadDefaultVerifier(key, options.WithED25519ph())
	if err != nil {
		return publicKey{}, fmt.Errorf("the public key is not one that cosign signs with: %w", err)
	}
	older, err := sigstore.LoadVerifier(key, crypto.SHA256)
	if err != nil {
		return publicKey{}, fmt.Errorf("the public key is not one that cosign signs with: %w", err)
	}
	return publicKey{
		pem:         string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
		fingerprint: digest.FromBytes(der),
		verifiers:   []sigstore.Verifier{current, older},
	}, nil
}

func (k publicKey) made(sig, message []byte) bool {
	return slices.ContainsFunc(k.verifiers, func(verifier sigstore.Verifier) bool {
		return verifier.VerifySignature(bytes.NewReader(sig), bytes.NewReader(message)) == nil
	})
}

func keyName(fingerprint digest.Digest) string { return "key " + oci.Short(fingerprint) }
