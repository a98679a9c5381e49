package dashboard

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// viewer keeps what a page would, from the server's events.
type viewer struct {
	t      testing.TB
	events *bufio.Reader
	// last is the latest event.
	last     []byte
	Link     link
	Bundles  []bundleRow
	Clusters []clusterColumn
	Cells    cells
}

func (s served) request(t testing.TB, method, path string, header ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.base+path, nil)
	must.OK(t, err)
	request.Header.Set("Authorization", "Bearer "+s.key)
	for pair := range slices.Chunk(header, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	must.OK(t, err)
	return response
}

func (s served) view(t testing.TB) *viewer {
	response := s.request(t, http.MethodGet, "/api/events") //nolint:bodyclose,nolintlint // The cleanup does.
	t.Cleanup(func() { response.Body.Close() })
	v := &viewer{t: t, events: bufio.NewReader(response.Body)}
	v.until("the first frame", func() bool { return v.Cells.Causes != nil })
	return v
}

func (v *viewer) until(what string, holds func() bool) {
	v.t.Helper()
	wait.For(v.t, what, func() error {
		if holds() {
			return nil
		}
		line, err := v.events.ReadBytes('\n')
		must.OK(v.t, err)
		_, err = v.events.Discard(1)
		must.OK(v.t, err)
		v.last = line[len("data: "):]
		var event parts
		must.OK(v.t, json.Unmarshal(v.last, &event))
		take(v.t, event["link"], &v.Link)
		take(v.t, event["bundles"], &v.Bundles)
		take(v.t, event["clusters"], &v.Clusters)
		take(v.t, event["cells"], &v.Cells)
		if holds() {
			return nil
		}
		return fmt.Errorf("the link is %+v, and the causes are %v", v.Link, v.Cells.Causes)
	})
}

func take[T any](t testing.TB, part json.RawMessage, into *T) {
	if part != nil {
		var fresh T
		must.OK(t, json.Unmarshal(part, &fresh))
		*into = fresh
	}
}

func (v *viewer) has(message string) func() bool {
	return func() bool {
		return slices.ContainsFunc(v.Cells.Causes, func(c cause) bool { return c.Message == message })
	}
}

// all returns each cell that is not blank, by "BUNDLE CLUSTER".
func (v *viewer) all() map[string]cause {
	all := map[string]cause{}
	for i, runs := range v.Cells.Rows {
		columns := v.Clusters
		for run := range slices.Chunk(runs, 2) {
			for _, column := range columns[:run[1]] {
				if run[0] != 0 {
					all[v.Bundles[i].Name+" "+column.Name] = v.Cells.Causes[run[0]]
				}
			}
			columns = columns[run[1]:]
		}
	}
	return all
}

// truth is what fleet status --deployments would list.
func (f storedFleet) truth(t *testing.T) map[string]cause {
	hub, err := snapshot.Read(t.Context(), f.admin)
	must.OK(t, err)
	all := map[string]cause{}
	for _, d := range hub.Deployments {
		if d.Bundle.Namespace == f.namespace {
			all[d.Bundle.Name+" "+d.Cluster.Name] = cause{d.State, d.Reason, d.Message}
		}
	}
	return all
}

func TestTheMapFollowsTheHubByWatchesAlone(t *testing.T) {
	f := storeFleet(t, "watch")
	front := newFront(t)
	v := serve(t, anyPort, Options{Hub: connect(t, front.config()), Namespace: f.namespace}).view(t)
	if diff := cmp.Diff(f.truth(t), v.all()); diff != "" || len(v.all()) != 63 {
		t.Errorf("of %d cells (-hub +map):\n%s", len(v.all()), diff)
	}

	before := len(front.asked())
	f.report(t, 1, "ingress", v1alpha1.StateErrApplied, v1alpha1.ReasonReleaseFailed, "first")
	v.until("the change", v.has("first"))
	if strings.Contains(string(v.last), `"clusters":[{`) {
		t.Errorf("the clusters were sent again: %s", v.last)
	}
	// An entry outlives its Bundle.
	f.bundles[4].Finalizers = nil
	must.OK(t, f.admin.Update(t.Context(), f.bundles[4]))
	must.OK(t, f.admin.Delete(t.Context(), f.bundles[4]))
	must.OK(t, f.admin.Delete(t.Context(), f.clusters[2]))
	want := f.truth(t)
	v.until("the deletions", func() bool {
		return len(v.Clusters) == 11 && v.Bundles[0].State == "Deleted" && cmp.Equal(want, v.all())
	})
	for _, request := range front.asked()[before:] {
		if strings.Contains(request, "/clusterrecords") && !strings.Contains(request, "watch=true") {
			t.Errorf("a change cost the request %s", request)
		}
	}

	front.Down()
	v.until("the loss of the hub", func() bool { return v.Link.Error != "" && !v.Link.LostAt.IsZero() })
	f.report(t, 1, "ingress", v1alpha1.StateErrApplied, v1alpha1.ReasonReleaseFailed, "meanwhile")
	if !cmp.Equal(want, v.all()) {
		t.Error("the last state was not kept")
	}
	must.OK(t, front.Up())
	v.until("the hub's return", func() bool { return v.Link.Error == "" && v.Link.LostAt.IsZero() && v.has("meanwhile")() })
	for _, request := range front.asked() {
		if !strings.HasPrefix(request, "GET ") {
			t.Errorf("the dashboard sent %s", request)
		}
	}
}

// tenant returns options for a user who may read Fleet's kinds in the fleet's namespace, and nothing else.
func (f storedFleet) tenant(t *testing.T) Options {
	must.OK(t, plane.Hub().Apply(t.Context(), fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: view, namespace: %[1]s}
rules: [{apiGroups: [fleet.cattle.io], resources: ["*"], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: view, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: view}
subjects: [{kind: User, name: tenant}]`, f.namespace)))
	config := plane.Hub().Config()
	config.Impersonate.UserName = "tenant"
	hub := connect(t, config)
	wait.For(t, "the role", func() error { return hub.List(t.Context(), &v1alpha1.BundleList{}, client.InNamespace(f.namespace)) })
	return Options{Hub: hub, Fallback: f.namespace}
}

func TestAUserOfOneNamespaceSeesNothingFalseAndIsToldWhatIsMissing(t *testing.T) {
	f := storeFleet(t, "tenant")
	v := serve(t, anyPort, f.tenant(t)).view(t)
	v.until("the limits", func() bool {
		return v.Link.Error == "" && slices.Contains(v.Link.Confined, "Bundle") && cmp.Equal(v.Link.Denied, []string{"ControllerRevision", "Lease", "Namespace"})
	})
	truth, seen := f.truth(t), v.all()
	unknown := 0
	for cell, want := range truth {
		if seen[cell].State == stateUnknown {
			unknown++
		} else if seen[cell] != want {
			t.Errorf("%s is shown as %v, and is %v", cell, seen[cell], want)
		}
	}
	if len(seen) != len(truth) || unknown == 0 || unknown > len(truth)/4 {
		t.Errorf("%d of %d cells are shown, and %d are unknown; the link is %+v", len(seen), len(truth), unknown, v.Link)
	}
}

func TestOnlyItsOwnPageWithTheKeyIsAnswered(t *testing.T) {
	s := serve(t, anyPort, Options{Hub: makeUpFleet("guard", 4, 2).inMemory()})
	s.view(t)
	const data = "/api/clusters"
	for _, test := range []struct {
		method, path string
		header       []string
		want         int
	}{
		{"GET", data, nil, 200},
		{"GET", data, []string{"Host", "localhost:9", "Origin", "http://localhost:9", "Sec-Fetch-Site", "same-origin"}, 200},
		{"GET", data, []string{"Host", "[::1]:9"}, 200},
		{"GET", "/", []string{"Authorization", "", "Sec-Fetch-Site", "cross-site"}, 200},
		{"GET", data, []string{"Authorization", ""}, 401},
		{"GET", "/api/events", []string{"Authorization", "Bearer "}, 401},
		{"GET", "/api/explain?key=" + s.key, []string{"Authorization", "Bearer " + strings.ToLower(s.key)}, 401},
		{"GET", data, []string{"Host", "rebound.test"}, 421},
		{"GET", "/", []string{"Host", "127.0.0.1.rebound.test:80"}, 421},
		{"GET", data, []string{"Origin", "http://127.0.0.1:1"}, 403},
		{"GET", data, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{"POST", data, nil, 405},
		{"OPTIONS", data, []string{"Origin", "http://other.test", "Access-Control-Request-Method", "GET"}, 405},
		{"GET", "/%2e%2e/guard.go", nil, 404},
		{"GET", data + "?labels=a+in", nil, 400},
		{"GET", "/api/explain?bundle=guard/none&cluster=guard/eu-prod-0", nil, 404},
	} {
		response := s.request(t, test.method, test.path, test.header...)
		body, err := io.ReadAll(response.Body)
		must.OK(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != test.want || strings.Contains(string(body), "us-dev-1") != (test.want == 200 && test.path == data) {
			t.Errorf("%v gives %s: %s", test, response.Status, body)
		}
		if response.Header.Get("Access-Control-Allow-Origin") != "" || !strings.Contains(response.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%v gives the header %v", test, response.Header)
		}
	}
}

func TestAnAddressThatIsNotLoopbackIsRefusedByName(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "localhost.test:0", "7480"} {
		if _, err := Listen(t.Context(), address); err == nil || !strings.Contains(err.Error(), address) || strings.Contains(err.Error(), "listen tcp") {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

func TestTheTableOfCausesIsBoundedWhateverAgentsSay(t *testing.T) {
	var deployments []snapshot.Deployment
	var columns []clusterColumn
	rows := []bundleRow{{}, {}}
	rows[0].Name, rows[1].Name = "messages", "reasons"
	for _, row := range rows {
		columns = nil
		for i := range 2 * maxReasons {
			d := snapshot.Deployment{Bundle: row.Key(), Cluster: snapshot.Key{Name: fmt.Sprintf("%05d", i)}}
			if d.State, d.Reason, d.Message = v1alpha1.StateNotReady, "Same", d.Cluster.Name; row.Name == "reasons" {
				d.Reason = v1alpha1.Reason(d.Message)
			}
			deployments, columns = append(deployments, d), append(columns, clusterColumn{Name: d.Cluster.Name})
		}
	}
	v := &viewer{Bundles: rows, Clusters: columns, Cells: encodeCells(deployments, rows, columns)}
	all := v.all()
	got := []cause{all["messages 00007"], all["messages 00008"], all["reasons 02500"], all["reasons 05999"]}
	want := []cause{{"NotReady", "Same", "00007"}, {"NotReady", "Same", ""}, {"NotReady", "02500", ""}, {"NotReady", "", ""}}
	if !cmp.Equal(got, want) || len(all) != len(deployments) || len(v.Cells.Causes) > maxReasons+1 {
		t.Errorf("got %v, %d cells and %d causes", got, len(all), len(v.Cells.Causes))
	}
}

func TestASourcesLocationShowsNoCredential(t *testing.T) {
	for location, want := range map[string]string{
		"https://git.example.com/a":              "https://git.example.com/a",
		"https://me:se/cr@et@git.example.com/a":  "https://git.example.com/a",
		"https://git.example.com/a?token=secret": "https://git.example.com/a",
		"https://git.example.com/a?t=se@cret":    "https://...",
		"git@git.example.com:a/b.git":            "git.example.com:a/b.git",
	} {
		if got := withoutCredentials(location); got != want {
			t.Errorf("%s is shown as %s", location, got)
		}
	}
}
