package sigstoreserver

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// Token returns an identity token for an e-mail address.
func Token(issuer, email string) string {
	claims := fmt.Sprintf(`{"iss":%q,"sub":%q,"email":%[2]q,"email_verified":true}`, issuer, email)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(claims)) + "." + encode(make([]byte, 64))
}

func (s *Server) makeCA() error {
	top, topKey, err := ca.GenerateRootCa()
	if err != nil {
		return err
	}
	intermediate, key, err := ca.GenerateFulcioIntermediate(top, topKey)
	s.chain, s.intermediateKey = []*x509.Certificate{intermediate, top}, key
	return err
}

// publicHalf stands for the requester's key, of which the test CA uses the public half alone.
type publicHalf struct {
	crypto.Signer
	key crypto.PublicKey
}

func (p publicHalf) Public() crypto.PublicKey { return p.key }

func (s *Server) signingCert(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	issued, err := s.issue(r, []byte(request.PublicKeyRequest.PublicKey.Content))
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(map[string]map[string]chain{"signedCertificateEmbeddedSct": {"chain": issued}})
}

// olderSigningCert is version 1 of the API, which cosign uses.
func (s *Server) olderSigningCert(w http.ResponseWriter, r *http.Request) error {
	var request struct{ PublicKey struct{ Content []byte } }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	issued, err := s.issue(r, request.PublicKey.Content)
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusCreated)
	_, err = io.WriteString(w, strings.Join(issued.Certificates, ""))
	return err
}

// issue certifies a key for the holder of the request's token.
func (s *Server) issue(r *http.Request, keyPEM []byte) (chain, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey(keyPEM)
	if err != nil {
		return chain{}, err
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct{ Iss, Email string }
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(data, &claims) != nil || token != Token(claims.Iss, claims.Email) {
		return chain{}, fmt.Errorf("the token %s is not valid", token)
	}
	leaf, err := ca.GenerateLeafCert(claims.Email, claims.Iss, time.Now().Add(-time.Second), publicHalf{key: key}, s.chain[0], s.intermediateKey)
	if err != nil {
		return chain{}, err
	}
	return newChain(leaf, s.chain[0], s.chain[1]), nil
}

func (s *Server) trustBundle(w http.ResponseWriter, _ *http.Request) error {
	return json.NewEncoder(w).Encode(map[string][]chain{"chains": {newChain(s.chain...)}})
}

type chain struct {
	Certificates []string `json:"certificates"`
}

func newChain(certificates ...*x509.Certificate) (c chain) {
	for _, certificate := range certificates {
		c.Certificates = append(c.Certificates, string(cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, certificate.Raw)))
	}
	return c
}
