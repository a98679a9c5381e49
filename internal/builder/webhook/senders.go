package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// sender is one kind of git host, or any registry.
type sender struct {
	name string
	// key names its entry in a [Secret], for messages.
	key    string
	verify func(call, Secret) bool
	parse  func([]byte) (Push, error)
}

// senderOf goes by headers, in this order since Forgejo sends Gitea's too, Gitea those of Gogs and GitHub, and
// Bitbucket Cloud that of Bitbucket Server. Registries and older Azure DevOps send none, and are told by the body.
func senderOf(c call) (sender, bool) {
	has := func(header string) bool { return c.Header.Get(header) != "" }
	switch {
	case has("X-Forgejo-Event"):
		return sender{"Forgejo", "gitea", signed("X-Forgejo-Signature", "gitea", "gogs"), parseGitHub}, true
	case has("X-Gitea-Event"):
		return sender{"Gitea", "gitea", signed("X-Gitea-Signature", "gitea", "gogs"), parseGitHub}, true
	case has("X-Gogs-Event"):
		return sender{"Gogs", "gogs", signed("X-Gogs-Signature", "gogs"), parseGitHub}, true
	case strings.HasSuffix(c.Header.Get("X-GitHub-Event"), "package"):
		return sender{"GitHub", "github", signed("X-Hub-Signature-256", "github"), parseRegistry}, true
	case has("X-GitHub-Event"):
		return sender{"GitHub", "github", signed("X-Hub-Signature-256", "github"), parseGitHub}, true
	case has("X-Gitlab-Event"):
		return sender{"GitLab", "gitlab", verifyGitLab, parseGitLab}, true
	case has("X-Hook-UUID"):
		return sender{"Bitbucket Cloud", "bitbucket", verifyBitbucket, parseBitbucket}, true
	case has("X-Event-Key"):
		return sender{"Bitbucket Server", "bitbucket-server", signed("X-Hub-Signature", "bitbucket-server"), parseBitbucketServer}, true
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(c.body, &fields) // What is no JSON object has no fields.
	switch {
	case has("X-Vss-Activityid") || has("X-Vss-Subscriptionid") || fields["publisherId"] != nil:
		return sender{"Azure DevOps", "azure-username or azure-password", verifyAzure, parseAzure}, true
	case fields["events"] != nil || fields["event_data"] != nil || fields["specversion"] != nil || fields["push_data"] != nil || fields["docker_url"] != nil:
		return sender{"a registry", "registry", verifyRegistry, parseRegistry}, true
	}
	return sender{}, false
}

// value leaves out the line end that echo or an editor adds.
func (s Secret) value(key string) string { return strings.TrimRight(string(s[key]), "\r\n") }

// equal takes a time that tells nothing about the secret. Nothing equals an empty one.
func equal(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return secret != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// signed checks an HMAC-SHA256 of the body, under any of the keys.
func signed(header string, keys ...string) func(call, Secret) bool {
	return func(c call, secret Secret) bool {
		given, err := hex.DecodeString(strings.TrimPrefix(c.Header.Get(header), "sha256="))
		for _, key := range keys {
			if err == nil && isMAC(given, []byte(secret.value(key)), "", c.body) {
				return true
			}
		}
		return false
	}
}

// isMAC reports whether given is the HMAC-SHA256 of the prefix and the body. None is under an empty key.
func isMAC(given, key []byte, prefix string, body []byte) bool {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return len(key) > 0 && hmac.Equal(given, mac.Sum(nil))
}

// verifyGitLab takes the secret token, or a signature by a signing token, which follows Standard Webhooks. The time is
// not checked: a call that is sent again causes only a poll.
func verifyGitLab(c call, secret Secret) bool {
	if equal(c.Header.Get("X-Gitlab-Token"), secret.value("gitlab")) {
		return true
	}
	encoded, isSigningToken := strings.CutPrefix(secret.value("gitlab"), "whsec_")
	key, keyErr := base64.StdEncoding.DecodeString(encoded)
	first, _, _ := strings.Cut(c.Header.Get("Webhook-Signature"), " ")
	given, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(first, "v1,"))
	return isSigningToken && keyErr == nil && err == nil && isMAC(given, key, c.Header.Get("Webhook-Id")+"."+c.Header.Get("Webhook-Timestamp")+".", c.body)
}

// verifyBitbucket takes the hook's UUID, as Rancher Fleet does, or a signature.
func verifyBitbucket(c call, secret Secret) bool {
	return equal(strings.Trim(c.Header.Get("X-Hook-UUID"), "{}"), strings.Trim(secret.value("bitbucket"), "{}")) ||
		signed("X-Hub-Signature", "bitbucket")(c, secret)
}

func verifyAzure(c call, secret Secret) bool {
	user, password, _ := c.BasicAuth()
	return equal(password, secret.value("azure-password")) && user == secret.value("azure-username")
}

// verifyRegistry takes the token from the URL too, since Docker Hub and Quay can send no header.
func verifyRegistry(c call, secret Secret) bool {
	given := cmp.Or(c.URL.Query().Get("token"), c.Header.Get("Authorization"))
	return equal(strings.TrimPrefix(given, "Bearer "), strings.TrimPrefix(secret.value("registry"), "Bearer "))
}
