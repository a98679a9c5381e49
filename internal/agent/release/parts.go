package release

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// partSize is the most compressed content that one Secret gets. Helm's own holds it in base64, beside the rest.
	partSize = 700_000
	partType = "fleet.cattle.io/release-part.v1"
	partKey  = "part"
	// partsManifest stands in for the manifest. No cluster has its kind, so the helm program refuses to act on it,
	// where an empty manifest would have it delete every object.
	partsManifest = "apiVersion: fleet.cattle.io/v1alpha1\nkind: ReleaseStoredInParts\nmetadata:\n  name: parts-%d\n"
)

// partedSecrets is Helm's storage in Secrets, but keeps the bulk of a revision that is too large in further Secrets.
// These are written after Helm's and deleted before it, so a revision that lacks one has no objects in the cluster.
// Their requests end with the action, through the client's transport.
type partedSecrets struct{ helmSecrets }

// bulk is the part of a revision that can be large. It never changes.
type bulk struct {
	Manifest string            `json:"manifest"`
	Hooks    []string          `json:"hooks,omitempty"`
	Values   map[string]any    `json:"values,omitempty"`
	Files    []*helmchart.File `json:"files,omitempty"`
}

func partName(key string, number int) string { return fmt.Sprintf("%s.part%d", key, number+1) }

func partCount(revision *helmrelease.Release) (count int) {
	if _, err := fmt.Sscanf(revision.Manifest[:min(len(revision.Manifest), 2*len(partsManifest))], partsManifest, &count); err != nil {
		return 0
	}
	return count
}

func encodeBulk(revision *helmrelease.Release) ([]byte, error) {
	content := bulk{Manifest: revision.Manifest, Values: revision.Config}
	if revision.Chart != nil {
		content.Files = revision.Chart.Files
	}
	for _, hook := range revision.Hooks {
		content.Hooks = append(content.Hooks, hook.Manifest)
	}
	return json.Marshal(content)
}

// withBulk returns a copy of a revision that has the given bulk.
func withBulk(revision *helmrelease.Release, content bulk) *helmrelease.Release {
	other := *revision
	other.Manifest, other.Config, other.Chart, other.Hooks = content.Manifest, content.Values, new(*revision.Chart), nil
	other.Chart.Files = content.Files
	for i, hook := range revision.Hooks {
		hook = new(*hook)
		if hook.Manifest = ""; i < len(content.Hooks) {
			hook.Manifest = content.Hooks[i]
		}
		other.Hooks = append(other.Hooks, hook)
	}
	return &other
}

// splitBulk returns nothing for a revision that fits Helm's Secret.
func splitBulk(revision *helmrelease.Release) ([][]byte, error) {
	encoded, err := encodeBulk(revision)
	if err != nil || len(encoded) <= partSize {
		return nil, err
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(encoded); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil || packed.Len() <= partSize {
		return nil, err
	}
	return slices.Collect(slices.Chunk(packed.Bytes(), partSize)), nil
}

// Create implements [driver.Driver].
func (p partedSecrets) Create(key string, revision *helmrelease.Release) error {
	parts, err := splitBulk(revision)
	if err != nil {
		return err
	}
	if len(parts) == 0 {
		return p.helmSecrets.Create(key, revision)
	}
	if err := p.helmSecrets.Create(key, withBulk(revision, bulk{Manifest: fmt.Sprintf(partsManifest, len(parts))})); err != nil {
		return err
	}
	head, err := p.client.Get(context.Background(), key, metav1.GetOptions{})
	for i := 0; i < len(parts) && err == nil; i++ {
		part := &corev1.Secret{Type: partType, Data: map[string][]byte{partKey: parts[i]}, ObjectMeta: metav1.ObjectMeta{
			Name: partName(key, i), OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: key, UID: head.UID}},
		}}
		if _, err = p.client.Create(context.Background(), part, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			_, err = p.client.Update(context.Background(), part, metav1.UpdateOptions{})
		}
	}
	return err
}

// Update implements [driver.Driver].
func (p partedSecrets) Update(key string, revision *helmrelease.Release) error {
	encoded, err := encodeBulk(revision)
	if err != nil {
		return err
	}
	if len(encoded) > partSize/2 {
		head, err := p.helmSecrets.Get(key)
		if err != nil {
			return err
		}
		if partCount(head) > 0 {
			revision = withBulk(revision, bulk{Manifest: head.Manifest})
		}
	}
	return p.helmSecrets.Update(key, revision)
}

// Delete implements [driver.Driver].
func (p partedSecrets) Delete(key string) (*helmrelease.Release, error) {
	head, err := p.helmSecrets.Get(key)
	if err != nil {
		return nil, err
	}
	for i := range partCount(head) {
		if err := p.client.Delete(context.Background(), partName(key, i), metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
			return nil, err
		}
	}
	return p.helmSecrets.Delete(key)
}

// Get implements [driver.Driver].
func (p partedSecrets) Get(key string) (*helmrelease.Release, error) {
	head, err := p.helmSecrets.Get(key)
	if err != nil {
		return nil, err
	}
	return p.whole(head)
}

// Query implements [driver.Driver].
func (p partedSecrets) Query(labels map[string]string) ([]*helmrelease.Release, error) {
	revisions, err := p.helmSecrets.Query(labels)
	for i := 0; i < len(revisions) && err == nil; i++ {
		revisions[i], err = p.whole(revisions[i])
	}
	return revisions, err
}

// whole returns a revision with its bulk. One whose parts are lost counts as failed, and so is made again.
func (p partedSecrets) whole(head *helmrelease.Release) (*helmrelease.Release, error) {
	count := partCount(head)
	if count == 0 || head.Chart == nil || head.Info == nil {
		return head, nil
	}
	var packed bytes.Buffer
	for i := range count {
		part, err := p.client.Get(context.Background(), partName(fmt.Sprintf("sh.helm.release.v1.%s.v%d", head.Name, head.Version), i), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		packed.Write(part.Data[partKey])
	}
	var content bulk
	if reader, err := gzip.NewReader(&packed); err == nil && json.NewDecoder(reader).Decode(&content) == nil {
		return withBulk(head, content), nil
	}
	if head.Info.Status == helmrelease.StatusDeployed {
		head.SetStatus(helmrelease.StatusFailed, "Its parts are lost")
	}
	return head, nil
}
