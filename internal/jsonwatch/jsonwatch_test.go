package jsonwatch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/jsonwatch"
	"github.com/fleet/fleet/internal/testbed/must"
)

const added = `{"type":"ADDED","object":{"metadata":{"name":"a"},"status":{"entries":[{"stamp":9007199254740993}]}}}`

func open(t *testing.T, serve http.HandlerFunc) watch.Interface {
	t.Helper()
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	client := must.Get(rest.NewRESTClient(must.Get(url.Parse(server.URL)), "", rest.ClientContentConfig{}, nil, server.Client()))
	events, err := jsonwatch.Open(t.Context(), client.Get(), metav1.ListOptions{ResourceVersion: "7"}, func() runtime.Object { return &v1alpha1.ClusterRecord{} })
	must.OK(t, err)
	t.Cleanup(events.Stop)
	return events
}

func describe(event watch.Event) string {
	switch object := event.Object.(type) {
	case *v1alpha1.ClusterRecord:
		text := fmt.Sprint(event.Type, " ", object.Name)
		for _, line := range object.Status.Entries {
			text += fmt.Sprint(" ", line.Stamp)
		}
		return text
	case *metav1.Status:
		return fmt.Sprint(event.Type, " ", object.Code)
	}
	return "nothing"
}

func TestAStreamBecomesItsEvents(t *testing.T) {
	const first = "ADDED a 9007199254740993"
	for name, c := range map[string]struct {
		stream string
		want   []string
	}{
		"nothing":            {"", nil},
		"two events":         {added + "\n" + `{"type":"DELETED","object":{"metadata":{"name":"b"}}}`, []string{first, "DELETED b"}},
		"an expired version": {`{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}`, []string{"ERROR 410"}},
		"sorted, with more":  {`{ "new": [{}], "object": {"metadata": {"name": "c"}}, "type": "MODIFIED" }`, []string{"MODIFIED c"}},
		"no object":          {`{"type":"ADDED"}` + added, []string{"ERROR 500"}},
		"no type":            {`{"object":{}}`, []string{"ERROR 500"}},
		"a login page":       {"<html>", []string{"ERROR 500"}},
		"a list":             {"[]", []string{"ERROR 500"}},
	} {
		var got []string
		for event := range open(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.stream) }).ResultChan() {
			got = append(got, describe(event))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEventThatIsCutShortEndsTheWatchAndIsNotDelivered(t *testing.T) {
	for length := range len(added) {
		for event := range open(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, added[:length]) }).ResultChan() {
			t.Errorf("%s gives %s", added[:length], describe(event))
		}
	}
}

func TestAnEventIsDeliveredWithoutWaitingForTheNext(t *testing.T) {
	events := open(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "resourceVersion=7&watch=true" {
			fmt.Fprint(w, added)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Errorf("got %s", describe(event))
	}
}
