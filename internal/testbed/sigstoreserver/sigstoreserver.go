// Package sigstoreserver serves Sigstore's own test CA and log on loopback, behind the HTTP APIs of Fulcio and Rekor.
package sigstoreserver

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-openapi/runtime"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/fleet/fleet/internal/testbed/must"
)

// Server is a Fulcio and a Rekor at one URL. It believes any identity token that [Token] made.
type Server struct {
	URL string
	// TrustedRoot is the trusted_root.json of the two. It has no certificate transparency log.
	TrustedRoot string

	log             *ca.VirtualSigstore
	logID           string
	chain           []*x509.Certificate // the intermediate, then the root
	intermediateKey *ecdsa.PrivateKey
	entries         atomic.Int64
}

// New starts a server that lasts as long as the test.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{}
	mux := http.NewServeMux()
	mux.Handle("POST /api/v2/signingCert", answer(s.signingCert))
	mux.Handle("POST /api/v1/signingCert", answer(s.olderSigningCert))
	mux.Handle("GET /api/v2/trustBundle", answer(s.trustBundle))
	mux.Handle("POST /api/v1/log/entries", answer(s.addEntry))
	mux.Handle("GET /api/v1/log/publicKey", answer(s.publicKey))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	must.OK(t, s.makeCA())
	must.OK(t, s.makeLog())
	trustedRoot, err := s.trustedRoot()
	must.OK(t, err)
	s.TrustedRoot = string(trustedRoot)
	return s
}

// Entries returns how many entries the log has.
func (s *Server) Entries() int64 { return s.entries.Load() }

func (s *Server) makeLog() (err error) {
	if s.log, err = ca.NewVirtualSigstore(); err != nil {
		return err
	}
	s.logID, err = s.log.RekorLogID()
	return err
}

func (s *Server) trustedRoot() (_ []byte, err error) {
	logs := maps.Clone(s.log.RekorLogs())
	if logs[s.logID].ID, err = hex.DecodeString(s.logID); err != nil { // The test log has it in hex, and the file raw.
		return nil, err
	}
	authority := &root.FulcioCertificateAuthority{
		URI: s.URL, Root: s.chain[1], Intermediates: s.chain[:1], ValidityPeriodStart: s.chain[1].NotBefore,
	}
	trustedRoot, err := root.NewTrustedRoot(root.TrustedRootMediaType01, []root.CertificateAuthority{authority}, nil, nil, logs)
	if err != nil {
		return nil, err
	}
	return trustedRoot.MarshalJSON()
}

func answer(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := handle(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

func (s *Server) publicKey(w http.ResponseWriter, _ *http.Request) error {
	key, err := cryptoutils.MarshalPublicKeyToPEM(s.log.RekorLogs()[s.logID].PublicKey)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-pem-file")
	_, err = w.Write(key)
	return err
}

// addEntry checks and encodes an entry with Rekor's own types.
func (s *Server) addEntry(w http.ResponseWriter, r *http.Request) error {
	proposed, err := models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer())
	if err != nil {
		return err
	}
	entry, err := types.CreateVersionedEntry(proposed)
	if err != nil {
		return err
	}
	body, err := types.CanonicalizeEntry(r.Context(), entry)
	if err != nil {
		return err
	}
	payload := tlog.RekorPayload{
		Body: base64.StdEncoding.EncodeToString(body), IntegratedTime: time.Now().Unix(), LogIndex: s.entries.Add(1), LogID: s.logID,
	}
	promise, err := s.log.RekorSignPayload(payload)
	if err != nil {
		return err
	}
	proof, err := s.log.GetInclusionProof(body)
	if err != nil {
		return err
	}
	w.Header().Set("ETag", *proof.RootHash)
	w.WriteHeader(http.StatusCreated)
	return json.NewEncoder(w).Encode(models.LogEntry{*proof.RootHash: {
		Body: payload.Body, IntegratedTime: &payload.IntegratedTime, LogIndex: &payload.LogIndex, LogID: &payload.LogID,
		Verification: &models.LogEntryAnonVerification{SignedEntryTimestamp: promise, InclusionProof: proof},
	}})
}
