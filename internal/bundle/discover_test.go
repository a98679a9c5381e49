package bundle_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

func TestDiscover(t *testing.T) {
	for _, test := range []struct {
		name     string
		files    tree
		paths    []string
		bundles  []v1alpha1.BundlePath
		want     string
		findings []string
	}{
		{name: "manifests at the top", files: tree{"sub/a.YAML": manifest}, want: ".=repo"},
		{
			name:  "nested bundles, in hidden directories too",
			files: tree{"a/fleet.yaml": "", "a/b/fleet.yml": "", "a/x.yaml": manifest, ".ci/c/fleet.yaml": "", ".github/ci.yaml": "", ".git/d/fleet.yaml": ""},
			want:  ".ci/c=repo-ci-c-6b5daa5e a=repo-a a/b=repo-a-b",
		},
		{
			name:  "globs and slashes",
			files: tree{"apps/a/x.yaml": manifest, "apps/b/x.yml": manifest, "apps/docs/x.md": "", "apps/x.yaml": manifest, "apps/.old/x.yaml": manifest},
			paths: []string{"/apps/*/", "apps/a"}, want: "apps/a=repo-apps-a apps/b=repo-apps-b",
		},
		{name: "a workflow named fleet.yml", files: tree{".github/workflows/fleet.yml": "name: Fleet CI\njobs: {}", "x.yaml": manifest}, want: ".=repo"},
		{name: "a lone slash", files: tree{"x.yaml": manifest}, paths: []string{"/"}, want: ".=repo"},
		{
			name:  "Rancher Fleet's names",
			files: tree{"Apps/Web/fleet.yaml": "", "a--b/fleet.yaml": "", "n/fleet.yaml": "name: my.own", "fleets/opni-ui-plugin-operator-crd-with-a-long-name/fleet.yaml": ""},
			want:  "Apps/Web=repo-apps-web-7de91329 a--b=repo-a-b fleets/opni-ui-plugin-operator-crd-with-a-long-name=repo-fleets-opni-ui-plugin-operator-crd-with-a-d87a7 n=my.own",
		},
		{
			name: "a kustomization file", files: tree{"k/kustomization.yaml": "", "k/nested/fleet.yaml": "", "l/Kustomization": ""},
			paths: []string{"k/kustomization.yaml", "l"}, want: "k=repo-k l=repo-l",
		},
		{name: "a linked path", files: tree{"real/x.yaml": manifest, "link": "-> real"}, paths: []string{"link"}, want: "link=repo-link"},
		{
			name: "listed bundles", files: tree{"k/o/prod.yaml": "", "k/o/dev.yaml": "", "k/nested/fleet.yaml": ""}, paths: []string{"ignored"},
			bundles: []v1alpha1.BundlePath{{Base: "k", Options: "o/prod.yaml"}, {Base: "k/", Options: "o/dev.yaml"}, {Base: "k"}, {Base: "gone"}},
			want:    "k=repo-k k:o/dev.yaml=repo-k-o-dev k:o/prod.yaml=repo-k-o-prod", findings: []string{`error the base "gone" is not a directory`},
		},
		{
			name:  ".fleetignore hides a bundle, but not with NAME/*",
			files: tree{".fleetignore": "old/\nkept/*\n", "old/fleet.yaml": "", "kept/fleet.yaml": "", "kept/deep/fleet.yaml": "", "kept/x.yaml": manifest},
			want:  "kept=repo-kept kept/deep=repo-kept-deep", findings: []string{"note .fleetignore:1: this pattern hides the bundle in old"},
		},
		{
			name: "a hidden bundle", files: tree{".old/fleet.yaml": "", "x.yaml": manifest}, want: ".=repo",
			findings: []string{"warning .old: a hidden directory is never a bundle"},
		},
		{
			name: "one name twice", files: tree{"a/b/fleet.yaml": "", "a-b/fleet.yaml": "", "c/fleet.yaml": ""}, want: "c=repo-c",
			findings: []string{`error ...a-b and a/b get the same bundle name "repo-a-b"`},
		},
		{
			name: "bad paths", files: tree{"apps/web/x.yaml": manifest, "json/x.json": "{}", "out": "-> ../x"},
			paths: []string{"apps/web", "apps/wbe", "json", "apps/web/x.yaml", "../x", "out", "a["}, want: "apps/web=repo-apps-web",
			findings: []string{
				`error the path "../x" leaves the repository`, `error the path "a[" is not a valid pattern`,
				`error the path "apps/wbe" matches nothing...did you mean "apps/web"?`, `error the path "apps/web/x.yaml" names a file`,
				`error the path "json" holds no resources`, `error the path "out" leaves the repository`,
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			locations, findings := bundle.Discover(test.files.fs(), bundle.Scan{Name: "repo", Paths: test.paths, Bundles: test.bundles})
			var got []string
			for _, at := range locations {
				got = append(got, at.Path()+"="+at.Name)
			}
			equal(t, "locations", strings.Join(got, " "), test.want)
			expectFindings(t, findings, test.findings...)
		})
	}
}

func TestABrokenOptionsFileLeavesTheNameInDoubt(t *testing.T) {
	locations, _ := bundle.Discover(tree{"a/fleet.yaml": "name: [", "b/fleet.yaml": "name: b"}.fs(), bundle.Scan{Name: "repo"})
	equal(t, "locations", locations, []bundle.Location{{Dir: "a", Name: "repo-a", NameInDoubt: true}, {Dir: "b", Name: "b"}})
}
