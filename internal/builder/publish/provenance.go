package publish

import (
	"cmp"
	"strings"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/version"
)

func provenance(source Source, path string, lock bundle.Lock) *signature.Provenance {
	p := &signature.Provenance{
		Source: withoutCredentials(source.URL), Commit: source.Commit, Path: path, Builder: version.Get().Version,
	}
	for _, entry := range lock {
		p.Inputs = append(p.Inputs, signature.Input{URI: entry.Source, Pin: cmp.Or(entry.Digest, entry.Commit)})
	}
	return p
}

// withoutCredentials drops a URL's user, password and query, any of which may be a token. It does not parse the URL,
// since a password with a stray slash or percent sign must go too. An address such as git@host:path holds no secret.
func withoutCredentials(url string) string {
	scheme, rest, hasScheme := strings.Cut(url, "://")
	if !hasScheme {
		return url
	}
	rest = rest[strings.LastIndex(rest, "@")+1:]
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
