package bench

import (
	"net/http"
	"sync/atomic"
)

// traffic counts a registry's requests, and the bytes of its answers with their headers.
type traffic struct {
	requests, bytes atomic.Int64
}

func (t *traffic) count(registry http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.requests.Add(1)
		registry.ServeHTTP(countedWriter{w, t}, request)
		_ = w.Header().Write(byteCounter{t}) // That takes every write.
	})
}

type byteCounter struct{ traffic *traffic }

func (c byteCounter) Write(data []byte) (int, error) {
	c.traffic.bytes.Add(int64(len(data)))
	return len(data), nil
}

type countedWriter struct {
	http.ResponseWriter
	traffic *traffic
}

func (w countedWriter) Write(data []byte) (int, error) {
	w.traffic.bytes.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}
