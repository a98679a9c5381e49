package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"github.com/fleet/fleet/internal/builder/network"
)

// errStartOver is a failure that a plainer way to fetch may not meet.
var errStartOver = errors.New("fetch another way")

// checkout is one commit of one repository.
type checkout struct {
	target
	objects *pack
	root    *node
}

// approach is one way to get a commit over a connection that has only listed the references.
type approach func(context.Context, connection, *packp.AdvRefs, target) (checkout, error)

// download gets the commit that ref names by the cheapest way that works: what is new since the last fetch, the commit
// alone, or all history.
func (f *fetch) download(ctx context.Context, remote Remote, ref Ref) (got checkout, err error) {
	key := cacheKey{tenant: remote.Tenant, access: remote.id(), branch: ref.Branch}
	defer f.client.listings.forget(key.access, nil) // A poll must not go back to an older answer than this fetch's.
	approaches := []approach{f.shallow, f.history}
	seen := f.seen
	f.seen = nil
	if earlier, ok := f.client.cache.get(key); ok {
		defer func() { _ = earlier.objects.close() }()
		approaches = append([]approach{f.since(earlier)}, approaches...)
	} else {
		seen.Close() // The server may have hung up since, and only an increment starts over after any failure.
	}
	for _, get := range approaches {
		before := *f.budget
		if got, err = f.attempt(ctx, remote, ref, seen, get); !errors.Is(err, errStartOver) || ctx.Err() != nil {
			break
		}
		*f.budget = before
	}
	if err == nil && remote.Tenant != "" {
		f.client.cache.put(cachedFetch{key: key, objects: got.objects, commit: plumbing.NewHash(got.commit)}, f.client.Limits.withDefaults().CacheBytes)
	}
	return got, err
}

// attempt uses up the connection of seen, which may be nil, or else makes one.
func (f *fetch) attempt(ctx context.Context, remote Remote, ref Ref, seen *Sighting, get approach) (_ checkout, err error) {
	var link connection
	var refs *packp.AdvRefs
	if seen != nil && seen.link != nil {
		link, refs, seen.link = seen.link, seen.refs, nil
	} else if link, refs, err = f.client.list(ctx, remote, uploadPack); err != nil {
		return checkout{}, err
	}
	defer link.close()
	wanted, err := resolve(refs, ref)
	if err != nil {
		return checkout{}, err
	}
	return get(ctx, link, refs, wanted)
}

// since builds on an earlier fetch. Whatever is wrong with that, the next approach replaces it.
func (f *fetch) since(earlier cachedFetch) approach {
	return func(ctx context.Context, link connection, refs *packp.AdvRefs, wanted target) (checkout, error) {
		objects := earlier.objects
		if len(wanted.commit) != hashSize || !objects.intact() || !f.budget.spend(objects.cost) {
			return checkout{}, errStartOver
		}
		if objects.has(plumbing.NewHash(wanted.commit)) && (wanted.tag.IsZero() || objects.has(wanted.tag)) {
			f.tree.packs = append(f.tree.packs, objects.retain())
		} else {
			want, _ := advertised(refs, wanted)
			request := newRequest(refs, []plumbing.Hash{want}, 1)
			if request.Depth.IsZero() || objects.increments >= maxIncrements {
				return checkout{}, errStartOver
			}
			// Only for a thin pack does git leave out what a shallow client has.
			offer(request, refs, capability.ThinPack)
			request.Shallows, request.Haves = []plumbing.Hash{earlier.commit}, []plumbing.Hash{earlier.commit}
			var err error
			if objects, err = f.receive(ctx, link, request, objects); err != nil {
				return checkout{}, errStartOver
			}
		}
		got, err := open(objects, wanted)
		if err != nil {
			return checkout{}, errStartOver
		}
		return got, nil
	}
}

func (f *fetch) shallow(ctx context.Context, link connection, refs *packp.AdvRefs, wanted target) (checkout, error) {
	want, offered := advertised(refs, wanted)
	if len(wanted.commit) != hashSize || !offered && !refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return f.history(ctx, link, refs, wanted)
	}
	objects, err := f.receive(ctx, link, newRequest(refs, []plumbing.Hash{want}, 1), nil)
	switch {
	case err == nil:
		return open(objects, wanted)
	case offered || network.ReasonOf(err) != "":
		return checkout{}, err
	}
	// The server may have refused the commit or failed for another cause. Its history tells which.
	return checkout{}, errStartOver
}

func (f *fetch) history(ctx context.Context, link connection, refs *packp.AdvRefs, wanted target) (checkout, error) {
	objects, err := f.receive(ctx, link, newRequest(refs, tips(refs), 0), nil)
	if err != nil {
		return checkout{}, err
	}
	commit, err := objects.findCommit(wanted.commit)
	if err != nil {
		return checkout{}, err
	}
	wanted.commit = commit.String()
	return open(objects, wanted)
}

func open(objects *pack, wanted target) (checkout, error) {
	root, err := objects.root(plumbing.NewHash(wanted.commit))
	return checkout{target: wanted, objects: objects, root: root}, err
}

func newRequest(refs *packp.AdvRefs, wants []plumbing.Hash, depth int) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequest()
	request.Wants = wants
	for _, name := range []capability.Capability{capability.OFSDelta, capability.Sideband64k, capability.NoProgress} {
		offer(request, refs, name)
	}
	// Azure DevOps refuses a client that takes neither.
	if !offer(request, refs, capability.MultiACKDetailed) {
		offer(request, refs, capability.MultiACK)
	}
	if depth > 0 && offer(request, refs, capability.Shallow) {
		request.Depth = packp.DepthCommits(depth)
	}
	return request
}

// offer asks for a capability if the server has it.
func offer(request *packp.UploadPackRequest, refs *packp.AdvRefs, name capability.Capability) bool {
	return refs.Capabilities.Supports(name) && request.Capabilities.Set(name) == nil
}

// receive asks for a pack. base, if not nil, holds what the request says that we have.
func (f *fetch) receive(ctx context.Context, link connection, request *packp.UploadPackRequest, base *pack) (*pack, error) {
	var body bytes.Buffer
	if err := errors.Join(request.UploadRequest.Encode(&body), request.UploadHaves.Encode(&body, false), pktline.NewEncoder(&body).EncodeString("done\n")); err != nil {
		return nil, err
	}
	response, err := link.exchange(ctx, body.Bytes())
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Close() }()
	if err := skipNegotiation(response); err != nil {
		return nil, err
	}
	var stream io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		stream = sideband.NewDemuxer(sideband.Sideband64k, response)
	}
	if base != nil {
		if stream, err = thicken(ctx, stream, base); err != nil {
			return nil, err
		}
	}
	objects, err := storePack(ctx, stream, f.client.Dir, f.budget)
	if err != nil {
		return nil, err
	}
	f.tree.packs = append(f.tree.packs, objects.over(base))
	return objects, nil
}

// skipNegotiation reads up to the pack, which follows a NAK or an ACK without a status.
func skipNegotiation(response io.Reader) error {
	lines := pktline.NewScanner(limitListing(response))
	for lines.Scan() {
		if words := bytes.Fields(lines.Bytes()); len(words) == 1 && string(words[0]) == "NAK" || len(words) == 2 && string(words[0]) == "ACK" {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return fmt.Errorf("the server sent no pack: %w", io.ErrUnexpectedEOF)
}
