package registry

import (
	"strings"

	"github.com/fleet/fleet/internal/protocol"
)

// OptionsFor returns the options that a registry's Secret on the hub describes. The credential goes to its host alone.
func OptionsFor(access protocol.PullAccess) Options {
	host, _, _ := strings.Cut(access.Reference, "/")
	return Options{
		Credentials: StaticCredentials(host, Credential{Username: access.Username, Password: access.Password}),
		CA:          []byte(access.CA), PlainHTTP: access.PlainHTTP, InsecureSkipTLS: access.InsecureSkipTLS,
	}
}
