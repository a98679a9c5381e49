package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/oci/signing"
)

// Key is a cosign key pair on disk.
type Key struct {
	PrivateFile string
	PublicFile  string
	Password    string
}

// NewKey writes a new key pair to dir.
func NewKey(dir string) (Key, error) {
	key := Key{PrivateFile: filepath.Join(dir, "cosign.key"), PublicFile: filepath.Join(dir, "cosign.pub"), Password: rand.Text()}
	pair, err := signing.GenerateKey([]byte(key.Password))
	if err != nil {
		return Key{}, err
	}
	return key, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(key.PrivateFile, pair.Private, 0o600),
		os.WriteFile(key.PublicFile, pair.Public, 0o644),
	)
}
