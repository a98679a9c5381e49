package outage_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/agent/outage"
	"github.com/fleet/fleet/internal/testbed/must"
)

// echo answers with the status and the text in the query, and breaks off if that says so.
func echo(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("text") == "cut" {
			w.Header().Set("Content-Length", "100")
		}
		w.WriteHeader(must.Get(strconv.Atoi(r.FormValue("code"))))
		fmt.Fprint(w, r.FormValue("text"))
	}))
	t.Cleanup(server.Close)
	return server
}

func ask(ctx context.Context, server *httptest.Server, method string, code int, text string) (answer string) {
	url := fmt.Sprintf("%s/apis/apps/v1/deployments/hunter22?code=%d&text=%s", server.URL, code, strings.ReplaceAll(text, " ", "+"))
	response, err := outage.Watch(server.Client().Transport).RoundTrip(must.Get(http.NewRequestWithContext(ctx, method, url, nil)))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return string(data)
}

func TestTheServersFailuresAreToldFromItsJudgements(t *testing.T) {
	server := echo(t)
	for _, test := range []struct {
		method     string
		code       int
		text, want string
	}{
		{"GET", 200, "", ""},
		{"GET", 403, "Status: forbidden", ""},
		{"POST", 422, "Status: invalid", ""},
		{"POST", 500, "Status: failed calling webhook: context deadline exceeded", ""},
		{"GET", 500, "Status: conversion webhook failed", ""},
		{"POST", 500, "Status: etcdserver: request is too large", ""},
		{"PATCH", 500, "Status: cannot restore slice from map", ""},
		{"POST", 500, "Status: etcdserver: leader changed", "it answers 500 Internal Server Error for the API group apps"},
		{"POST", 500, "from a proxy", "it answers 500 Internal Server Error for the API group apps"},
		{"GET", 500, "Status: anything", "it answers 500 Internal Server Error for the API group apps"},
		{"PUT", 429, "Status: later", "it answers 429 Too Many Requests for the API group apps"},
		{"GET", 503, strings.Repeat("long", 2000), "it answers 503 Service Unavailable for the API group apps"},
		{"GET", 200, "cut", "its answer broke off: unexpected EOF"},
	} {
		var note outage.Note
		if answer := ask(note.Attach(t.Context()), server, test.method, test.code, test.text); answer != test.text || note.Cause() != test.want {
			t.Errorf("%s, answered %d %.60q: the caller reads %.60q, and the cause is %q, want %q", test.method, test.code, test.text, answer, note.Cause(), test.want)
		}
	}
}

func TestOnlyARequestThatStaysUnservedCounts(t *testing.T) {
	var note outage.Note
	server, ctx := echo(t), note.Attach(t.Context())
	ask(ctx, server, "POST", 429, "")
	if ask(ctx, server, "GET", 200, ""); note.Cause() == "" {
		t.Error("another request's success hides the failure")
	}
	ask(ctx, server, "POST", 422, "")
	abandoned, cancel := context.WithCancel(ctx)
	cancel()
	if ask(abandoned, server, "GET", 200, ""); note.Cause() != "" {
		t.Errorf("after an answer, and a request that was given up, the cause is %q", note.Cause())
	}
	server.Close()
	if ask(outage.Inherit(t.Context(), ctx), server, "GET", 200, ""); note.Cause() == "" {
		t.Error("a server that is down is no cause")
	}
}
