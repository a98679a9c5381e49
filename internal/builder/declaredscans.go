package builder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/imagescan"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/names"
)

// declaredScans returns the ImageScans that a bundle's fleet.yaml asks for, by name. If it may not, the bundle fails.
func (t *treeBuild) declaredScans(read *build.Outcome) map[string]v1alpha1.ImageScanSpec {
	if read.Bundle == nil {
		return nil
	}
	read.Findings = slices.DeleteFunc(read.Findings, func(f bundle.Finding) bool { return f.Reason == v1alpha1.ReasonImageScanOff })
	refuse := func(reason v1alpha1.Reason, i int, cause string) map[string]v1alpha1.ImageScanSpec {
		read.Bundle, read.Findings = nil, append(read.Findings, bundle.Finding{
			Severity: bundle.SeverityError, Reason: reason, File: read.Path(), Message: fmt.Sprintf("imageScans[%d]: %s", i, cause),
		})
		return nil
	}
	scans := map[string]v1alpha1.ImageScanSpec{}
	for i, scan := range read.Bundle.Config.ImageScans {
		switch {
		case scan.Image == "":
			continue
		case !t.imageScan:
			return refuse(v1alpha1.ReasonImageScanOff, i, imagescan.ErrOff().Error())
		case scan.GitRepoName != "" && scan.GitRepoName != t.scan.Name:
			return refuse(v1alpha1.ReasonInvalidBundle, i, "a repository cannot have another GitRepo's written to; remove gitrepoName")
		}
		spec := v1alpha1.ImageScanSpec{
			Image: scan.Image, TagName: scan.TagName, Interval: scan.Interval, GitRepoName: t.scan.Name, SecretRef: scan.SecretRef, Suspend: scan.Suspend,
		}
		if scan.Policy != nil {
			spec.Policy = *scan.Policy
		}
		scans[names.Concat("imagescan", read.Name, strconv.Itoa(i))] = spec
	}
	return scans
}

// writeDeclaredScans keeps a GitRepo's own ImageScans in step with its bundles. None is deleted while a bundle fails.
func (b *builder) writeDeclaredScans(ctx context.Context, repo *v1alpha1.GitRepo, built map[string]*builtBundle, r *release) error {
	wanted := map[string]v1alpha1.ImageScanSpec{}
	for _, member := range r.members {
		maps.Copy(wanted, built[member.Path].scans)
	}
	var list v1alpha1.ImageScanList
	if err := b.hub.List(ctx, &list, client.InNamespace(repo.Namespace), client.MatchingLabels{v1alpha1.RepoNameLabel: repo.Name}); err != nil {
		return err
	}
	for _, scan := range list.Items {
		var err error
		switch spec, ok := wanted[scan.Name]; {
		case ok && !equality.Semantic.DeepEqual(spec, scan.Spec):
			scan.Spec = spec
			err = b.hub.Update(ctx, &scan)
		case !ok && !r.inDoubt && len(r.failed) == 0 && metav1.IsControlledBy(&scan, repo):
			err = client.IgnoreNotFound(b.hub.Delete(ctx, &scan))
		}
		if delete(wanted, scan.Name); err != nil {
			return err
		}
	}
	owner := metav1.OwnerReference{APIVersion: v1alpha1.APIVersion, Kind: string(v1alpha1.GitRepoKind), Name: repo.Name, UID: repo.UID, Controller: new(true)}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		meta := metav1.ObjectMeta{
			Namespace: repo.Namespace, Name: name, Labels: map[string]string{v1alpha1.RepoNameLabel: repo.Name}, OwnerReferences: []metav1.OwnerReference{owner},
		}
		if err := b.hub.Create(ctx, &v1alpha1.ImageScan{ObjectMeta: meta, Spec: wanted[name]}); err != nil {
			return err
		}
	}
	return nil
}
