package link

import (
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"time"
)

// Trouble says what happens to a link's traffic.
type Trouble struct {
	// Delay holds up each request, and each part of an answer, also of one that is under way. Healing ends the wait.
	Delay time.Duration
	// Answer, if set, serves two requests in three. next is the real server.
	Answer func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// Refusing answers with an error status, and passes nothing on.
func Refusing(status int) Trouble {
	return Trouble{Answer: func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, "an injected fault", status)
	}}
}

// LosingAnswers has the server do each write, and tells the client that it failed.
func LosingAnswers() Trouble {
	return Trouble{Answer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "an injected fault", http.StatusInternalServerError)
	}}
}

// Truncating breaks off in the middle of a body.
func Truncating() Trouble {
	return editing(func(w http.ResponseWriter, data []byte) (int, error) {
		_, _ = w.Write(data[:len(data)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

// Corrupting changes one bit in each part of a body.
func Corrupting() Trouble {
	return editing(func(w http.ResponseWriter, data []byte) (int, error) {
		if data = slices.Clone(data); len(data) > 0 {
			data[len(data)/2] ^= 1
		}
		return w.Write(data)
	})
}

// Substituting has a registry pass one manifest off as whichever was asked for by digest.
func Substituting(repository, digest string) Trouble {
	return Trouble{Answer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/manifests/sha256:") {
			next.ServeHTTP(w, r)
			return
		}
		other, answer := r.Clone(r.Context()), httptest.NewRecorder()
		other.URL.Path = path.Join("/v2", repository, "manifests", digest)
		next.ServeHTTP(answer, other)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.Header().Set("Docker-Content-Digest", path.Base(r.URL.Path))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}}
}

func editing(write func(http.ResponseWriter, []byte) (int, error)) Trouble {
	return Trouble{Answer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&editingWriter{ResponseWriter: w, write: func(data []byte) (int, error) { return write(w, data) }}, r)
	}}
}

type editingWriter struct {
	http.ResponseWriter
	write func([]byte) (int, error)
}

func (w *editingWriter) Write(data []byte) (int, error) { return w.write(data) }

// Unwrap lets a proxy flush a watch.
func (w *editingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
