package registryserver

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// ListenAndServe serves the content of dir with distribution until ctx ends. It is for a process of its own, which can
// be killed.
func ListenAndServe(ctx context.Context, addr, dir string) error {
	server := &http.Server{Addr: addr, Handler: distribution(dir, ""), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
