package git

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	objectCacheSize = 16 * cache.MiByte
	// objectOverhead is what indexing an object takes in memory, so that a pack of countless empty ones is not free.
	objectOverhead = 256
	// minPackWeight makes the bound on the cache one on open files too.
	minPackWeight = 256 << 10
)

// budget is what a fetch may still receive and unpack.
type budget struct {
	limit, sent, unpacked int64
}

func newBudget(limit int64) *budget { return &budget{limit: limit, sent: limit, unpacked: limit} }

// cost is what a pack took of a budget.
type cost struct{ sent, unpacked int64 }

func (b *budget) spend(c cost) bool {
	b.sent, b.unpacked = b.sent-c.sent, b.unpacked-c.unpacked
	return b.sent >= 0 && b.unpacked >= 0
}

func (b *budget) exceeded() error {
	return network.Errorf(v1alpha1.ReasonFetchTooLarge,
		"the fetch is larger than %d bytes; move large files to another repository, or raise --max-git-bytes", b.limit)
}

// pack holds the objects of one fetch, in a temporary file. Trees, the cache and later packs share it.
type pack struct {
	file     *os.File
	checksum uint32
	// base, if not nil, holds the objects that the server left out.
	base *pack
	// These count the bases too. weight is the room taken in the cache.
	increments int
	weight     int64
	cost       cost

	mu       sync.Mutex // go-git's reader keeps a position in the file, and its index is filled lazily.
	index    idxfile.Index
	objects  *packfile.Packfile
	unpacked cache.Object
	users    int
}

// over puts a new pack on a base, which may be nil.
func (p *pack) over(base *pack) *pack {
	if base != nil {
		p.base, p.increments, p.weight = base.retain(), base.increments+1, p.weight+base.weight
		p.cost = cost{sent: p.cost.sent + base.cost.sent, unpacked: p.cost.unpacked + base.cost.unpacked}
	}
	return p
}

// intact reports whether the disk still has what was written.
func (p *pack) intact() bool {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(p.file, 0, math.MaxInt64))
	return err == nil && sum.Sum32() == p.checksum && (p.base == nil || p.base.intact())
}

func (p *pack) has(hash plumbing.Hash) bool { return p.holder(hash) != nil }

// holder returns the pack, of p and its bases, that has an object.
func (p *pack) holder(hash plumbing.Hash) *pack {
	for ; p != nil; p = p.base {
		p.mu.Lock()
		found, _ := p.index.Contains(hash)
		p.mu.Unlock()
		if found {
			break
		}
	}
	return p
}

// TempFile makes a file in the client's directory, and that directory again if someone has cleaned it away.
func (c *Client) TempFile(prefix string) (*os.File, error) { return tempFile(c.Dir, prefix) }

func tempFile(dir, prefix string) (*os.File, error) {
	if dir != "" {
		_ = os.MkdirAll(dir, 0o700) // The next step fails too, and says why.
	}
	return os.CreateTemp(dir, prefix)
}

func storePack(ctx context.Context, stream io.Reader, dir string, budget *budget) (*pack, error) {
	file, err := tempFile(dir, "pack-")
	if err != nil {
		return nil, errDisk(err)
	}
	_ = os.Remove(file.Name()) // Where an open file can be removed, not even a crash leaves it behind.
	p := &pack{file: file, users: 1, unpacked: cache.NewObjectLRU(objectCacheSize)}
	if err := p.fill(ctx, stream, budget); err != nil {
		_ = p.close()
		if _, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, errDisk(err)
		}
		return nil, err
	}
	return p, nil
}

func (p *pack) fill(ctx context.Context, stream io.Reader, budget *budget) error {
	sum, before := crc32.NewIEEE(), budget.unpacked
	size, err := io.Copy(io.MultiWriter(p.file, sum), network.LimitReader(stream, budget.sent, budget.exceeded()))
	if err != nil {
		return err
	}
	budget.sent -= size
	if err := measure(ctx, io.NewSectionReader(p.file, 0, size), budget); err != nil {
		return err
	}
	p.checksum, p.weight, p.cost = sum.Sum32(), max(size, minPackWeight), cost{sent: size, unpacked: before - budget.unpacked}
	var indexer idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(untilDone{ctx, io.NewSectionReader(p.file, 0, size)}), &indexer)
	if err != nil {
		return err
	}
	if _, err := parser.Parse(); err != nil {
		return err
	}
	if p.index, err = indexer.Index(); err != nil {
		return err
	}
	p.objects = packfile.NewPackfileWithCache(p.index, nil, unlockedFile{p.file}, p.unpacked, 0)
	count, err := p.index.Count()
	p.weight += count * objectOverhead
	return err
}

// measure holds the sizes that a pack declares against the budget, before go-git unpacks any object into memory. A
// delta counts as its own size, since history repeats files, but what it yields must fit the limit too.
func measure(ctx context.Context, data io.ReadSeeker, budget *budget) error {
	scanner := packfile.NewScanner(untilDone{ctx, data})
	_, count, err := scanner.Header()
	if err != nil {
		return fmt.Errorf("the server sent no valid pack: %w", err)
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if header.Length < 0 || header.Length > budget.unpacked-objectOverhead {
			return budget.exceeded()
		}
		budget.unpacked -= header.Length + objectOverhead
		var start deltaStart
		if _, _, err := scanner.NextObject(&start); err != nil {
			return err
		}
		if header.Type.IsDelta() && start.resultSize() > uint64(budget.limit) {
			return budget.exceeded()
		}
	}
	return nil
}

// deltaStart keeps the first bytes of a delta, which give the sizes of its base and its result.
type deltaStart struct {
	bytes [2 * binary.MaxVarintLen64]byte
	n     int
}

func (d *deltaStart) Write(p []byte) (int, error) {
	d.n += copy(d.bytes[d.n:], p)
	return len(p), nil
}

func (d *deltaStart) resultSize() uint64 {
	_, width := binary.Uvarint(d.bytes[:d.n])
	size, _ := binary.Uvarint(d.bytes[max(width, 0):d.n])
	return size
}

// untilDone ends go-git's parsing, which takes no context.
type untilDone struct {
	ctx context.Context // Read takes none.
	io.ReadSeeker
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.ReadSeeker.Read(p)
}

// unlockedFile is an os.File as go-git wants it.
type unlockedFile struct{ *os.File }

func (unlockedFile) Lock() error   { return nil }
func (unlockedFile) Unlock() error { return nil }

func (p *pack) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	p = cmp.Or(p.holder(hash), p)
	p.mu.Lock()
	defer p.mu.Unlock()
	object, err := p.objects.Get(hash)
	if err != nil {
		return nil, fmt.Errorf("git object %s: %w", hash, err)
	}
	return object, nil
}

func (p *pack) size(hash plumbing.Hash) (int64, error) {
	p = cmp.Or(p.holder(hash), p)
	p.mu.Lock()
	defer p.mu.Unlock()
	offset, err := p.objects.FindOffset(hash)
	if err != nil {
		return 0, fmt.Errorf("git object %s: %w", hash, err)
	}
	return p.objects.GetSizeByOffset(offset)
}

func (p *pack) blob(hash plumbing.Hash) ([]byte, error) {
	object, err := p.object(hash)
	if err != nil {
		return nil, err
	}
	reader, err := object.Reader()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	data := make([]byte, object.Size())
	_, err = io.ReadFull(reader, data)
	return data, err
}

// findCommit returns the one commit whose hash starts with prefix.
func (p *pack) findCommit(prefix string) (plumbing.Hash, error) {
	entries, err := p.index.Entries()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	var found []plumbing.Hash
	for entry, err := entries.Next(); err == nil; entry, err = entries.Next() {
		if !strings.HasPrefix(entry.Hash.String(), prefix) {
			continue
		}
		if object, err := p.object(entry.Hash); err == nil && object.Type() == plumbing.CommitObject {
			found = append(found, entry.Hash)
		}
	}
	switch len(found) {
	case 0:
		return plumbing.ZeroHash, network.Errorf(v1alpha1.ReasonRefNotFound, "no branch or tag holds the commit %s; correct the revision, or push it", prefix)
	case 1:
		return found[0], nil
	}
	return plumbing.ZeroHash, network.Errorf(v1alpha1.ReasonRefNotFound, "%d commits start with %s; give the whole hash", len(found), prefix)
}

// retain adds a user, who closes the pack.
func (p *pack) retain() *pack {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users++
	return p
}

// close ends one use. Unpacked objects are dropped, so that a pack that only the cache holds takes little memory.
func (p *pack) close() error {
	for layer := p; layer != nil; layer = layer.base {
		layer.unpacked.Clear()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users--; p.users > 0 {
		return nil
	}
	err := p.file.Close()
	_ = os.Remove(p.file.Name())
	if p.base != nil {
		err = errors.Join(err, p.base.close())
	}
	return err
}

func errDisk(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // The path is random, and would make each attempt's message a new one.
	}
	return network.Errorf(v1alpha1.ReasonFetchFailed, "cannot write a temporary file: %v; check that --cache-dir is writable and has room", err)
}
