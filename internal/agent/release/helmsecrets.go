package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// createFailed starts the error of a revision that cannot be stored, as it does in Helm.
const createFailed = "create: failed to create"

// helmSecrets is Helm's storage in Secrets, and writes what that does. Helm makes a new compressor of nearly a megabyte
// for each write, which is more than all else that a small release allocates.
type helmSecrets struct {
	*driver.Secrets
	client corev1client.SecretInterface
	// compressors holds values of *gzip.Writer.
	compressors *sync.Pool
}

// Create implements [driver.Driver].
func (s helmSecrets) Create(key string, revision *helmrelease.Release) error {
	secret, err := s.encode(key, revision, "createdAt")
	if err == nil {
		_, err = s.client.Create(context.Background(), secret, metav1.CreateOptions{})
	}
	switch {
	case apierrors.IsAlreadyExists(err):
		return driver.ErrReleaseExists
	case err != nil:
		return fmt.Errorf("%s: %w", createFailed, err)
	}
	return nil
}

// Update implements [driver.Driver].
func (s helmSecrets) Update(key string, revision *helmrelease.Release) error {
	secret, err := s.encode(key, revision, "modifiedAt")
	if err == nil {
		_, err = s.client.Update(context.Background(), secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("update: failed to update: %w", err)
	}
	return nil
}

// encode returns the Secret of a revision, with the present time in timeLabel.
func (s helmSecrets) encode(key string, revision *helmrelease.Release, timeLabel string) (*corev1.Secret, error) {
	plain, err := json.Marshal(revision)
	if err != nil {
		return nil, err
	}
	packed, err := s.compress(plain)
	if err != nil {
		return nil, err
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: key, Labels: with(revision.Labels, map[string]string{
			"owner": "helm", "name": revision.Name, "version": strconv.Itoa(revision.Version), "status": revision.Info.Status.String(),
			timeLabel: strconv.FormatInt(time.Now().Unix(), 10),
		})},
		Type: "helm.sh/release.v1",
		Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed)},
	}, nil
}

func (s helmSecrets) compress(plain []byte) (_ []byte, err error) {
	writer, reused := s.compressors.Get().(*gzip.Writer)
	if !reused {
		if writer, err = gzip.NewWriterLevel(nil, gzip.BestCompression); err != nil {
			return nil, err
		}
	}
	defer s.compressors.Put(writer)
	var packed bytes.Buffer
	writer.Reset(&packed)
	_, err = writer.Write(plain)
	err = cmp.Or(err, writer.Close())
	return packed.Bytes(), err
}
