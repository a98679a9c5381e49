package pull

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
)

// Mirror is another place to find the repositories under a prefix.
type Mirror struct {
	// From and To are HOST or HOST/PREFIX. With From a.example/fleet and To b.example/copy, the repository
	// a.example/fleet/shop is looked for at b.example/copy/shop, and a.example/fleetwood is not looked for.
	From string `json:"from"`
	To   string `json:"to"`
	// CA holds PEM certificates to trust beside the system's.
	CA         string              `json:"ca,omitempty"`
	PlainHTTP  bool                `json:"plainHTTP,omitempty"`
	Credential registry.Credential `json:"credential,omitzero"`
}

// mirror is a Mirror with a client of its own, so that it sees no other registry's credential.
type mirror struct {
	from, to string
	client   *registry.Client
}

func newMirror(spec Mirror) (mirror, error) {
	from, err := parsePrefix(spec.From)
	if err != nil {
		return mirror{}, fmt.Errorf("from: %w", err)
	}
	to, err := parsePrefix(spec.To)
	if err != nil {
		return mirror{}, fmt.Errorf("to: %w", err)
	}
	host, _, _ := strings.Cut(to, "/")
	client, err := registry.NewClient(registry.Options{
		Credentials: registry.StaticCredentials(host, spec.Credential), CA: []byte(spec.CA), PlainHTTP: spec.PlainHTTP,
	})
	return mirror{from: from, to: to, client: client}, err
}

// parsePrefix returns HOST/ or HOST/PREFIX/, with the host in lower case.
func parsePrefix(prefix string) (string, error) {
	const anyName = "name"
	repository, err := oci.ParseRepository(strings.TrimSuffix(prefix, "/") + "/" + anyName)
	if err != nil {
		return "", fmt.Errorf("it must be HOST or HOST/PREFIX, as the start of a %w", err)
	}
	return strings.TrimSuffix(lowerHost(repository), anyName), nil
}

func lowerHost(repository oci.Repository) string {
	return strings.ToLower(repository.Host) + "/" + repository.Path
}

// locate returns where the mirror has a repository, if it mirrors it at all.
func (m mirror) locate(origin oci.Repository) (oci.Repository, bool) {
	rest, mirrored := strings.CutPrefix(lowerHost(origin)+"/", m.from)
	host, path, _ := strings.Cut(strings.TrimSuffix(m.to+rest, "/"), "/")
	return oci.Repository{Host: host, Path: path}, mirrored && path != ""
}
