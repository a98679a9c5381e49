package render

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// kustomize builds the kustomization, with the chart's objects as its first resources.
func (r *rendering) kustomize(chartObjects []Object) ([]Object, error) {
	files, customSchema, err := r.kustomizeFiles()
	if err != nil {
		return nil, err
	}
	if r.Chart != nil {
		if err := r.addChartOutput(files, chartObjects); err != nil {
			return nil, err
		}
	}
	if customSchema {
		// The schema is global, and is slow to load, so it is reset only around a build that changes it.
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	options := krusty.MakeDefaultOptions()
	// The files in memory are the fence.
	options.LoadRestrictions = types.LoadRestrictionsNone
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(newKustomizeFS(bundle.NewFiles(files)), "/"+path.Dir(r.Kustomization.File))
	if err != nil {
		return nil, r.explainKustomize(err)
	}
	output, err := built.AsYaml()
	if err != nil {
		return nil, r.explainKustomize(err)
	}
	return r.decode(origin{file: r.repoPath(r.Kustomization.File), generated: true}, output)
}

// kustomizeFiles returns the build's files by path. Our reader sees those that are YAML first, since it is bounded,
// knows line numbers, and reads forms that Kustomize's does not.
func (r *rendering) kustomizeFiles() (files map[string][]byte, customSchema bool, err error) {
	files = make(map[string][]byte, len(r.Kustomization.Files)+1)
	for _, file := range r.Kustomization.Files {
		files[file.Path] = file.Data
	}
	for _, name := range r.Kustomization.Parsed {
		documents, err := r.parse(origin{file: r.repoPath(name)}, files[name])
		if err != nil {
			return nil, false, err
		}
		switch {
		case len(documents) == 0:
		case isKustomization(name):
			content, _ := documents[0].Value.(map[string]any)
			customSchema = customSchema || content[keyLike(content, "openapi")] != nil
			files[name], err = json.Marshal(documents[0].Value)
		default:
			files[name], err = r.readableByKustomize(r.repoPath(name), files[name], documents)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return files, customSchema, nil
}

// readableByKustomize leaves a text as it is if it can, since Kustomize gives "yes" and "no" another type than we do.
func (r *rendering) readableByKustomize(file string, text []byte, documents []yamldoc.Document) ([]byte, error) {
	for _, document := range documents {
		if _, isMap := document.Value.(map[string]any); !isMap && len(documents) == 1 {
			// JSON Patches and replacements are lists, and are read as YAML 1.1.
			return encodeDocuments(documents)
		}
		r.warnOfRepeatedKeys(origin{file: file}, document)
	}
	repeatsKey := func(document yamldoc.Document) bool { return len(document.Duplicates) > 0 }
	if nodes, err := kio.FromBytes(text); err == nil && len(nodes) >= len(documents) && !slices.ContainsFunc(documents, repeatsKey) {
		return text, nil
	}
	return encodeDocuments(documents)
}

// keyLike returns the map's spelling of a key. Kustomize ignores their case.
func keyLike(content map[string]any, key string) string {
	for written := range content {
		if strings.EqualFold(written, key) {
			return written
		}
	}
	return key
}

func (r *rendering) addChartOutput(files map[string][]byte, objects []Object) error {
	var err error
	if files[path.Join(path.Dir(r.Kustomization.File), bundle.ChartOutputFile)], err = Manifest(objects); err != nil {
		return err
	}
	document, err := yamldoc.ParseOne(files[r.Kustomization.File], r.Limits.MaxDepth)
	if err != nil {
		return err
	}
	content, _ := document.Value.(map[string]any)
	if content == nil {
		content = map[string]any{}
	}
	key := keyLike(content, "resources")
	resources, _ := content[key].([]any)
	bases, _ := content[keyLike(content, "bases")].([]any)
	listed := slices.ContainsFunc(slices.Concat(resources, bases), func(entry any) bool {
		name, _ := entry.(string)
		return path.Clean(name) == bundle.ChartOutputFile
	})
	if !listed {
		content[key] = append([]any{bundle.ChartOutputFile}, resources...)
	}
	files[r.Kustomization.File], err = json.Marshal(content)
	return err
}

var (
	// Kustomize tries each resource as a file and then as a directory, and reports both failures at every level.
	innermostDir = regexp.MustCompile(`(?s)^.*(?:recursed accumulation of|recursed merging from|couldn't make target for) path '/([^']*)': (.*)$`)
	failedAsFile = regexp.MustCompile(`(?s)accumulation err='(?:accumulating|merging) resources from '([^']*)': (.*?)': (?:must build at directory|new root|path ")`)
	failedToLoad = regexp.MustCompile(`^(?:accumulating resources|invalid Kustomization|trouble configuring)`)
	// An address would make the message differ from one run to the next.
	kustomizeNoise = regexp.MustCompile(`^(?:accumulating (?:resources|components): |accumulateDirectory: "?)+| &\{0x[^}]*\}|Failed to read kustomization file under .*:\n`)
	resourceID     = regexp.MustCompile(`id resid\.ResId\{.*?Kind:"([^"]*)".*?Name:("[^"]*")[^}]*\}`)
)

// explainKustomize cuts an error down to its innermost cause, at the kustomization or resource that has it.
func (r *rendering) explainKustomize(err error) error {
	file, cause := r.Kustomization.File, strings.NewReplacer(`\"`, `"`, `\n`, " ").Replace(err.Error())
	if !failedToLoad.MatchString(cause) {
		r.excuse = r.chartExcuse
	}
	if parts := innermostDir.FindStringSubmatch(cause); parts != nil {
		dir := cmp.Or(parts[1], ".")
		inDir := func(f bundle.File) bool { return path.Dir(f.Path) == dir && isKustomization(f.Path) }
		if i := slices.IndexFunc(r.Kustomization.Files, inDir); i >= 0 {
			file, cause = r.Kustomization.Files[i].Path, parts[2]
		}
	}
	if parts := failedAsFile.FindStringSubmatch(cause); parts != nil {
		resource := path.Join(path.Dir(file), parts[1])
		if data, found := r.Kustomization.Files.Get(resource); found {
			// Our reader has the line of a document that is no object.
			if _, err := r.decode(origin{file: r.repoPath(resource)}, data); err != nil {
				return err
			}
			file, cause = resource, parts[2]
		}
	}
	cause = resourceID.ReplaceAllString(kustomizeNoise.ReplaceAllString(cause, ""), "$1 $2")
	return place{File: r.repoPath(file)}.errorf(ReasonInvalidKustomization, "%s; correct the kustomization, and check it with fleet test", cause)
}
