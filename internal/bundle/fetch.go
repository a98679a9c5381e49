package bundle

import (
	"context"
	"errors"
	"slices"
)

// ErrOffline means that a remote input is needed, and there is no [Fetcher].
var ErrOffline = errors.New("is remote, and is not fetched offline")

// Fetcher gets remote inputs. Its errors name the cause and the next step, and hold no credentials.
type Fetcher interface {
	Chart(ctx context.Context, request ChartRequest) (FetchedChart, error)
	Remote(ctx context.Context, request RemoteRequest) (FetchedRemote, error)
}

// ChartRequest names a remote chart as fleet.yaml does. A dependency in an OCI registry has its name joined to Repo.
type ChartRequest struct {
	Repo, Chart, Version string
	// BundleDir is the bundle's directory in the repository, by which credentials are chosen.
	BundleDir string
	// Pin, unless it is zero, is what an earlier fetch returned. The same content is wanted again.
	Pin Pin
}

// FetchedChart holds either Archive or Files.
type FetchedChart struct {
	// Archive is a gzipped tar as published, with Chart.yaml at its top or in its one directory.
	Archive []byte
	// Files is a tree with Chart.yaml at its top or one directory below.
	Files Files
	Pin   Pin
}

// RemoteRequest names a remote input as a kustomization does.
type RemoteRequest struct {
	URL string
	// FileOnly is true if the field that holds URL cannot name a directory.
	FileOnly bool
	// BundleDir and Pin are as in [ChartRequest].
	BundleDir string
	Pin       Pin
}

// FetchedRemote holds one file, or a git repository's tree and the path that the URL names in it.
type FetchedRemote struct {
	// Data is the file, if Files is nil.
	Data  []byte
	Files Files
	Dir   string
	Pin   Pin
}

// Pin identifies fetched content.
type Pin struct {
	// Version is what a chart's version range resolved to.
	Version string `json:"version,omitempty"`
	// Digest is sha256:HEX of an archive, file or OCI manifest.
	Digest string `json:"digest,omitempty"`
	// Commit is set for content from git.
	Commit string `json:"commit,omitempty"`
}

// Lock pins the remote inputs of a bundle. It is sorted by source.
type Lock []LockEntry

// LockEntry pins one remote input.
type LockEntry struct {
	// Source is the input as it was written, without credentials.
	Source string `json:"source"`
	Pin    `json:",inline"`
}

func (l Lock) pin(source string) Pin {
	if i := slices.IndexFunc(l, func(e LockEntry) bool { return e.Source == source }); i >= 0 {
		return l[i].Pin
	}
	return Pin{}
}
