package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// startUI runs fleet ui until the test ends, and returns the link that it prints.
func startUI(h hubNamespace, args ...string) string {
	printed, stdout := io.Pipe()
	root := NewRoot()
	root.SetOut(stdout)
	root.SetErr(io.Discard)
	root.SetArgs(append([]string{"ui", "--address", "localhost:0", "--kubeconfig", sharedHub(h.T).Kubeconfig}, args...))
	ended := make(chan error, 1)
	go func() {
		err := root.ExecuteContext(h.Context())
		stdout.CloseWithError(err)
		ended <- err
	}()
	h.Cleanup(func() { must.OK(h, <-ended) })
	link, err := bufio.NewReader(printed).ReadString('\n')
	must.OK(h, err)
	return strings.TrimSpace(link)
}

func askUI(ctx context.Context, link, path string) ([]byte, error) {
	base, key, _ := strings.Cut(link, "#key=")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}

func TestACellOfTheDashboardIsWhatExplainSays(t *testing.T) {
	h, server := newHubNamespace(t, "ui"), newDepot(t, true)
	key, published := server.pub, h.publish(server, depotSigner(), "web")
	h.cluster("edge", "{}")
	h.apply(fmt.Sprintf(`{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle,
		metadata: {namespace: ui, name: web, finalizers: [fleet.cattle.io/bundle-finalizer]},
		spec: {artifact: {repository: "%s", digest: "%s"}, targets: [{clusterName: edge}]}}`, server.repo, published.Digest))

	link := startUI(h, "--key", key)
	var want explain.Explanation
	printed := h.fleet("explain", "web", "ui/edge", "--key", key, "-o", "json")
	must.OK(h, errors.Join(printed.err, json.Unmarshal([]byte(printed.stdout), &want)))
	if len(want.Latest.Signers) != 1 || want.Latest.Commit != "abc123" {
		t.Fatalf("fleet explain gives %s", printed.stdout)
	}
	for _, mayAskRegistry := range []bool{true, false} {
		before := len(server.Requests())
		var got struct{ Explanation explain.Explanation }
		wait.For(t, "an answer", func() error {
			body, err := askUI(t.Context(), link, "api/explain?bundle=ui/web&cluster=ui/edge&signers=true")
			return errors.Join(err, json.Unmarshal(body, &got))
		})
		if diff := cmp.Diff(want, got.Explanation, cmp.AllowUnexported(want)); diff != "" {
			t.Errorf("(-explain +ui):\n%s", diff)
		}
		if asked := len(server.Requests()) > before; asked != mayAskRegistry {
			t.Errorf("the registry was asked: %t", asked)
		}
	}
}

func TestUIRefusesWhatWouldExposeTheHubOrAPassword(t *testing.T) {
	enterNewDir(t, nil)
	for args, want := range map[string]string{
		"--address 0.0.0.0:0":            `--address: "0.0.0.0:0" is not a loopback address`,
		"--username me --password-stdin": "use docker login",
		"--address 127.0.0.1:0":          "needs a cluster",
	} {
		if got := runCLI(t, "", strings.Fields("ui "+args)...); got.err == nil || !strings.Contains(got.err.Error(), want) || got.stdout != "" {
			t.Errorf("%s gives %+v", args, got)
		}
	}
}
