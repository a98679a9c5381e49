package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

func (a *access) storage(namespace string) *storage.Storage {
	return a.cluster.storageIn(a.core.Secrets(namespace))
}

func (c *Cluster) storageIn(client corev1client.SecretInterface) *storage.Storage {
	return storage.Init(partedSecrets{helmSecrets{Secrets: driver.NewSecrets(client), client: client, compressors: &c.compressors}})
}

func (a *access) history(key Key) (history, error) {
	revisions, _, err := a.historyWithSecrets(key)
	return revisions, err
}

// historyWithSecrets also returns Helm's Secrets for the release, with those that hold no readable revision.
func (a *access) historyWithSecrets(key Key) (history, []corev1.Secret, error) {
	client := &notedSecrets{SecretInterface: a.core.Secrets(key.Namespace)}
	revisions, err := a.cluster.storageIn(client).History(key.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil, fmt.Errorf("read the release %s: %w", key, err)
	}
	revisions = slices.DeleteFunc(revisions, func(revision *helmrelease.Release) bool { return revision.Info == nil })
	releaseutil.SortByRevision(revisions)
	return revisions, client.listed, nil
}

// notedSecrets keeps what Helm has listed. A second list would have the API server go through the namespace again.
type notedSecrets struct {
	corev1client.SecretInterface
	listed []corev1.Secret
}

func (n *notedSecrets) List(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	list, err := n.SecretInterface.List(ctx, options)
	if err == nil {
		n.listed = list.Items
	}
	return list, err
}

// installStorage is Helm's storage during an install.
type installStorage struct {
	driver.Driver
	// empty spares Helm two lists of a history that was just found empty. Should someone make a revision meanwhile,
	// Helm cannot store its own, and stops before it has written an object.
	empty bool
	// unrecorded is the error of the last update. Helm overlooks that, and would leave a pending revision as a success.
	unrecorded error
}

// Query implements [driver.Driver].
func (s *installStorage) Query(labels map[string]string) ([]*helmrelease.Release, error) {
	if s.empty {
		return nil, driver.ErrReleaseNotFound
	}
	return s.Driver.Query(labels)
}

// Create implements [driver.Driver].
func (s *installStorage) Create(key string, revision *helmrelease.Release) error {
	s.empty = false
	return s.Driver.Create(key, revision)
}

// Update implements [driver.Driver].
func (s *installStorage) Update(key string, revision *helmrelease.Release) error {
	s.unrecorded = s.Driver.Update(key, revision)
	return s.unrecorded
}

// forget deletes stored revisions, oldest first, so that the one which names the owner goes last.
func (a *access) forget(revisions history) error {
	for _, revision := range revisions {
		_, err := a.storage(revision.Namespace).Delete(revision.Name, revision.Version)
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) && ignoreNotFound(err) != nil {
			return fmt.Errorf("delete revision %d: %w", revision.Version, err)
		}
	}
	return nil
}
