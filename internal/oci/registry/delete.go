package registry

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/fleet/fleet/internal/oci"
)

// DeleteManifest deletes a manifest or index, and the given tags, which must be its own. What is gone already is no
// error. Blobs are left to the registry's garbage collection.
func (r *Repository) DeleteManifest(ctx context.Context, d digest.Digest, tags ...string) error {
	// Some registries delete no manifest that has a tag, some keep its tags, and some cannot delete a tag alone.
	for _, tag := range tags {
		err := r.delete(ctx, tag)
		if status := statusOf(err); err != nil && status != http.StatusBadRequest && status != http.StatusMethodNotAllowed {
			return r.explain(ctx, "delete tag "+tag, err)
		}
	}
	err := r.delete(ctx, d.String())
	if statusOf(err) == http.StatusMethodNotAllowed {
		return oci.Missingf("delete manifest %s in %s: the registry does not allow deletes; turn them on, or use its own retention rules",
			oci.Short(d), r.name)
	}
	return r.explain(ctx, "delete manifest "+oci.Short(d), err)
}

// delete makes the request itself, since oras would rewrite the list of referrers for each one that it deletes.
func (r *Repository) delete(ctx context.Context, reference string) error {
	address := &url.URL{Scheme: "https", Host: r.remote.Reference.Host(), Path: "/v2/" + r.name.Path + "/manifests/" + reference}
	if r.remote.PlainHTTP {
		address.Scheme = "http"
	}
	ctx = auth.AppendRepositoryScope(ctx, r.remote.Reference, auth.ActionDelete)
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := r.remote.Client.Do(request)
	if err != nil {
		return err
	}
	if status := response.StatusCode; status >= http.StatusMultipleChoices && status != http.StatusNotFound {
		err = &errcode.ErrorResponse{Method: request.Method, URL: address, StatusCode: status}
	}
	return errors.Join(err, response.Body.Close())
}
