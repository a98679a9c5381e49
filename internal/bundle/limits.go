package bundle

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// ErrLimit is in the chain of every error about input that is too large.
var ErrLimit = errors.New("past the limit")

// Limits bound what one bundle may hold. A zero field means its default.
type Limits struct {
	// MaxBytes bounds the unpacked size of a bundle, or of an archive. The default is 256 MiB.
	MaxBytes int64
	// MaxFiles bounds the files in a bundle, or in an archive. The default is 20,000.
	MaxFiles int
	// MaxDocumentBytes bounds a fleet.yaml, an artifact's manifest and a signature. The default is 4 MiB.
	MaxDocumentBytes int64
	// MaxDepth bounds the nesting of YAML. The default is 200.
	MaxDepth int
}

// WithDefaults returns l with the default in each zero field.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MaxBytes:         cmp.Or(l.MaxBytes, 256<<20),
		MaxFiles:         cmp.Or(l.MaxFiles, 20_000),
		MaxDocumentBytes: cmp.Or(l.MaxDocumentBytes, 4<<20),
		MaxDepth:         cmp.Or(l.MaxDepth, yamldoc.DefaultMaxDepth),
	}
}

// AddFlags registers the flags that refusals name.
func (l *Limits) AddFlags(flags *pflag.FlagSet) {
	defaults := l.WithDefaults()
	flags.Int64Var(&l.MaxBytes, "max-bundle-bytes", defaults.MaxBytes, "largest unpacked size of a bundle")
	flags.IntVar(&l.MaxFiles, "max-bundle-files", defaults.MaxFiles, "most files in a bundle")
	flags.IntVar(&l.MaxDepth, "max-yaml-depth", defaults.MaxDepth, "deepest nesting of YAML")
	l.AddDocumentFlag(flags)
}

// AddDocumentFlag is AddFlags for a command that opens no bundle.
func (l *Limits) AddDocumentFlag(flags *pflag.FlagSet) {
	flags.Int64Var(&l.MaxDocumentBytes, "max-document-bytes", l.WithDefaults().MaxDocumentBytes, "largest fleet.yaml, artifact manifest or signature")
}

// budget counts files and bytes against limits that have their defaults filled in.
type budget struct {
	limits Limits
	files  int
	bytes  int64
}

func (b *budget) room() int64 { return b.limits.MaxBytes - b.bytes }

// addFile counts a file before it is read.
func (b *budget) addFile(size int64) error {
	if b.files++; b.files > b.limits.MaxFiles {
		return fmt.Errorf("the number of files is %w of %d; leave some out, or raise --max-bundle-files", ErrLimit, b.limits.MaxFiles)
	}
	return b.addBytes(size)
}

func (b *budget) addBytes(size int64) error {
	if size > b.room() {
		return b.tooLarge()
	}
	b.bytes += size
	return nil
}

func (b *budget) tooLarge() error {
	return fmt.Errorf("the unpacked size is %w of %s; leave large files out, or raise --max-bundle-bytes", ErrLimit, byteCount(b.limits.MaxBytes))
}

func byteCount(n int64) string {
	if n > 0 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
