package bench

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/testbed/gitserver"
)

// objectsPerBundle is how many ConfigMaps each chart makes.
const objectsPerBundle = 3

// configMaps are named APP-0 and so on, and each holds the value revision.
const configMaps = `{{- range until 3 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Chart.Name }}-{{ . }}
data:
  revision: {{ $.Values.revision | quote }}
{{- end }}
`

// releaseNamespace is where Fleet installs the charts, and peerNamespace where Helm does.
const (
	releaseNamespace = "by-fleet"
	peerNamespace    = "by-helm"
)

func appName(i int) string { return fmt.Sprintf("app%04d", i) }

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

// apps returns bundles that are Helm charts, each in a directory of its name. Each revision changes them all.
func apps(count, revision int) gitserver.Files {
	files := gitserver.Files{}
	for i := range count {
		name := appName(i)
		files[name+"/Chart.yaml"] = chartYAML(name)
		files[name+"/values.yaml"] = fmt.Sprintf("revision: %d\n", revision)
		files[name+"/templates/config.yaml"] = configMaps
		files[name+"/fleet.yaml"] = "defaultNamespace: " + releaseNamespace + "\n"
	}
	return files
}

func writeFiles(dir string, files gitserver.Files) error {
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
