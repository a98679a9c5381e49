package bundle

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// minTokenLength tells a token in a URL's user name from the name of a user.
const minTokenLength = 20

var urlLogin = regexp.MustCompile(`^[^/]*://([^/?#:]*)(:[^/?#]*)?@(.*)`)

// hasPassword reports whether a URL has USER:PASSWORD@.
func hasPassword(url string) bool {
	login := urlLogin.FindStringSubmatch(url)
	return login != nil && len(login[2]) > len(":")
}

// hasToken looks in the query and the user name. Azure DevOps puts the organization in the user's place, and in the path too.
func hasToken(url string) bool {
	login := urlLogin.FindStringSubmatch(url)
	return strings.Contains(url, "://") && secretQuery.MatchString(url) ||
		login != nil && len(login[1]) >= minTokenLength && !strings.Contains(login[3], login[1])
}

func credentialFault(at place, field, url string) Finding {
	return at.errorf(ReasonCredentialInURL,
		"%s has a credential in the URL %s, and anyone who can pull the bundle could read the file; remove it, and give it in the Secret of helmSecretName",
		field, redact(url))
}

// urlFields returns the fields that hold URLs in a file of this name.
func urlFields(name string) []pathField {
	if IsChartMetadata(name) {
		return []pathField{{keys: "dependencies.repository"}, {keys: "home"}, {keys: "icon"}, {keys: "sources"}}
	}
	if IsKustomizationFile(name) {
		return append(kustomizationPaths(), pathField{keys: "helmCharts.repo"})
	}
	return nil
}

// refuseCredentials looks at every packed file that can name a remote input, whether or not a build reads it.
func (r *reader) refuseCredentials() {
	for _, name := range slices.Sorted(maps.Keys(r.pack.files)) {
		r.refuseCredentialsIn(name, r.pack.files[name])
	}
}

func (r *reader) refuseCredentialsIn(name string, data []byte) {
	fields := urlFields(path.Base(name))
	if fields == nil || !bytes.ContainsAny(data, "@=") {
		return
	}
	documents, _ := yamldoc.Parse(data, r.limits.MaxDepth) // A build that reads the file reports that.
	for _, document := range documents {
		rewritePaths(document.Value, document.Position, fields, func(ref reference) string {
			ref.written.file = name
			// Published charts have icons whose URLs hold an expired token.
			if (hasPassword(ref.text) || ref.field != "icon" && hasToken(ref.text)) && !strings.Contains(ref.text, "\n") && !r.replaced[ref.written] {
				r.findings.add(credentialFault(ref.written, ref.field, ref.text))
			}
			return ref.text
		})
	}
}

var (
	webUser     = regexp.MustCompile(`(?i)^((?:git::)?(?:https?|oci)://)[^/?#]*@`)
	password    = regexp.MustCompile(`^([^/]*://[^/:@]*):[^/?#]*@`)
	secretQuery = regexp.MustCompile(`(?i)([?&](?:sshkey|[a-z_-]*(?:token|password|signature)|sig)=)[^&]*`)
)

// redact returns a URL without its credentials.
func redact(url string) string {
	url = password.ReplaceAllString(webUser.ReplaceAllString(url, "$1"), "$1@")
	return secretQuery.ReplaceAllString(url, "${1}REDACTED")
}

// redactChart keeps credentials out of the stored config. The chart is packed by then.
func redactChart(helm *v1alpha1.HelmOptions) {
	if helm == nil {
		return
	}
	helm.Chart = redact(helm.Chart)
	if helm.Repo != nil {
		helm.Repo = new(redact(*helm.Repo))
	}
}
