package builtin

import (
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/fleet/fleet/internal/protocol"
)

const (
	// readerUser may read every repository. No namespace can have its name.
	readerUser = "all.namespaces"
	writerUser = "builder"
	apiRoot    = "/v2/"
	// storeIDPath, on the writers' port, answers with a text that changes when the content has been lost.
	storeIDPath = "/store-id"
	// repositoriesPath, on that port too, lists the repositories. Below it, each can be deleted.
	repositoriesPath = "/repositories/"
)

// read serves a user who has a namespace's name and password from the repositories below that name.
func (s *Server) read(w http.ResponseWriter, r *http.Request) {
	id := s.identity.Load()
	user, password, _ := r.BasicAuth()
	wanted, within := protocol.PullPassword(id.pullKey, user), apiRoot+user+"/"
	if user == readerUser {
		wanted, within = id.readPassword, apiRoot
	}
	switch {
	case !same(password, wanted):
		challenge(w, "give the credential in the Secret "+protocol.BuiltInPullSecret+" of the Bundle's namespace")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		refuse(w, errcode.ErrorCodeDenied, "Fleet's built-in registry is read-only; push to another, and follow it with an OCIRepo")
	case r.URL.Path != apiRoot && !strings.HasPrefix(path.Clean(r.URL.Path), within):
		refuse(w, errcode.ErrorCodeDenied, fmt.Sprintf("this credential opens only the repositories of %s", user))
	default:
		s.store.registry.ServeHTTP(w, r)
	}
}

func (s *Server) write(w http.ResponseWriter, r *http.Request) {
	switch user, password, _ := r.BasicAuth(); {
	case user != writerUser || !same(password, s.identity.Load().writePassword):
		challenge(w, "this port is for Fleet's builders")
	case r.URL.Path == storeIDPath:
		id, err := s.store.id()
		answer(w, string(id), err)
	case r.URL.Path == repositoriesPath:
		paths, err := s.store.repositories()
		answer(w, strings.Join(paths, "\n"), err)
	case r.Method == http.MethodDelete && strings.HasPrefix(r.URL.Path, repositoriesPath):
		answer(w, "", s.store.remove(strings.TrimPrefix(r.URL.Path, repositoriesPath)))
	default:
		s.store.serveWriter(w, r)
	}
}

func answer(w http.ResponseWriter, text string, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, text) // It fails only if the client has gone.
}

func same(given, wanted string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(wanted)) == 1
}

func challenge(w http.ResponseWriter, message string) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Fleet"`)
	refuse(w, errcode.ErrorCodeUnauthorized, message)
}

func refuse(w http.ResponseWriter, code errcode.ErrorCode, message string) {
	_ = errcode.ServeJSON(w, code.WithMessage(message)) // It fails only if the client has gone.
}
