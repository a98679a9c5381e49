package dashboard

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/labels"
)

//go:embed web
var web embed.FS

func (d *dashboard) routes(key string) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("/api/events", d.serveEvents)
	api.HandleFunc("/api/clusters", d.withFrame(serveClusters))
	api.HandleFunc("/api/explain", d.withFrame(d.serveAnswer))
	all := http.NewServeMux()
	all.Handle("/api/", private(key, api))
	all.HandleFunc("/", serveFile)
	return guard(all)
}

// serveFile needs no key: the page's files are the same for everybody.
func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	content, err := fs.ReadFile(web, "web"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// Package mime takes the system's word, and some Windows machines call a script text/plain.
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // The page has gone.
}

func (d *dashboard) withFrame(serve func(http.ResponseWriter, *http.Request, *frame)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if now, _ := d.latest(); now.frame != nil {
			serve(w, r, now.frame)
		} else {
			http.Error(w, "the hub has not been read yet", http.StatusServiceUnavailable)
		}
	}
}

// serveClusters names those that a label selector matches, so that it means here what it does to kubectl.
func serveClusters(w http.ResponseWriter, r *http.Request, f *frame) {
	selector, err := labels.Parse(r.URL.Query().Get("labels"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	names := []string{}
	for key, cluster := range f.hub.Clusters {
		if selector.Matches(labels.Set(cluster.Labels)) {
			names = append(names, key.String())
		}
	}
	writeJSON(w, names)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The page has gone.
}
