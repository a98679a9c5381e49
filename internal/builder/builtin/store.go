package builtin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
	"github.com/sirupsen/logrus"
)

const (
	// These two are distribution's.
	blobsDir        = "/docker/registry/v2/blobs"
	repositoriesDir = "/docker/registry/v2/repositories"
	// uploadLife is how long an upload that was broken off takes up space.
	uploadLife = time.Hour
	// longestDelay, in intervals, is how long a collection waits for the builders to be quiet.
	longestDelay = 360
	fileThreads  = 100
)

// store is the registry's content, in a directory.
type store struct {
	dir      string
	registry http.Handler
	logger   *slog.Logger

	// Builders' requests share writing, and a collection holds it alone. Readers need no lock: all that a manifest
	// names is kept.
	writing sync.RWMutex
	// lastRequest is in Unix nanoseconds.
	lastRequest atomic.Int64
	// littered is true if something may have been deleted since the last collection.
	littered atomic.Bool
	delayed  int
	naming   sync.Mutex
	// idle holds the repositories of the last list that no builder has used since.
	idle sync.Map
}

func openStore(ctx context.Context, dir string, logger *slog.Logger) (*store, error) {
	s := &store{dir: dir, logger: logger}
	if _, err := s.id(); err != nil {
		return nil, err
	}
	// distribution logs through logrus's global logger, and offers no other.
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.ErrorLevel)
	hooks := logrus.LevelHooks{}
	hooks.Add(faultLog{logger})
	logrus.StandardLogger().ReplaceHooks(hooks)

	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"delete":      {"enabled": true},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.RelativeURLs = true
	config.Catalog.MaxEntries, config.Tags.MaxTags = 1000, 1000
	s.registry = handlers.NewApp(context.WithoutCancel(ctx), config)
	s.littered.Store(true)
	return s, nil
}

// faultLog passes on the failures that are the registry's own, such as a full disk.
type faultLog struct{ logger *slog.Logger }

func (faultLog) Levels() []logrus.Level { return []logrus.Level{logrus.ErrorLevel} }

func (f faultLog) Fire(entry *logrus.Entry) error {
	if status, _ := entry.Data["http.response.status"].(int); status >= http.StatusInternalServerError {
		f.logger.Error("cannot serve a request", "repository", entry.Data["vars.name"], "cause", entry.Data["err.detail"])
	}
	return nil
}

// id lasts as long as the content does.
func (s *store) id() ([]byte, error) {
	s.naming.Lock()
	defer s.naming.Unlock()
	file := filepath.Join(s.dir, "store-id")
	id, err := os.ReadFile(file)
	if len(id) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	id = []byte(rand.Text())
	return id, errors.Join(os.MkdirAll(s.dir, 0o700), os.WriteFile(file, id, 0o600))
}

func (s *store) repositories() ([]string, error) {
	paths, err := fs.Glob(os.DirFS(filepath.Join(s.dir, repositoriesDir)), "*/*")
	for _, path := range paths {
		s.idle.Store(path, true)
	}
	return paths, err
}

// remove leaves the repository's blobs to the next collection. It refuses one that a builder has used since it was
// listed, since a new source of that name may count on what it found there.
func (s *store) remove(path string) error {
	if !fs.ValidPath(path) || strings.Count(path, "/") != 1 {
		return fmt.Errorf("%q is not NAMESPACE/NAME", path)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, idle := s.idle.LoadAndDelete(path); !idle {
		return fmt.Errorf("%s has been used since it was listed, and stays for now", path)
	}
	s.littered.Store(true)
	return os.RemoveAll(filepath.Join(s.dir, repositoriesDir, path))
}

func (s *store) serveWriter(w http.ResponseWriter, r *http.Request) {
	s.writing.RLock()
	defer s.writing.RUnlock()
	namespace, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, apiRoot), "/")
	name, _, _ := strings.Cut(rest, "/")
	s.idle.Delete(namespace + "/" + name)
	s.registry.ServeHTTP(w, r)
	s.lastRequest.Store(time.Now().UnixNano())
	if r.Method == http.MethodDelete {
		s.littered.Store(true)
	}
}

// collect deletes the blobs that no manifest names, if the builders have been quiet for a while. A build that it does
// catch between a blob and its manifest has that manifest refused, and is tried again.
func (s *store) collect(ctx context.Context, quiet time.Duration) error {
	if !s.littered.Load() {
		return nil
	}
	if s.delayed++; time.Since(time.Unix(0, s.lastRequest.Load())) < quiet && s.delayed < longestDelay {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.delayed = 0
	s.littered.Store(false)
	files := filesystem.New(filesystem.DriverParameters{RootDirectory: s.dir, MaxThreads: fileThreads})
	if _, err := files.Stat(ctx, blobsDir); errors.As(err, &driver.PathNotFoundError{}) {
		return nil
	}
	_, failures := storage.PurgeUploads(ctx, files, time.Now().Add(-uploadLife), true)
	registry, err := storage.NewRegistry(ctx, files)
	if err == nil {
		err = storage.MarkAndSweep(ctx, files, registry, storage.GCOpts{Quiet: true})
	}
	s.logger.Debug("freed the space of removed artifacts")
	return errors.Join(append(failures, err)...)
}
