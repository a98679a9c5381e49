package imagescan_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/imagescan"
	"github.com/fleet/fleet/internal/builder/network"
)

func TestOnlyMarkedValuesChange(t *testing.T) {
	images := map[string]imagescan.Image{"web": {Name: "example.com:5000/web", Tag: "1.10", Digest: "sha256:ab"}}
	marker := strings.NewReplacer("<<", `{"$imagescan": "`, ">>", `"}`).Replace
	for old, want := range map[string]string{
		"  - image: web:1   # <<web>> keep\r\n":   "  - image: example.com:5000/web:1.10   # <<web>> keep\r\n",
		"\ufeffrepository: 'x' # <<web:name>>":    "\ufeffrepository: 'example.com:5000/web' # <<web:name>>",
		"{{ if .a }}\ntag: 1 #<<web:tag>>\n":      "{{ if .a }}\ntag: \"1.10\" #<<web:tag>>\n",
		`"image": &web "" # <<web:digest>>`:       `"image": &web "example.com:5000/web:1.10@sha256:ab" # <<web:digest>>`,
		"images:\n- <image>:<tag> # <<web>>\n- b": "images:\n- example.com:5000/web:1.10 # <<web>>\n- b",
		"tag: \"1.10\" # <<web:tag>>":             "",
		"image: a # <<other>>":                    "",
		"# image: a # <<web>>":                    "",
		"image: # <<web>>":                        "",
		"image: {{ .Values.image }} # <<web>>":    "",
	} {
		got, met := imagescan.Rewrite([]byte(marker(old)), images)
		if changes := want != ""; met["web"] != changes || changes && string(got) != marker(want) || !changes && string(got) != marker(old) {
			t.Errorf("%q became %q (%v), want %q", old, got, met, want)
		}
	}
}

func TestThePolicyChoosesTheTag(t *testing.T) {
	tags := []string{"1.9.0", "1.10.0", "1.10", "v2.0.0", "2.1.0-rc.1", "20240101", "sha256-ab.sig", "z\nkind: Secret"}
	versions := func(r string) v1alpha1.ImagePolicy {
		return v1alpha1.ImagePolicy{SemVer: &v1alpha1.SemVerPolicy{Range: r}}
	}
	sorted := func(o string) v1alpha1.ImagePolicy {
		return v1alpha1.ImagePolicy{Alphabetical: &v1alpha1.AlphabeticalPolicy{Order: o}}
	}
	for policy, want := range map[v1alpha1.ImagePolicy]string{
		{}: "v2.0.0", versions("1.x"): "1.10.0", versions(">=2.0.0-0"): "2.1.0-rc.1", versions("^3"): "NoMatchingTag", versions("new"): "InvalidSpec",
		sorted(""): "v2.0.0", sorted("DESC"): "1.10", sorted("up"): "InvalidSpec",
	} {
		if tag, err := imagescan.Newest(tags, policy); tag+string(network.ReasonOf(err)) != want {
			t.Errorf("got %q, %v; want %s", tag, err, want)
		}
	}
}
