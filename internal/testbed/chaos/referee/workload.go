package referee

import (
	"fmt"
	"strings"
)

// Name is that of the GitRepos, and of the namespace that all apps go to.
const Name = "chaos"

const brokenTag = "broken"

// Version is one version of an app.
type Version struct {
	// Number is that of the commit that made it. They start at 1, so no commit has the zero Version.
	Number int
	// Broken versions never become available.
	Broken bool
}

// Apps is what a commit holds, by the apps' names. A name has no hyphen.
type Apps map[string]Version

// The object that each version has to itself must be pruned by the next.
const manifest = `apiVersion: v1
kind: ConfigMap
metadata: {name: APP}
data: {version: "NUMBER"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: APP-NUMBER}
data: {version: "NUMBER"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: APP}
spec:
  selector: {matchLabels: {app: APP}}
  template:
    metadata: {labels: {app: APP, version: "NUMBER"}}
    spec: {containers: [{name: app, image: "registry.example.com/app:TAG"}]}
`

const hook = `---
apiVersion: v1
kind: ConfigMap
metadata:
  name: APP-hook
  annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
data: {version: "NUMBER"}
`

// Files returns the files of an app's directory, by their paths in the repository. Every third version has a hook.
func (v Version) Files(app string) map[string]string {
	objects, tag := manifest, fmt.Sprint(v.Number)
	if v.Broken {
		tag = brokenTag
	}
	if v.Number%3 == 0 {
		objects += hook
	}
	return map[string]string{
		app + "/fleet.yaml":   "defaultNamespace: " + Name + "\n",
		app + "/objects.yaml": strings.NewReplacer("APP", app, "NUMBER", fmt.Sprint(v.Number), "TAG", tag).Replace(objects),
	}
}

// BundleName returns the name of an app's Bundles and releases.
func BundleName(app string) string { return Name + "-" + app }

// appOf takes a Bundle's name, with or without its namespace.
func appOf(bundle string) string { return bundle[strings.LastIndex(bundle, "-")+1:] }
