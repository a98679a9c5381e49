package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/text"
)

func newKeyCommand() *cobra.Command {
	return newGroup("key", "Manage the keys that bundles are signed with", newKeyGenerateCommand(), newKeyRotateCommand())
}

// generatedKey is the result of "fleet key generate".
type generatedKey struct {
	PrivateKey  string        `json:"privateKey"`
	PublicKey   string        `json:"publicKey"`
	Fingerprint digest.Digest `json:"fingerprint"`
}

func newKeyGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Write a new key pair that Fleet and cosign can both use",
		Long: `Writes an ECDSA P-256 key pair to cosign.key and cosign.pub, and never overwrites either. The private
key is encrypted with $COSIGN_PASSWORD, or with a password that it asks for on a terminal.`,
		Example: `  fleet key generate
  COSIGN_PASSWORD=$(cat password) fleet key generate --output-key-prefix ~/keys/release`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd.Flags())
	prefix := cmd.Flags().String("output-key-prefix", "cosign", "write to `PREFIX`.key and PREFIX.pub")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		password, err := newPassword(cmd)
		if err != nil {
			return err
		}
		pair, err := signing.GenerateKey(password)
		if err != nil {
			return err
		}
		key := generatedKey{PrivateKey: *prefix + ".key", PublicKey: *prefix + ".pub"}
		if key.Fingerprint, err = trust.Fingerprint(pair.Public); err != nil {
			return err
		}
		if err := pair.Save(key.PrivateKey, key.PublicKey); err != nil {
			return err
		}
		if len(password) == 0 {
			printProgress(cmd, "warning: the key has no password; set %s to give a new one a password", passwordVariable)
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), key)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "private key  %s\npublic key   %s\nfingerprint  %s\n",
			text.Printable(key.PrivateKey), text.Printable(key.PublicKey), key.Fingerprint)
		return err
	}
	return cmd
}

func newPassword(cmd *cobra.Command) ([]byte, error) {
	if password, isSet := os.LookupEnv(passwordVariable); isSet || !onTerminal(cmd) {
		return []byte(password), nil
	}
	password, err := askPassword(cmd, "Password for the key: ")
	if err != nil {
		return nil, err
	}
	again, err := askPassword(cmd, "The same again: ")
	if err == nil && !bytes.Equal(password, again) {
		err = errors.New("the two passwords differ; try again")
	}
	return password, err
}
