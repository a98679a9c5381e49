package fetch_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestChartsAndBasesComeOnlyFromAllowedHosts(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was reached", r.URL) }))
	defer other.Close()
	allowed := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer allowed.Close()
	client := &git.Client{}
	must.OK(t, client.Connections.Allowed.Set(strings.TrimPrefix(allowed.URL, "http://")))
	fetcher := fetch.New(fetch.Options{Git: client})
	for _, request := range []bundle.ChartRequest{
		{Repo: other.URL, Chart: "app"}, {Repo: allowed.URL, Chart: "app"}, {Repo: strings.Replace(other.URL, "http", "oci", 1) + "/app"},
		{Chart: other.URL + "/app.tgz"}, {Chart: "git::" + other.URL + "/app.git"},
	} {
		if _, err := fetcher.Chart(t.Context(), request); network.ReasonOf(err) != v1alpha1.ReasonHostNotAllowed {
			t.Errorf("%+v: %v", request, err)
		}
	}
	for _, base := range []string{other.URL + "/file.yaml", other.URL + "/app.git//base"} {
		if _, err := fetcher.Remote(t.Context(), bundle.RemoteRequest{URL: base}); network.ReasonOf(err) != v1alpha1.ReasonHostNotAllowed {
			t.Errorf("%s: %v", base, err)
		}
	}
}
