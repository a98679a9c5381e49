package builder

import (
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestAChangeIsARevisionThatTouchesABundleOrFails(t *testing.T) {
	type report = v1alpha1.SourceBuild
	earlier, down := &v1alpha1.SourceChange{Revision: "a"}, &v1alpha1.Problem{}
	for name, test := range map[string]struct {
		before, after report
		found         string
		retrying      bool
		want          string
	}{
		"the first build":         {report{}, report{Revision: "a", BundlesHash: "1"}, "a", false, "new a"},
		"a bundle changes":        {report{Revision: "a", Change: earlier}, report{Revision: "b", BundlesHash: "2"}, "b", false, "new b"},
		"the branch moves on":     {report{Revision: "a", Change: earlier}, report{Revision: "c", BundlesHash: "2"}, "b", false, "new c"},
		"a README changes":        {report{Revision: "a", Change: earlier}, report{Revision: "b"}, "b", false, "earlier"},
		"the spec changes":        {report{Revision: "a", Change: earlier}, report{Revision: "a", BundlesHash: "2"}, "a", false, "earlier"},
		"the fetch fails":         {report{Revision: "a", Change: earlier}, report{Revision: "a", FetchError: down}, "b", false, "new b"},
		"a retry after a restart": {report{Revision: "z", Change: earlier}, report{Revision: "a", BundlesHash: "2"}, "a", false, "earlier"},
		"an error is reverted":    {report{Revision: "a", Change: earlier, ErrorCount: 1}, report{Revision: "b"}, "b", false, "new b"},
		"a failure is overtaken":  {report{Revision: "z", Change: earlier}, report{Revision: "b"}, "b", true, "new b"},
		"the branch is reset":     {report{Revision: "z", Change: earlier}, report{Revision: "z"}, "z", true, "none"},
	} {
		got := "none"
		if change := changeAfter(&test.before, &test.after, v1alpha1.SourceChange{Revision: test.found}, test.retrying); change == earlier {
			got = "earlier"
		} else if change != nil {
			got = "new " + change.Revision
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
