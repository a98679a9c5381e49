package agent_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestAFailingAPIServerIsBlamedOnNoOneElse(t *testing.T) {
	s := newSite(t).start()
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: $NS}, data: {values.yaml: "v: one"}}`)
	artifact := s.publishAs(trusted, "$NS", chart("helm: {valuesFrom: [{configMapKeyRef: {name: values}}]}",
		`{{ $_ := lookup "v1" "ConfigMap" "$NS" "looked-up" }}`+"\n", configMap("{{ .Release.Name }}", "v: {{ .Values.v }} ")))
	s.await(s.write(v1alpha1.Entry{Bundle: s.ns + "/removed", Artifact: artifact}), "Ready")
	wantWait := func(request string, entry v1alpha1.Entry) v1alpha1.Entry {
		t.Helper()
		pattern := regexp.MustCompile(request)
		s.refuses.Store(new(func(r *http.Request) bool { return pattern.MatchString(r.Method + " " + r.URL.String()) }))
		entry = s.write(entry)
		if line := s.await(entry, "WaitCluster", "API server", "503"); line.State != v1alpha1.StateWaitApplied || strings.Contains(line.Message, "correct") {
			t.Errorf("with no answer to %s the line is %+v", request, line)
		}
		return entry
	}
	var entries []v1alpha1.Entry
	for i, request := range []string{
		"GET .*/fleet-agent-bundle-", "GET .*/fleet-agent-pinned-keys", "GET .*fieldSelector=metadata.name%3Dvalues", "GET .*/serviceaccounts/",
		"GET .*/secrets.*name%3Dapp", "GET .*/configmaps/values", "GET .*/looked-up", "POST .*-system/configmaps", `POST .*/site\d+/configmaps`,
		// Helm takes an install for a success although it could not record that.
		"PUT .*/secrets/",
	} {
		entries = append(entries, wantWait(request, v1alpha1.Entry{Bundle: fmt.Sprintf("%s/app%d", s.ns, i), Artifact: artifact}))
	}
	removal := wantWait("DELETE .*/configmaps/removed", v1alpha1.Entry{Bundle: s.ns + "/removed", Remove: true})

	s.refuses.Store(nil)
	s.await(removal, "Removed")
	for i, entry := range entries {
		s.await(entry, "Ready")
		if got := s.revisions(fmt.Sprint("app", i)); strings.Count(got, "deployed") != 1 || strings.Contains(got, "pending") {
			t.Errorf("%s has the revisions %q", entry.Bundle, got)
		}
	}
}

func TestARenderThatWaitsForTheClusterDelaysNoOther(t *testing.T) {
	s := newSite(t)
	s.options.Renderer = render.New(render.Options{Timeout: wait.Timeout, Workers: 2})
	t.Cleanup(s.options.Renderer.Close)
	asked := make(chan struct{}, 1)
	s.refuses.Store(new(func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/unanswered") {
			asked <- struct{}{}
			<-r.Context().Done()
		}
		return false
	}))
	s.start().deploy("slow", chart("", `{{ $_ := lookup "v1" "ConfigMap" "$NS" "unanswered" }}`))
	wait.For(t, "the lookup", func() error { return contains(fmt.Sprint(len(asked)), "1") })
	s.await(s.deploy("quick", raw("", configMap("a", ""))), "Ready")
}
