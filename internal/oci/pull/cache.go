package pull

import (
	"container/list"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	partialPrefix = "partial-"
	// blockSize is what the smallest file takes on a disk, so that many small ones are bounded too.
	blockSize = 4096
	// maxEntries bounds the memory that the index takes, about 220 bytes a file. A bundle has four or five files.
	maxEntries = 20_000
)

// entryName matches the files that are the cache's own. It touches no others.
var entryName = regexp.MustCompile(`^(blob|signatures)-[0-9a-f]{64}$`)

// cache keeps files within a size and a number, and drops those least recently used. It vouches for nothing: its
// callers check what they read. No failure of the disk fails a pull. A nil cache keeps nothing.
type cache struct {
	dir   string
	limit int64
	log   *slog.Logger

	mu      sync.Mutex
	recent  list.List // of cacheEntry, the most recently used first
	entries map[string]*list.Element
	size    int64
	failing bool
}

type cacheEntry struct {
	name string
	size int64
}

// openCache takes stock of what an earlier run left in dir.
func openCache(dir string, limit int64, log *slog.Logger) (*cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the artifact cache: %w", err)
	}
	listed, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("read the artifact cache: %w", err)
	}
	var files []fs.FileInfo
	for _, entry := range listed {
		if strings.HasPrefix(entry.Name(), partialPrefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // A crash left it.
		} else if info, err := entry.Info(); err == nil && entryName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	c := &cache{dir: dir, limit: limit, log: log, entries: map[string]*list.Element{}}
	for _, file := range files {
		c.admit(file.Name(), file.Size())
	}
	return c, nil
}

// get returns a file, unless it is absent or larger than maxSize.
func (c *cache) get(name string, maxSize int64) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	path := filepath.Join(c.dir, name)
	if info, err := os.Stat(path); err != nil || info.Size() > maxSize {
		return nil, false
	}
	data, err := os.ReadFile(path) // The name is made from a parsed digest.
	if err != nil {
		return nil, false
	}
	now := time.Now()
	_ = os.Chtimes(path, now, now) // It only orders eviction after a restart.
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.entries[name]; ok {
		c.recent.MoveToFront(element)
	}
	return data, true
}

// put stores or replaces a file.
func (c *cache) put(name string, data []byte) {
	if c == nil || onDisk(int64(len(data))) > c.limit {
		return
	}
	partial, err := c.writePartial(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		err = os.Rename(partial, filepath.Join(c.dir, name))
	}
	if err == nil {
		c.admit(name, int64(len(data)))
	} else if partial != "" {
		_ = os.Remove(partial)
	}
	if err != nil && !c.failing {
		c.log.Warn("artifacts are not being cached, so each is pulled again when it is needed", "dir", c.dir, "error", err)
	}
	c.failing = err != nil
}

func (c *cache) writePartial(data []byte) (path string, err error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil { // Someone may have cleared the cache by deleting it.
		return "", err
	}
	file, err := os.CreateTemp(c.dir, partialPrefix)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// admit counts a file as the most recently used, and evicts others to make room for it.
func (c *cache) admit(name string, size int64) {
	if element, ok := c.entries[name]; ok {
		c.forget(element)
	}
	c.entries[name] = c.recent.PushFront(cacheEntry{name: name, size: onDisk(size)})
	c.size += onDisk(size)
	for c.size > c.limit || len(c.entries) > maxEntries {
		_ = os.Remove(filepath.Join(c.dir, c.forget(c.recent.Back())))
	}
}

func (c *cache) forget(element *list.Element) (name string) {
	entry, _ := c.recent.Remove(element).(cacheEntry)
	delete(c.entries, entry.name)
	c.size -= entry.size
	return entry.name
}

func onDisk(size int64) int64 { return (size/blockSize + 1) * blockSize }
