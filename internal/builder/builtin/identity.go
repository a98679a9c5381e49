package builtin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/internal/protocol"
)

// The keys of the registry's Secret that the controller does not read.
const (
	caKey            = "ca.crt"
	caPrivateKey     = "ca.key"
	writePasswordKey = "writePassword"
	readPasswordKey  = "readPassword"
)

const (
	// writerName is in the certificate that builders see, whatever address they dial.
	writerName = "fleet-registry-writer"
	// authorityLife is long because a strict agent's copy of the CA changes only by hand.
	authorityLife = 20 * 365 * 24 * time.Hour
	// clockSkew lets a cluster whose clock is behind accept a new certificate.
	clockSkew = 24 * time.Hour
)

// identity is what the registry shows and what it asks for.
type identity struct {
	forReaders, forWriters      *tls.Certificate
	pullKey                     []byte
	readPassword, writePassword string
}

// fillIn generates what the Secret's data lacks.
func fillIn(data map[string][]byte) (err error) {
	for _, key := range []string{protocol.RegistryPullKey, readPasswordKey, writePasswordKey} {
		if len(data[key]) == 0 {
			data[key] = []byte(rand.Text() + rand.Text())
		}
	}
	if len(data[caKey]) == 0 || len(data[caPrivateKey]) == 0 {
		data[caKey], data[caPrivateKey], err = newAuthority()
	}
	return err
}

func newAuthority() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Fleet built-in registry CA"}, NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}

// newIdentity issues certificates, which live in memory alone, from the CA in a Secret's data.
func newIdentity(data map[string][]byte, host string) (*identity, error) {
	authority, err := tls.X509KeyPair(data[caKey], data[caPrivateKey])
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key; remove both to have new ones made", caKey, caPrivateKey)
	}
	id := &identity{pullKey: data[protocol.RegistryPullKey], readPassword: string(data[readPasswordKey]), writePassword: string(data[writePasswordKey])}
	if id.forWriters, err = issue(authority, writerName); err != nil {
		return nil, err
	}
	id.forReaders, err = issue(authority, host)
	return id, err
}

func issue(authority tls.Certificate, host string) (*tls.Certificate, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// macOS refuses a server's certificate that lasts over 825 days.
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Fleet built-in registry"}, NotBefore: now.Add(-clockSkew), NotAfter: now.AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, private.Public(), authority.PrivateKey)
	return &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}, err
}

// loadCertificate reads a mounted Secret of type kubernetes.io/tls, and its CA if it has one.
func loadCertificate(dir string) (_ *tls.Certificate, ca []byte, err error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err == nil {
		if ca, err = os.ReadFile(filepath.Join(dir, caKey)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--tls-dir must hold %s and %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, err)
	}
	return &pair, certificatesIn(ca), nil
}

// certificatesIn leaves out all else, since every agent is given the result.
func certificatesIn(data []byte) (certificates []byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
