package cli

import (
	"strings"
	"testing"
)

func TestADigestTooShortToNameAChangeApprovesNothing(t *testing.T) {
	enterNewDir(t, nil)
	for digest, want := range map[string]string{
		"": "at least 8", "sha256:": "at least 8", "sha256:4f1c09a": "at least 8", "4f1c09a2": "needs a cluster",
	} {
		if err := runCLI(t, "", "rollout", "approve", "web", "--digest", digest).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--digest %q: got %v, want %q", digest, err, want)
		}
	}
}
