package browser

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// Page is a tab. Its methods fail its test.
type Page struct {
	t       testing.TB
	browser *Browser
	session string
}

// Open makes a tab that lasts until the test ends, and stays in sight.
func (b *Browser) Open(t testing.TB, url string) *Page {
	t.Helper()
	var target struct{ TargetID, SessionID string }
	must.OK(t, b.call("", "Target.createTarget", params{"url": "about:blank"}, &target))
	must.OK(t, b.call("", "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &target))
	p := &Page{t: t, browser: b, session: target.SessionID}
	t.Cleanup(func() { _ = b.call("", "Target.closeTarget", params{"targetId": target.TargetID}, nil) })
	p.call("Runtime.enable", params{}, nil)
	p.call("Log.enable", params{}, nil)
	p.call("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	p.Resize(1440, 900)
	p.Go(url)
	return p
}

func (p *Page) call(method string, arguments params, result any) {
	p.t.Helper()
	must.OK(p.t, p.browser.call(p.session, method, arguments, result))
}

// Go starts loading a URL.
func (p *Page) Go(url string) { p.call("Page.navigate", params{"url": url}, nil) }

// Resize sets the size of the window.
func (p *Page) Resize(width, height int) {
	p.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Prefer sets the system's colour scheme: light or dark.
func (p *Page) Prefer(scheme string) {
	p.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (p *Page) eval(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	arguments := params{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true, "returnByValue": true}
	err := p.browser.call(p.session, "Runtime.evaluate", arguments, &reply)
	if err == nil && reply.ExceptionDetails != nil {
		err = fmt.Errorf("%s throws %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value, err
}

// Eval returns the value of a JavaScript expression, or of its promise, as a string.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	value, err := p.eval(expression)
	must.OK(p.t, err)
	return value
}

// Await waits until the value of an expression holds every one of parts.
func (p *Page) Await(expression string, parts ...string) {
	p.t.Helper()
	wait.For(p.t, expression, func() error {
		value, err := p.eval(expression)
		for _, part := range parts {
			if err == nil && !strings.Contains(value, part) {
				err = fmt.Errorf("%q lacks %q; the console has %v", value, part, p.Complaints())
			}
		}
		return err
	})
}

// AwaitText is Await for the text of the element that a selector finds.
func (p *Page) AwaitText(selector string, parts ...string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("document.querySelector(%q).textContent", selector), parts...)
}

// Press presses keys in turn. Each is a character, or a name such as ArrowLeft.
func (p *Page) Press(keys ...string) {
	// The browser's own actions go by these codes.
	codes := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}
	for _, key := range keys {
		event := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": codes[key]}
		if len(key) == 1 {
			event["text"] = key
		} else if key == "Enter" {
			event["text"] = "\r"
		}
		p.call("Input.dispatchKeyEvent", event, nil)
		p.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": codes[key]}, nil)
	}
}

// Type puts text in the field that has the focus.
func (p *Page) Type(text string) { p.call("Input.insertText", params{"text": text}, nil) }

// Click clicks at a distance from the top left corner of the element that a selector finds.
func (p *Page) Click(selector string, right, down float64) {
	p.t.Helper()
	var corner struct{ X, Y float64 }
	must.OK(p.t, json.Unmarshal([]byte(p.Eval(fmt.Sprintf("JSON.stringify(document.querySelector(%q).getBoundingClientRect())", selector))), &corner))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", params{"type": kind, "x": corner.X + right, "y": corner.Y + down, "button": "left", "clickCount": 1}, nil)
	}
}

// Unnamed returns the role of each control that a screen reader would find no name for.
func (p *Page) Unnamed() (roles []string) {
	type text struct{ Value string }
	var tree struct {
		Nodes []struct {
			Ignored    bool
			Role, Name text
		}
	}
	p.call("Accessibility.getFullAXTree", params{}, &tree)
	controls := map[string]bool{"button": true, "link": true, "textbox": true, "combobox": true, "grid": true, "gridcell": true, "table": true, "image": true}
	for _, node := range tree.Nodes {
		if !node.Ignored && controls[node.Role.Value] && strings.TrimSpace(node.Name.Value) == "" {
			roles = append(roles, node.Role.Value)
		}
	}
	return roles
}

// Cost returns the CPU time that the page's main thread spends on an expression.
func (p *Page) Cost(expression string) time.Duration {
	p.call("Performance.enable", params{}, nil)
	used := func() time.Duration {
		var reply struct {
			Metrics []struct {
				Name  string
				Value float64
			}
		}
		p.call("Performance.getMetrics", params{}, &reply)
		for _, metric := range reply.Metrics {
			if metric.Name == "ThreadTime" {
				return time.Duration(metric.Value * float64(time.Second))
			}
		}
		p.t.Fatal("the browser does not report ThreadTime")
		return 0
	}
	before := used()
	p.Eval(expression)
	return used() - before
}

// Screenshot returns a PNG of the window, once what is due has been drawn.
func (p *Page) Screenshot() []byte {
	p.Eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
	var shot struct{ Data []byte }
	p.call("Page.captureScreenshot", params{}, &shot)
	return shot.Data
}

// Complaints returns the exceptions that nothing caught, and the breaches of the page's security policy.
func (p *Page) Complaints() []string { return p.browser.complaints[p.session] }
