package dashboard

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/testbed/browser"
	"github.com/fleet/fleet/internal/testbed/must"
)

// TestPictures makes docs/images/dashboard.png, and others to look at after a change to the page.
func TestPictures(t *testing.T) {
	if *screenshots == "" {
		t.Skip("give -screenshots a directory")
	}
	b := startBrowser(t)
	show := func(clusters, bundles int) func() string {
		start := sync.OnceValue(func() served {
			return serve(t, anyPort, Options{Hub: makeUpFleet("fleet-default", clusters, bundles).inMemory(), Name: "production"})
		})
		return func() string { return start().link }
	}
	small, large := show(48, 24), show(10_000, 100)
	const cell = "&bundle=fleet-default/payments&cluster=fleet-default/eu-prod-06"
	for _, picture := range []struct {
		name          string
		link          func() string
		route, scheme string
		width, height int
	}{
		{"dashboard", small, "&group=env", "light", 1440, 862},
		{"dark", small, "&sort=name&bundle=fleet-default/shop-web&cluster=fleet-default/us-prod-46", "dark", 1440, 900},
		{"narrow", small, "", "light", 400, 1200},
		{"failures", small, "&view=failures" + cell, "light", 1440, 900},
		{"rollouts", small, "&view=rollouts", "dark", 1200, 500},
		{"sources", small, "&view=sources", "light", 1200, 900},
		{"large", large, "&group=env", "dark", 1440, 900},
		{"large-clusters", large, "&zoom=clusters&state=NotReady,Modified", "light", 1440, 600},
	} {
		t.Run(picture.name, func(t *testing.T) {
			page := open(t, b, picture.link()+picture.route)
			page.Prefer(picture.scheme)
			page.Resize(picture.width, picture.height)
			page.Await("document.getElementById('answer').hidden || document.getElementById('facts').ariaBusy == 'false'", "true")
			takePicture(t, page, picture.name)
		})
	}
}

// takePicture does nothing without -screenshots.
func takePicture(t *testing.T, page *browser.Page, name string) {
	if *screenshots != "" {
		must.OK(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), page.Screenshot(), 0o644))
	}
}
