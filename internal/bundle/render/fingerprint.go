package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

// FingerprintVersion starts every fingerprint. Fingerprints of different versions cannot be compared.
const FingerprintVersion = "v1"

// Fingerprint hashes what the request's render reads, and the options that shape its release. It leaves out the
// revision, and all that comes from the cluster but ExtraValues. It runs no template, and starts no worker.
func (r *Renderer) Fingerprint(request Request) (string, error) {
	// Moving a bundle's directory does not change what it deploys.
	request.Path = ""
	work, err := newJob(request, r.options.Limits)
	if err != nil {
		return "", err
	}
	options, err := json.Marshal(releaseOptions(request.Resolved.Options))
	if err != nil {
		return "", fmt.Errorf("encode the options: %w", err)
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q %t\n%s\n%s\n",
		work.Name, request.setID(), work.Release.Name, work.Release.Namespace, work.AllowDNS, options, work.Values)
	if work.Chart != nil {
		hashFiles(hash, "chart", filesInReach(work.Chart.Files, work.Values))
	}
	if work.Kustomization != nil {
		files := slices.Clone(work.Kustomization.Files)
		for i := range files {
			files[i].Path = work.repoPath(files[i].Path)
		}
		slices.SortFunc(files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
		hashFiles(hash, "kustomization "+work.repoPath(work.Kustomization.File), files)
	}
	hashFiles(hash, "manifests", work.Manifests)
	for _, overlay := range work.Overlays {
		hashFiles(hash, "overlay", overlay.Files)
	}
	hashImageSite(hash, r.options.Images, request.Bundle.Config.Images)
	return FingerprintVersion + "-" + hex.EncodeToString(hash.Sum(nil)[:20]), nil
}

func hashFiles(hash io.Writer, role string, files bundle.Files) {
	fmt.Fprintf(hash, "%q %d\n", role, len(files))
	for _, file := range files {
		fmt.Fprintf(hash, "%q %x\n", file.Path, sha256.Sum256(file.Data))
	}
}

// releaseOptions clears the options that only watch a release, and those that only choose the files and values that
// are hashed themselves.
func releaseOptions(options v1alpha1.Options) v1alpha1.Options {
	options.CorrectDrift, options.Diff, options.Ignore = nil, nil, nil
	options.Kustomize, options.YAML = nil, nil
	helm := *options.Helm
	helm.Repo, helm.Chart, helm.Version = nil, "", ""
	helm.ValuesFiles, helm.ValuesFrom = nil, nil
	helm.DisableDependencyUpdate, helm.DisablePreProcess = nil, nil
	options.Helm = &helm
	return options
}

// filesInReach leaves out what a chart could only read through .Files, such as its README or another cluster's
// overlay, if nothing in it or its values says "Files".
func filesInReach(chart bundle.Files, values []byte) bundle.Files {
	loaded := slices.DeleteFunc(slices.Clone(chart), func(file bundle.File) bool {
		return roleOf(file.Path) == roleOther && !strings.HasPrefix(file.Path, subchartsDir)
	})
	readsFiles := func(file bundle.File) bool {
		return strings.HasSuffix(file.Path, archiveExt) || bytes.Contains(asText(file.Data), []byte("Files"))
	}
	if readsFiles(bundle.File{Data: values}) || slices.ContainsFunc(loaded, readsFiles) {
		return chart
	}
	return loaded
}
