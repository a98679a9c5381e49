//go:build unix

package builder_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

const benchmarkDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]s
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - {name: app, image: "registry.example.com/%[1]s:1.0.0", ports: [{containerPort: 8080}]}
`

// addBundle adds a bundle with one customization and a Deployment in each of so many files.
func addBundle(files gitserver.Files, dir string, style render.Style, manifests int) {
	const customization = "targetCustomizations: [{name: prod, clusterGroup: prod, %s}]\n"
	folder, replicas, list := "", "1", "resources:\n"
	files[dir+"/fleet.yaml"] = fmt.Sprintf(customization, "defaultNamespace: prod")
	if style == render.StyleHelm {
		folder, replicas = "templates/", "{{ .Values.replicas }}"
		files[dir+"/fleet.yaml"] = fmt.Sprintf(customization, "helm: {values: {replicas: 3}}")
		files[dir+"/Chart.yaml"], files[dir+"/values.yaml"] = "apiVersion: v2\nname: app\nversion: 1.0.0\n", "replicas: 1\n"
	}
	for i := range manifests {
		name := fmt.Sprintf("%s-%d", dir, i)
		files[dir+"/"+folder+name+".yaml"] = fmt.Sprintf(benchmarkDeployment, name, replicas)
		list += "- " + name + ".yaml\n"
	}
	if style == render.StyleKustomize {
		files[dir+"/kustomization.yaml"] = list
	}
}

func benchmarkStyles() []render.Style {
	return []render.Style{render.StyleRaw, render.StyleHelm, render.StyleKustomize}
}

func BenchmarkBundlesInARepository(b *testing.B) {
	for _, bundles := range []int{100, 300, 1000} {
		b.Run(fmt.Sprint(bundles), func(b *testing.B) {
			files := gitserver.Files{}
			for i := range bundles {
				addBundle(files, fmt.Sprintf("app%d", i), benchmarkStyles()[i%3], 5)
			}
			benchmarkBuild(b, files, bundles, bundles*5)
		})
	}
}

func BenchmarkFilesInABundle(b *testing.B) {
	for _, style := range benchmarkStyles() {
		for _, manifests := range []int{200, 600, 2000} {
			b.Run(fmt.Sprintf("%s/%d", style, manifests), func(b *testing.B) {
				files := gitserver.Files{}
				addBundle(files, "app", style, manifests)
				benchmarkBuild(b, files, 1, manifests)
			})
		}
	}
}

// benchmarkBuild reads, tries and packs a fetched commit. Its CPU time includes the render workers and their start.
func benchmarkBuild(b *testing.B, files gitserver.Files, bundles, objects int) {
	repo := must.Get(gitserver.New(b, gitserver.Options{}).NewRepo(b.Context(), "scale"))
	must.Get(repo.Push(b.Context(), "all", files))
	tree := must.Get(new(git.Client).Fetch(b.Context(), git.Remote{URL: must.Get(git.ParseURL(repo.URL))}, git.Ref{}))
	defer func() { must.Do(tree.Close()) }()
	b.ReportAllocs()
	heap, cpu := liveHeap(), cpuTime()
	var result *build.Result
	for b.Loop() {
		workers := render.New(render.Options{Timeout: 10 * time.Minute})
		result = must.Get(build.Tree(b.Context(), tree, bundle.Scan{Name: "scale"}, build.Options{Renderer: workers}))
		workers.Close()
		must.Do(result.Err())
		for _, outcome := range result.Bundles {
			must.Get(artifact.Pack(outcome.Bundle))
		}
	}
	b.ReportMetric((cpuTime()-cpu).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric((liveHeap()-heap)/(1<<20), "held-MiB")
	if len(result.Bundles) != bundles || len(result.Bundles[0].Objects) < objects/bundles {
		b.Fatalf("built %d bundles, the first with %d objects", len(result.Bundles), len(result.Bundles[0].Objects))
	}
	runtime.KeepAlive(files)
}

func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must.Do(syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second one empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
