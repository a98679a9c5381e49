package dump

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile is [Write] to a file that only its owner may read. A failure leaves no part of an archive behind, and a
// file that was to be replaced as it was.
func WriteFile(ctx context.Context, name string, replace bool, options Options) (*Summary, error) {
	file, err := create(name, replace)
	if err != nil {
		return nil, err
	}
	summary, err := Write(ctx, file, options)
	if err = errors.Join(err, file.Close()); err == nil && replace {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	return summary, nil
}

func create(name string, replace bool) (*os.File, error) {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; give another name, or - for standard output", name)
	}
	if replace {
		return os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*.partial")
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; give another name, or --force to replace it", name)
	}
	return file, err
}
