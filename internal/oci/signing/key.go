// Package signing owns private keys and keyless identities, and signs artifacts and their provenance with them.
package signing

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// ErrPassword means that a private key did not open with the password.
var ErrPassword = errors.New("the password does not open the key; set COSIGN_PASSWORD to the one it was made with")

// KeyPair is the content of cosign.key and cosign.pub.
type KeyPair struct{ Private, Public []byte }

// GenerateKey makes an ECDSA P-256 key pair as "cosign generate-key-pair" does. The password may be empty.
func GenerateKey(password []byte) (KeyPair, error) {
	keys, err := cosign.GenerateKeyPair(func(bool) ([]byte, error) { return password, nil })
	if err != nil {
		return KeyPair{}, fmt.Errorf("generate a key: %w", err)
	}
	return KeyPair{Private: keys.PrivateBytes, Public: keys.PublicBytes}, nil
}

// Save writes the pair to two new files. It leaves neither behind if either exists, since a lost key cannot be made again.
func (k KeyPair) Save(privatePath, publicPath string) error {
	if err := writeNew(privatePath, k.Private, 0o600); err != nil {
		return err
	}
	if err := writeNew(publicPath, k.Public, 0o644); err != nil {
		return errors.Join(err, os.Remove(privatePath))
	}
	return nil
}

func writeNew(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is not overwritten; move it, or choose another name", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// LoadKey opens a private key that cosign or GenerateKey made.
func LoadKey(privatePEM, password []byte) (*Signer, error) {
	private, err := openKey(privatePEM, password)
	if err != nil {
		return nil, err
	}
	public, err := private.PublicKey()
	if err != nil {
		return nil, fmt.Errorf("get the public key: %w", err)
	}
	der, err := cryptoutils.MarshalPublicKeyToDER(public)
	if err != nil {
		return nil, fmt.Errorf("encode the public key: %w", err)
	}
	hint := sha256.Sum256(der)
	publicPEM := cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, der)
	key := &keyMethod{private: private, hint: base64.StdEncoding.EncodeToString(hint[:])}
	return newSigner(key, publicPEM, trust.Rule{Signers: []trust.Signer{{Key: string(publicPEM)}}})
}

func openKey(privatePEM, password []byte) (sigstore.Signer, error) {
	text, _ := yamldoc.UTF8(privatePEM) // What is not text has no block either.
	block, _ := pem.Decode(text)
	switch {
	case block == nil:
		return nil, errors.New(`the key is not PEM; give the whole of cosign.key, which "fleet key generate" makes`)
	case block.Type == string(cryptoutils.PublicKeyPEMType):
		return nil, errors.New("this is a public key; give the private one, cosign.key")
	case block.Type != cosign.SigstorePrivateKeyPemType && block.Type != cosign.CosignPrivateKeyPemType:
		return nil, fmt.Errorf(`the key is a %.40q, not one of cosign's; convert it with "cosign import-key-pair"`, block.Type)
	}
	private, err := cosign.LoadPrivateKey(text, password, &[]sigstore.LoadOption{}) // Plain Ed25519, as "cosign verify" expects.
	// The library has no type for this error.
	if err != nil && strings.Contains(err.Error(), "decryption failed") {
		return nil, ErrPassword
	}
	if err != nil {
		return nil, fmt.Errorf("open the key: %w", err)
	}
	return private, nil
}

// keyMethod signs with a long-lived key, and tells no transparency log.
type keyMethod struct {
	private sigstore.Signer
	hint    string
}

func (k *keyMethod) sign(_ context.Context, content sign.Content) (*protobundle.Bundle, error) {
	message := content.PreAuthEncoding()
	// "cosign verify" hashes with SHA-256 whatever the size of the key.
	signed, err := k.private.SignMessage(bytes.NewReader(message), options.WithCryptoSignerOpts(crypto.SHA256))
	if err != nil {
		return nil, err
	}
	bundle := &protobundle.Bundle{
		MediaType: signature.BundleType,
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{Hint: k.hint}},
		},
	}
	sum := sha256.Sum256(message)
	content.Bundle(bundle, signed, sum[:], protocommon.HashAlgorithm_SHA2_256)
	return bundle, nil
}
