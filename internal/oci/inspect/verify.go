package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/text"
)

// Rebuilder builds the bundle at a path of a checkout again, with the lock of the published one. The path is empty if
// neither a set nor trusted provenance gives it.
type Rebuilder func(ctx context.Context, path string, lock bundle.Lock) (*bundle.Bundle, error)

// Verdict is the verification of a bundle, or of a set and all its bundles.
type Verdict struct {
	// Verified is true if no artifact has an error.
	Verified  bool      `json:"verified"`
	Artifacts []Checked `json:"artifacts"`
}

// Checked is the verification of one artifact.
type Checked struct {
	Ref oci.DigestRef `json:"ref"`
	// Kind is unknown for an artifact that was refused, since it was not read.
	Kind      Kind          `json:"kind,omitempty"`
	Path      string        `json:"path,omitempty"`
	ContentID digest.Digest `json:"contentID,omitempty"`
	// Signers are those who met the trust rule, and Claims is all that those trusted in the scope say about it.
	Signers []string `json:"signers"`
	Claims  []Claim  `json:"claims"`
	// Ignored says why each other signature does not count.
	Ignored []string `json:"ignored,omitempty"`
	Rebuild *Rebuild `json:"rebuild,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// Rebuild is a bundle as it comes out of a checkout.
type Rebuild struct {
	ContentID   digest.Digest         `json:"contentID"`
	Differences []artifact.Difference `json:"differences"`
}

// Verify checks the signatures of an artifact and all its content, and with a Rebuilder also that a checkout gives the
// same content. What fails is in the verdict, so that one bundle does not hide the rest.
func (in Inspector) Verify(ctx context.Context, d digest.Digest, rebuild Rebuilder) *Verdict {
	top := Checked{Ref: in.Repository.Name().At(d)}
	entries := in.check(ctx, &top, rebuild)
	verdict := &Verdict{Artifacts: append([]Checked{top}, make([]Checked, len(entries))...)}
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, entry := range entries {
		group.Go(func() error {
			member := &verdict.Artifacts[i+1]
			*member = Checked{Ref: in.Repository.Name().At(entry.Digest), Path: entry.Path}
			in.check(ctx, member, rebuild)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its artifact.
	verdict.Verified = verdict.Err() == nil
	return verdict
}

// check fills in one artifact, and returns its entries if it is a verified set.
func (in Inspector) check(ctx context.Context, checked *Checked, rebuild Rebuilder) []artifact.Entry {
	checked.Signers, checked.Claims = []string{}, []Claim{}
	reader, err := in.checkSignatures(ctx, checked)
	if err == nil {
		checked.Kind = kindOf(&reader.Manifest)
		if reader.IsSet() && checked.Path == "" {
			return reader.Entries
		}
		err = checkContent(ctx, reader, checked, rebuild)
	}
	if err != nil {
		checked.Error = err.Error()
	}
	return nil
}

func (in Inspector) checkSignatures(ctx context.Context, checked *Checked) (*artifact.Reader, error) {
	d := checked.Ref.Digest
	stored, err := signature.List(ctx, in.Repository, d)
	if err != nil {
		return nil, err
	}
	for _, statement := range in.Verifier.ExamineIn(d, stored, in.Scope) {
		if statement.Problem == "" {
			checked.Claims = addClaim(checked.Claims, newClaim(statement, d))
		}
	}
	verified, err := in.Verifier.Verify(d, stored, in.Scope)
	if err != nil {
		return nil, in.orAbsent(ctx, d, err)
	}
	checked.Signers, checked.Ignored = verified.Signers(), verified.Ignored()
	return artifact.Open(ctx, in.Repository, verified, in.Limits)
}

func checkContent(ctx context.Context, reader *artifact.Reader, checked *Checked, rebuild Rebuilder) error {
	published, err := reader.Bundle(ctx)
	if err != nil {
		return err
	}
	checked.ContentID = reader.Config.Digest
	if i := slices.IndexFunc(checked.Claims, func(c Claim) bool { return c.Provenance != nil }); i >= 0 && checked.Path == "" {
		checked.Path = checked.Claims[i].Provenance.Path
	}
	if rebuild == nil {
		return nil
	}
	rebuilt, err := rebuild(ctx, checked.Path, published.Config.Lock)
	if err != nil {
		return fmt.Errorf("it cannot be rebuilt: %w", err)
	}
	checked.Rebuild = &Rebuild{}
	if checked.Rebuild.ContentID, err = artifact.ContentID(rebuilt); err != nil {
		return err
	}
	if checked.Rebuild.Differences, err = artifact.Compare(published, rebuilt); err != nil {
		return err
	}
	if checked.Rebuild.ContentID != checked.ContentID {
		return errors.New("the checkout gives other content; check that it is at the commit that the provenance names")
	}
	return nil
}

// Err returns the first failure, and counts the others.
func (v *Verdict) Err() error {
	failed := slices.DeleteFunc(slices.Clone(v.Artifacts), func(c Checked) bool { return c.Error == "" })
	if len(failed) == 0 {
		return nil
	}
	message := failed[0].Ref.String()
	if failed[0].Path != "" {
		message += " (" + failed[0].Path + ")"
	}
	message += " is not verified: " + failed[0].Error
	if len(failed) > 1 {
		message += fmt.Sprintf(" (and %s)", text.Count(len(failed)-1, "other bundle"))
	}
	return errors.New(message)
}

// WriteText writes the verdict for a person.
func (v *Verdict) WriteText(w io.Writer) error {
	out := newPage(w)
	for _, checked := range v.Artifacts {
		state := "verified"
		if checked.Error != "" {
			state = "NOT VERIFIED"
		}
		out.row(strings.Join([]string{state + ":", string(checked.Kind), checked.Path, checked.Ref.String()}, " "))
		for _, claim := range checked.Claims {
			out.row("  " + claim.String())
		}
		for _, reason := range checked.Ignored {
			out.row("  ignored: " + reason)
		}
		if rebuild := checked.Rebuild; rebuild != nil {
			if rebuild.ContentID == checked.ContentID {
				out.row("  rebuilt with the same content ID, " + checked.ContentID.String())
			}
			for _, difference := range rebuild.Differences {
				out.row("  " + difference.String())
			}
		}
		if checked.Error != "" {
			out.row("  " + checked.Error)
		}
	}
	return out.flush()
}
