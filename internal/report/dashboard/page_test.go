package dashboard

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/testbed/browser"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// cursor is what a screen reader says on the map.
const cursor = `document.getElementById(document.activeElement.getAttribute('aria-activedescendant')).textContent`

// open returns a page that has drawn the fleet, and fails the test if it throws or breaks its own policy.
func open(t testing.TB, b *browser.Browser, url string) *browser.Page {
	t.Helper()
	page := b.Open(t, url)
	page.AwaitText("#summary", "Ready")
	t.Cleanup(func() {
		if complaints := page.Complaints(); len(complaints) > 0 {
			t.Errorf("the console has %v", complaints)
		}
	})
	return page
}

func TestThePage(t *testing.T) {
	b := startBrowser(t)
	f := storeFleet(t, "page")
	front := newFront(t)
	options := Options{Hub: connect(t, front.config()), Name: "test", Namespace: f.namespace}
	s := serve(t, anyPort, options)

	t.Run("filters, and its URL is a link without the key", func(t *testing.T) {
		page := open(t, b, s.link)
		page.AwaitText("#scale", "6 bundles × 12 clusters")
		page.Press("/")
		page.Type("env in (")
		page.AwaitText("#labels-error", "not applied")
		page.Type("prod),region!=us")
		page.AwaitText("#scale", "6 bundles × 4 clusters")
		page.Click("#summary [title^=ErrApplied]", 5, 5)
		page.AwaitText("#scale", "1 bundle × 2 clusters")
		link := page.Eval("location.href")
		if strings.Contains(link, s.key) {
			t.Errorf("%s holds the key", link)
		}
		other := open(t, b, link)
		other.AwaitText("#scale", "1 bundle × 2 clusters")
		other.Await("document.querySelector('[name=labels]').value", "env in (prod),region!=us")
		page.Eval("history.back()")
		page.AwaitText("#scale", "6 bundles × 4 clusters")
	})

	t.Run("works by keyboard, and a cell gives the answer of fleet explain", func(t *testing.T) {
		page := open(t, b, s.link)
		for tabs := 0; page.Eval("document.activeElement.id") != "grid"; tabs++ {
			if page.Press("Tab"); tabs > 40 {
				t.Fatal("Tab does not reach the map")
			}
		}
		page.Await(cursor, "payments on eu-prod-00: ErrApplied, ValuesUnavailable")
		page.Press("End")
		page.Await(cursor, "payments on ", ": Ready")
		page.Press("p")
		page.Await(cursor, "payments on ap-test-11: Offline")
		page.Press("Home", "ArrowRight", "Enter")
		hub, err := snapshot.Read(t.Context(), f.admin)
		must.OK(t, err)
		want, err := explain.Explain(hub, snapshot.Key{Namespace: f.namespace, Name: "payments"}, snapshot.Key{Name: "eu-prod-06"})
		must.OK(t, err)
		signedByExample(t.Context(), want)
		var facts string
		for _, fact := range want.Facts() {
			facts += strings.TrimSuffix(fact[0], ":") + fact[1]
		}
		page.AwaitText("#facts", facts, hashOf("payments"), hashOf("commit payments")[:40], "release-key")
		page.AwaitText("#answer", "The last version that was Ready here is "+hashOf("good")[:12], strings.Join(want.Verdicts()[0][2:], ""))
		page.Await("document.activeElement.id", "answer")
		page.Press("Escape")
		page.Await(cursor, "payments on eu-prod-06")
		for key, parts := range map[string][]string{
			"2": {"ValuesUnavailable", "2 deployments of 1 bundle", "eu-prod-06", "InvalidBundle"},
			"3": {"shop-web", "devDone", "prodProgressing"},
			"4": {"https://git.example.com/acme/shop", hashOf("shop")[:12], hashOf("commit search")[:12]},
		} {
			page.Press(key)
			page.AwaitText("#list", parts...)
			if unnamed := page.Unnamed(); len(unnamed) > 0 {
				t.Errorf("view %s has controls with no name: %v", key, unnamed)
			}
		}
		page.Press("1")
		page.Await("document.getElementById('map').hidden", "false")
		if unnamed := page.Unnamed(); len(unnamed) > 0 {
			t.Errorf("the map has controls with no name: %v", unnamed)
		}
	})

	t.Run("calls a rollback a rollback, and gives its cause once", func(t *testing.T) {
		const bundle = `{key: 'a/web', name: 'web', causes: [{state: 'OutOfSync', count: 2, message: 'it broke'}, {state: 'WaitApplied', count: 1, message: 'returning'}],
			rollout: {digest: 'sha256:1', stalled: true, reason: 'RolledBack', message: 'it broke; OutOfSync(2)', partitions: []}}`
		card := open(t, b, s.link).Eval(`import(new URL('rollouts.js', document.querySelector('script[type=module]').src)).then(({rolloutsView}) =>
			rolloutsView({active: [` + bundle + `], done: []}).flat(9).map((node) => node?.textContent).join())`)
		if !strings.Contains(card, "RolledBack") || !strings.Contains(card, "returning") || strings.Count(card, "it broke") != 1 {
			t.Errorf("the card says %q", card)
		}
	})

	t.Run("updates live, and text stays text", func(t *testing.T) {
		page := open(t, b, fmt.Sprintf("%s&view=failures&bundle=%[2]s/cert-manager&cluster=%[2]s/us-dev-01", s.link, f.namespace))
		page.AwaitText("#facts", "StateReady")
		page.Eval("document.querySelector('#views a').focus()")
		const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
		f.report(t, 1, "cert-manager", v1alpha1.StateErrApplied, `"><b id=injected>`, markup+"\u202e\n\ndata: {}")
		for _, part := range []string{"#list", "#facts"} {
			page.AwaitText(part, markup+`\u202e`, `"><b id=injected>`)
		}
		page.Await("document.activeElement.textContent", "Map")
		page.Press("1")
		page.AwaitText("#digest", markup)
		if got := page.Eval("[window.ran, document.querySelectorAll('#injected, #content img, #content script').length]"); got != ",0" {
			t.Errorf("markup took effect: %s", got)
		}
		f.report(t, 1, "cert-manager", v1alpha1.StateReady, "", "")
		page.AwaitText("#answer", "cert-manager")
		page.Await("document.getElementById('digest').textContent.includes('<img')", "false")

		// Even a mistake in the page could not write markup.
		careless := b.Open(t, s.link)
		careless.AwaitText("#summary", "Ready")
		careless.Await("(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error } })()", "TrustedHTML")
	})

	t.Run("is closed to a page of another origin", func(t *testing.T) {
		other, err := process.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html><title>other</title><body>")
		}))
		must.OK(t, err)
		defer other.Close()
		open(t, b, s.link) // The browser has the key.
		page := b.Open(t, "http://"+other.Addr())
		page.Await("document.title + document.readyState", "othercomplete")
		for _, init := range []string{"{}", "{mode: 'no-cors', credentials: 'include'}", "{headers: {Authorization: 'Bearer " + s.key + "'}}"} {
			page.Await(fmt.Sprintf("fetch('%s/api/clusters', %s).then(() => 'answered', () => 'refused')", s.base, init), "refused")
		}
		page.Eval(fmt.Sprintf("new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'), {src: %q, onload})))", s.base))
		wait.For(t, "the frame's refusal", func() error {
			if page.Eval("1"); !strings.Contains(fmt.Sprint(page.Complaints()), "frame-ancestors") {
				return fmt.Errorf("the console has %v", page.Complaints())
			}
			return nil
		})
		page.Go(strings.Replace(s.link, "127.0.0.1", "rebound.test", 1))
		page.AwaitText("body", "answers only to")
	})

	t.Run("tells a user of one namespace what is hidden", func(t *testing.T) {
		page := open(t, b, serve(t, anyPort, f.tenant(t)).link+"&view=failures")
		page.AwaitText("#notice", "only in "+f.namespace, "may not list and watch ControllerRevision, Lease, and Namespace")
		page.AwaitText("#list", "ValuesUnavailable", "eu-prod-06")
		page.AwaitText("#summary", "82.5% of 63 deployments", "2 ErrApplied")
		page.Press("1")
		page.AwaitText("#scale", "6 bundles × 12 clusters")
		takePicture(t, page, "one-namespace")
	})

	t.Run("says when the hub or the CLI is gone, and recovers", func(t *testing.T) {
		port, err := process.ReservePort()
		must.OK(t, err)
		defer port.Release()
		first := serve(t, port.Addr, options)
		page := open(t, b, first.link)
		const state = "document.getElementById('live').textContent + '|' + document.getElementById('alert').textContent + '|'"
		front.Down()
		page.Await(state, "Not live|The hub cannot be read")
		takePicture(t, page, "hub-gone")
		must.OK(t, front.Up())
		page.Await(state, "Live||")
		first.stop()
		page.Await(state, "Not live|fleet ui does not answer")
		second := serve(t, port.Addr, options)
		page.Await(state, "No key|")
		open(t, b, second.link)
		page.Await(state, "Live||")
		open(t, b, first.link) // An old link does not displace the key.
	})
}

func TestALargeFleetFitsTheScreenAndLeadsToItsTrouble(t *testing.T) {
	b := startBrowser(t)
	page := open(t, b, serve(t, anyPort, Options{Hub: makeUpFleet("large", 1000, 6).inMemory()}).link)
	page.AwaitText("#scale", "6 bundles × 1,000 clusters", "worst of up to")
	const overflows = "document.getElementById('grid').scrollWidth > document.getElementById('grid').clientWidth"
	page.Await(overflows, "false")
	page.Click("canvas", 245, 120)
	page.AwaitText("#facts", "large/payments", "ErrApplied")
	page.Await(overflows, "true")
	page.Press("Escape")
	page.Await(cursor, "payments on eu-prod-0000")
	page.Press("End")
	page.Await("document.getElementById('grid').scrollLeft > 20000", "true")
}
