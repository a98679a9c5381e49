package git

import (
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// A key says how much work it takes to open it, and whoever may write a Secret writes that.
const (
	maxPBKDF2Rounds = 10_000_000
	// maxScryptBlocks are of 128 bytes each.
	maxScryptBlocks = 1 << 20
	scryptOID       = "1.3.6.1.4.1.11591.4.11"
)

func parseKey(text []byte, passphrase string) (ssh.Signer, error) {
	if len(text) == 0 {
		return nil, network.Errorf(v1alpha1.ReasonAuthenticationFailed,
			"an SSH URL needs a private key, and none was given for this host; give one as ssh-privatekey, or use the https:// URL")
	}
	text = cleanLines(text)
	if block, _ := pem.Decode(text); block != nil && block.Type == "ENCRYPTED PRIVATE KEY" {
		return openPKCS8(block.Bytes, passphrase)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if _, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase)); err != nil {
			return nil, errPassphrase()
		}
	}
	if err != nil {
		return nil, network.Errorf(v1alpha1.ReasonInvalidSecret, "the SSH key is not a private key in PEM or OpenSSH form; give the file without .pub")
	}
	return signer, nil
}

func errPassphrase() error {
	return network.Errorf(v1alpha1.ReasonInvalidSecret,
		"the SSH key has a passphrase, and it is missing or wrong; give it under the key passphrase of the git Secret, or remove it with ssh-keygen -p")
}

func openPKCS8(der []byte, passphrase string) (signer ssh.Signer, err error) {
	unusable := network.Errorf(v1alpha1.ReasonInvalidSecret,
		"the SSH key is damaged, or its PKCS #8 encryption is unusual or too costly to open; write it again with ssh-keygen -p")
	if !isAffordable(der) {
		return nil, unusable
	}
	defer func() {
		if recover() != nil { // The library panics on a key that is cut short.
			signer, err = nil, unusable
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(passphrase))
	if err != nil && (passphrase == "" || strings.Contains(err.Error(), "incorrect password")) { // It has no type for that.
		return nil, errPassphrase()
	}
	if err == nil {
		signer, err = ssh.NewSignerFromKey(key)
	}
	if err != nil {
		return nil, unusable
	}
	return signer, nil
}

// isAffordable reads the cost of deriving the key from the passphrase: RFC 8018 for PBKDF2, and RFC 7914 for scrypt.
func isAffordable(der []byte) bool {
	var key struct {
		Encryption struct {
			Scheme     asn1.ObjectIdentifier
			Parameters struct {
				Derivation struct {
					Function asn1.ObjectIdentifier
					Cost     struct {
						Salt      []byte
						Rounds    int
						BlockSize int `asn1:"optional"`
						Lanes     int `asn1:"optional"`
					}
				}
			}
		}
	}
	if _, err := asn1.Unmarshal(der, &key); err != nil {
		return false
	}
	derivation := key.Encryption.Parameters.Derivation
	cost := derivation.Cost
	if derivation.Function.String() == scryptOID {
		return cost.BlockSize > 0 && cost.Lanes > 0 && cost.Rounds <= maxScryptBlocks/cost.BlockSize/cost.Lanes
	}
	return cost.Rounds <= maxPBKDF2Rounds
}
