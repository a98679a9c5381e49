package cli

import (
	"context"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
)

// rotatedKey is the result of "fleet key rotate".
type rotatedKey struct {
	PublicKey   string        `json:"publicKey"`
	Fingerprint digest.Digest `json:"fingerprint"`
	// Switched is false while the old key signs too.
	Switched bool `json:"switched"`
}

func newKeyRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Move the hub's builder, and the agents that pinned its key, to a new key",
		Long: `Has the builder sign all that is in use with a new key, and then retire the old one by a statement that
agents follow, even if they are offline now. No digest changes, so nothing is deployed again. It prints the
new public key. If it is interrupted, the builder goes on, and running it again waits for the same rotation.

Agents with trust rules of their own follow no rotation: use --prepare, add the new key to their rules, and
then run it again.`,
		Example: `  fleet key rotate > builder.pub
  fleet key rotate --prepare > next.pub`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	kube, output := addKubeFlags(flags), addOutputFlag(flags)
	namespace := flags.StringP("namespace", "n", v1alpha1.SystemNamespace, "where the builder runs")
	prepare := flags.Bool("prepare", false, "have both keys sign, and retire neither")
	force := flags.Bool("force", false, "retire the old key even if that leaves artifacts unsigned, or clusters behind")
	cancel := flags.Bool("cancel", false, "drop the new key of a rotation that is under way")
	timeout := flags.Duration("timeout", 10*time.Minute, "how long to wait for the builder")
	cmd.MarkFlagsMutuallyExclusive("prepare", "force", "cancel")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := kube.client()
		if err != nil {
			return err
		}
		operator, goal := keyring.Operator{Hub: hub, Namespace: *namespace}, keyring.Switch
		switch {
		case *cancel:
			return operator.Cancel(cmd.Context())
		case *prepare:
			goal = keyring.Prepare
		case *force:
			goal = keyring.Force
		}
		key, err := rotateKey(cmd, operator, goal, *timeout)
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), key)
		}
		_, err = cmd.OutOrStdout().Write([]byte(key.PublicKey))
		return err
	}
	return cmd
}

func rotateKey(cmd *cobra.Command, operator keyring.Operator, goal keyring.Goal, timeout time.Duration) (rotatedKey, error) {
	public, err := operator.Begin(cmd.Context(), goal)
	if err != nil {
		return rotatedKey{}, err
	}
	key := rotatedKey{PublicKey: string(public), Switched: goal != keyring.Prepare}
	if key.Fingerprint, err = trust.Fingerprint(public); err != nil {
		return key, err
	}
	printProgress(cmd, "waiting for the builder to sign all that is in use with the key %s", key.Fingerprint)
	ctx, stop := context.WithTimeout(cmd.Context(), timeout)
	defer stop()
	if err := operator.Await(ctx, goal, public, func(problem string) { printProgress(cmd, "the builder is held up: %s", problem) }); err != nil {
		return key, err
	}
	if key.Switched {
		printProgress(cmd, "the old key is retired; back up the Secret %s/%s, and bring any mirrors up to date", operator.Namespace, protocol.SigningKeySecret)
	} else {
		printProgress(cmd, `both keys sign; once trust rules and mirrors have the new one, run "fleet key rotate"`)
	}
	return key, nil
}
