package signing

import (
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/text"
)

const (
	serviceTimeout = time.Minute
	serviceRetries = 3
	maxServiceText = 300
	// renewBefore leaves a signature time to reach the log while its certificate is valid.
	renewBefore = time.Minute
)

// Keyless says who signs without a key, and with which services. Nothing has a default: a log is public and for ever.
type Keyless struct {
	// IdentityToken is an OIDC token that Fulcio accepts.
	IdentityToken string
	// FulcioURL is the certificate authority, and RekorURL a transparency log with version 1 of the API.
	FulcioURL, RekorURL string
}

// NewKeyless gets a short-lived certificate for a key that exists only in memory.
func NewKeyless(ctx context.Context, opts Keyless) (*Signer, error) {
	opts.FulcioURL, opts.RekorURL = strings.TrimRight(opts.FulcioURL, "/"), strings.TrimRight(opts.RekorURL, "/")
	if err := errors.Join(checkServiceURL("Fulcio", opts.FulcioURL), checkServiceURL("Rekor", opts.RekorURL)); err != nil {
		return nil, err
	}
	keypair, err := sign.NewEphemeralKeypair(nil)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	method := &keylessMethod{opts: opts, keypair: keypair}
	if _, err := method.GetCertificate(ctx, keypair, nil); err != nil {
		return nil, err
	}
	holder, err := certificate.SummarizeCertificate(method.certificate)
	if err != nil {
		return nil, fmt.Errorf("read Fulcio's certificate: %w", err)
	}
	// The services' own word on their keys is enough to recognize our earlier signatures. An agent never takes it.
	trustedRoot, err := opts.trustedRoot(ctx)
	if err != nil {
		return nil, err
	}
	return newSigner(method, nil, trust.Rule{
		Signers:     []trust.Signer{{Issuer: holder.Issuer, Subject: holder.SubjectAlternativeName}},
		TrustedRoot: string(trustedRoot),
	})
}

func checkServiceURL(service, address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil ||
		parsed.Scheme != "https" && (parsed.Scheme != "http" || !oci.IsLoopback(parsed.Host)) {
		return fmt.Errorf("the URL of %s must be https://HOST, with no credentials; plain HTTP is for loopback only", service)
	}
	return nil
}

// keylessMethod signs under a certificate, and enters each signature in the log.
type keylessMethod struct {
	opts    Keyless
	keypair sign.Keypair

	mu          sync.Mutex
	certificate *x509.Certificate
}

func (k *keylessMethod) sign(ctx context.Context, content sign.Content) (*protobundle.Bundle, error) {
	// A client for each call, since one sets itself up without a lock.
	rekor := sign.NewRekor(&sign.RekorOptions{BaseURL: k.opts.RekorURL, Timeout: serviceTimeout, Retries: serviceRetries})
	bundle, err := sign.Bundle(content, k.keypair, sign.BundleOptions{
		Context: ctx, CertificateProvider: k, TransparencyLogs: []sign.Transparency{rekor},
	})
	if err != nil {
		return nil, fmt.Errorf("enter the signature in the log %s: %s", k.opts.RekorURL, text.Line(err.Error(), maxServiceText))
	}
	return bundle, nil
}

// GetCertificate asks Fulcio once, and again only when the certificate is about to expire.
func (k *keylessMethod) GetCertificate(ctx context.Context, keypair sign.Keypair, _ *sign.CertificateProviderOptions) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.certificate != nil && time.Until(k.certificate.NotAfter) > renewBefore {
		return k.certificate.Raw, nil
	}
	fulcio := sign.NewFulcio(&sign.FulcioOptions{BaseURL: k.opts.FulcioURL, Timeout: serviceTimeout, Retries: serviceRetries})
	der, err := fulcio.GetCertificate(ctx, keypair, &sign.CertificateProviderOptions{IDToken: k.opts.IdentityToken})
	if err == nil {
		k.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		cause := err.Error()
		if k.opts.IdentityToken != "" {
			cause = strings.ReplaceAll(cause, k.opts.IdentityToken, "***")
		}
		return nil, fmt.Errorf("get a certificate from %s: %s; check the URL, and that the identity token is fresh and "+
			`has the audience "sigstore"`, k.opts.FulcioURL, text.Line(cause, maxServiceText))
	}
	return der, nil
}

// trustedRoot asks the two services for their public keys, and returns them as a trusted_root.json.
func (k Keyless) trustedRoot(ctx context.Context) ([]byte, error) {
	authorities, err := k.authorities(ctx)
	if err != nil {
		return nil, fmt.Errorf("get the certificates of %s: %w", k.FulcioURL, err)
	}
	log, err := k.log(ctx)
	if err != nil {
		return nil, fmt.Errorf("get the public key of %s: %w", k.RekorURL, err)
	}
	logs := map[string]*root.TransparencyLog{hex.EncodeToString(log.ID): log}
	trustedRoot, err := root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, nil, nil, logs)
	if err != nil {
		return nil, err
	}
	return trustedRoot.MarshalJSON()
}

func (k Keyless) authorities(ctx context.Context) ([]root.CertificateAuthority, error) {
	data, err := get(ctx, k.FulcioURL+"/api/v2/trustBundle")
	if err != nil {
		return nil, err
	}
	var answer struct {
		Chains []struct {
			Certificates []string `json:"certificates"`
		} `json:"chains"`
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return nil, err
	}
	var authorities []root.CertificateAuthority
	for _, chain := range answer.Chains {
		certificates, err := cryptoutils.UnmarshalCertificatesFromPEM([]byte(strings.Join(chain.Certificates, "\n")))
		if err != nil || len(certificates) == 0 {
			return nil, errors.New("a chain is empty or not PEM")
		}
		last := len(certificates) - 1
		authorities = append(authorities, &root.FulcioCertificateAuthority{
			URI: k.FulcioURL, Root: certificates[last], Intermediates: certificates[:last], ValidityPeriodStart: certificates[last].NotBefore,
		})
	}
	return authorities, nil
}

func (k Keyless) log(ctx context.Context) (*root.TransparencyLog, error) {
	data, err := get(ctx, k.RekorURL+"/api/v1/log/publicKey")
	if err != nil {
		return nil, err
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(data)
	if err != nil {
		return nil, err
	}
	der, err := cryptoutils.MarshalPublicKeyToDER(key)
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(der)
	return &root.TransparencyLog{
		BaseURL: k.RekorURL, ID: id[:], PublicKey: key, ValidityPeriodStart: time.Unix(1, 0),
		HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256,
	}, nil
}

func get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: serviceTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s; check the URL", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return io.ReadAll(io.LimitReader(response.Body, oci.MaxDocumentBytes))
}
