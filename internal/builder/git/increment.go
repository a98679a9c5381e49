package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/fleet/fleet/internal/builder/network"
)

// An increment is unpacked in memory, and each lookup may visit all of them. Past these, the commit is fetched whole.
const (
	maxIncrementBytes = 16 << 20
	maxIncrements     = 16
)

var errLargeIncrement = errors.New("the increment is too large")

// overlay collects new objects over those of a pack.
type overlay struct {
	*memory.ObjectStorage
	base *pack
	room int64
}

func newOverlay(base *pack, room int64) *overlay {
	return &overlay{ObjectStorage: &memory.NewStorage().ObjectStorage, base: base, room: room}
}

func (o *overlay) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	if object, err := o.ObjectStorage.EncodedObject(kind, hash); err == nil {
		return object, nil
	}
	return o.base.object(hash)
}

func (o *overlay) SetEncodedObject(object plumbing.EncodedObject) (plumbing.Hash, error) {
	if o.room -= object.Size() + objectOverhead; o.room < 0 {
		return plumbing.ZeroHash, errLargeIncrement
	}
	return o.ObjectStorage.SetEncodedObject(object)
}

// encode writes the new objects as a pack without deltas.
func (o *overlay) encode(w io.Writer) error {
	_, err := packfile.NewEncoder(w, o, false).Encode(slices.Collect(maps.Keys(o.Objects)), 0)
	return err
}

// thicken turns a thin pack, whose deltas may rest on objects of base, into one that stands alone.
func thicken(ctx context.Context, stream io.Reader, base *pack) (io.Reader, error) {
	thin, err := io.ReadAll(network.LimitReader(stream, maxIncrementBytes, errLargeIncrement))
	if err != nil {
		return nil, err
	}
	if err := measure(ctx, bytes.NewReader(thin), newBudget(maxIncrementBytes)); err != nil {
		return nil, err
	}
	objects := newOverlay(base, maxIncrementBytes)
	parser, err := packfile.NewParserWithStorage(packfile.NewScanner(untilDone{ctx, bytes.NewReader(thin)}), objects)
	if err != nil {
		return nil, err
	}
	if _, err := parser.Parse(); err != nil {
		return nil, err
	}
	var whole bytes.Buffer
	return &whole, objects.encode(&whole)
}
