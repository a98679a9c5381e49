package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fleet/fleet/internal/oci"
)

// BundleType is the media type of the Sigstore bundles that we write.
const BundleType = bundleTypePrefix + ".v0.3+json"

const (
	bundleTypePrefix = "application/vnd.dev.sigstore.bundle"
	// The tag form holds what a bundle of version 0.1 does: the log's promise, and no proof.
	tagFormBundleType = bundleTypePrefix + "+json;version=0.1"
	simpleSigningType = "application/vnd.dev.cosign.simplesigning.v1+json"
	envelopeType      = "application/vnd.dsse.envelope.v1+json"

	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logEntryAnnotation    = "dev.sigstore.cosign/bundle"
)

// Signed is a signature in one shape, whichever place it came from or goes to.
type Signed struct {
	// Bundle has a message signature over Payload, or else an envelope around it.
	Bundle  *protobundle.Bundle
	Payload []byte
}

// Message returns the bytes that the signature is over.
func (s Signed) Message() []byte {
	if envelope := s.Bundle.GetDsseEnvelope(); envelope != nil {
		return dsse.PAE(envelope.GetPayloadType(), s.Payload)
	}
	return s.Payload
}

// Signature returns the signature itself.
func (s Signed) Signature() []byte {
	if signatures := s.Bundle.GetDsseEnvelope().GetSignatures(); len(signatures) > 0 {
		return signatures[0].GetSig()
	}
	return s.Bundle.GetMessageSignature().GetSignature()
}

// Certificate returns the DER certificate of a keyless signature, and nil for a key's.
func (s Signed) Certificate() []byte {
	material := s.Bundle.GetVerificationMaterial()
	if chain := material.GetX509CertificateChain().GetCertificates(); len(chain) > 0 {
		return chain[0].GetRawBytes()
	}
	return material.GetCertificate().GetRawBytes()
}

// Decode reads a stored signature.
func (s Stored) Decode() (Signed, error) {
	switch {
	case s.Unreadable != "":
		return Signed{}, errors.New(s.Unreadable)
	case s.Place == Referrer:
		bundle := &protobundle.Bundle{}
		err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(s.Data, bundle)
		if err != nil || bundle.GetDsseEnvelope() == nil {
			return Signed{}, errors.New("it is not a Sigstore bundle with an envelope")
		}
		return Signed{Bundle: bundle, Payload: bundle.GetDsseEnvelope().GetPayload()}, nil
	}
	signed := Signed{Bundle: &protobundle.Bundle{MediaType: tagFormBundleType}, Payload: s.Data}
	switch s.Layer.MediaType {
	case simpleSigningType:
		signature, err := base64.StdEncoding.DecodeString(s.Layer.Annotations[signatureAnnotation])
		if err != nil {
			return Signed{}, errors.New("its signature is not base64")
		}
		sum := sha256.Sum256(s.Data)
		signed.Bundle.Content = &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     signature,
		}}
	case envelopeType:
		envelope := &protodsse.Envelope{}
		if json.Unmarshal(s.Data, envelope) != nil {
			return Signed{}, errors.New("it is not a DSSE envelope")
		}
		signed.Bundle.Content, signed.Payload = &protobundle.Bundle_DsseEnvelope{DsseEnvelope: envelope}, envelope.GetPayload()
	default:
		return Signed{}, fmt.Errorf("its media type %.100q is unknown", s.Layer.MediaType)
	}
	var err error
	signed.Bundle.VerificationMaterial, err = materialFromAnnotations(s.Layer.Annotations)
	return signed, err
}

// InTag returns the signature as the tag form stores it.
func (s Signed) InTag() (Stored, error) {
	annotations, err := s.materialAnnotations()
	if err != nil {
		return Stored{}, err
	}
	place, layer := SignatureTag, oci.NewBlob(simpleSigningType, s.Payload)
	annotations[signatureAnnotation] = base64.StdEncoding.EncodeToString(s.Signature())
	if envelope := s.Bundle.GetDsseEnvelope(); envelope != nil {
		// The log holds a hash of this very encoding, which cosign compares.
		data, err := json.Marshal(envelope)
		if err != nil {
			return Stored{}, fmt.Errorf("encode an envelope: %w", err)
		}
		claim, err := s.Claim()
		if err != nil {
			return Stored{}, err
		}
		place, layer = AttestationTag, oci.NewBlob(envelopeType, data)
		annotations[signatureAnnotation] = "" // Cosign refuses an attestation where it is absent.
		annotations["predicateType"] = claim.Type
	}
	layer.Descriptor.Annotations = annotations
	return Stored{Place: place, Layer: layer.Descriptor, Data: layer.Data}, nil
}

// AsReferrer returns an envelope's signature as a referrer of subject.
func (s Signed) AsReferrer(subject ocispec.Descriptor) (Stored, error) {
	claim, err := s.Claim()
	if err != nil {
		return Stored{}, err
	}
	data, err := protojson.Marshal(s.Bundle)
	if err != nil {
		return Stored{}, fmt.Errorf("encode a Sigstore bundle: %w", err)
	}
	layer := oci.NewBlob(BundleType, data)
	manifest, err := oci.NewManifest(ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: BundleType,
		Config:       emptyConfig().Descriptor,
		Layers:       []ocispec.Descriptor{layer.Descriptor},
		Subject:      &ocispec.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Annotations: map[string]string{
			"dev.sigstore.bundle.content":       "dsse-envelope",
			"dev.sigstore.bundle.predicateType": claim.Type,
		},
	})
	return Stored{Place: Referrer, Layer: layer.Descriptor, Data: data, Manifest: manifest.Data}, err
}

// logPromise is a transparency log's signed promise to include an entry, as the tag form annotates it.
type logPromise struct {
	SignedEntryTimestamp []byte `json:"SignedEntryTimestamp"`
	Payload              struct {
		Body           []byte `json:"body"`
		IntegratedTime int64  `json:"integratedTime"`
		LogIndex       int64  `json:"logIndex"`
		LogID          string `json:"logID"`
	} `json:"Payload"`
}

func (s Signed) materialAnnotations() (map[string]string, error) {
	annotations := map[string]string{}
	if der := s.Certificate(); der != nil {
		annotations[certificateAnnotation] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	for _, entry := range s.Bundle.GetVerificationMaterial().GetTlogEntries() {
		promise := logPromise{SignedEntryTimestamp: entry.GetInclusionPromise().GetSignedEntryTimestamp()}
		promise.Payload.Body = entry.GetCanonicalizedBody()
		promise.Payload.IntegratedTime = entry.GetIntegratedTime()
		promise.Payload.LogIndex = entry.GetLogIndex()
		promise.Payload.LogID = hex.EncodeToString(entry.GetLogId().GetKeyId())
		data, err := json.Marshal(promise)
		if err != nil {
			return nil, fmt.Errorf("encode a log entry: %w", err)
		}
		annotations[logEntryAnnotation] = string(data)
	}
	return annotations, nil
}

// materialFromAnnotations returns what a keyless signature is checked with. A key's signature needs none.
func materialFromAnnotations(annotations map[string]string) (*protobundle.VerificationMaterial, error) {
	material := &protobundle.VerificationMaterial{}
	block, _ := pem.Decode([]byte(annotations[certificateAnnotation]))
	if block == nil {
		return material, nil
	}
	material.Content = &protobundle.VerificationMaterial_X509CertificateChain{
		X509CertificateChain: &protocommon.X509CertificateChain{
			Certificates: []*protocommon.X509Certificate{{RawBytes: block.Bytes}},
		},
	}
	if annotations[logEntryAnnotation] == "" {
		return material, nil
	}
	var promise logPromise
	var body struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
	}
	if json.Unmarshal([]byte(annotations[logEntryAnnotation]), &promise) != nil || json.Unmarshal(promise.Payload.Body, &body) != nil {
		return nil, errors.New("its transparency log entry is malformed")
	}
	logID, err := hex.DecodeString(promise.Payload.LogID)
	if err != nil {
		return nil, errors.New("the ID of its transparency log is malformed")
	}
	material.TlogEntries = []*protorekor.TransparencyLogEntry{{
		LogIndex:          promise.Payload.LogIndex,
		LogId:             &protocommon.LogId{KeyId: logID},
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		IntegratedTime:    promise.Payload.IntegratedTime,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
		CanonicalizedBody: promise.Payload.Body,
	}}
	return material, nil
}
