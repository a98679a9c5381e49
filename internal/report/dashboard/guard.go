package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
)

// contentPolicy allows the page its own files and requests, and no way to turn text into markup or script.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard stands before everything that is served.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		// A page whose own name was made to resolve to this machine still sends that name. A tunnel may change the port.
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the dashboard answers only to 127.0.0.1, ::1 and localhost", http.StatusMisdirectedRequest)
		case r.Method != http.MethodGet:
			header.Set("Allow", http.MethodGet)
			http.Error(w, "the dashboard is read-only", http.StatusMethodNotAllowed)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// private stands before all that comes from the hub. The key travels in a header, since a browser would send a cookie
// to every port of this machine, and so to its other users.
func private(key string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
		switch {
		case site != "" && site != "same-origin", origin != "" && origin != "http://"+r.Host:
			http.Error(w, "other pages may not read the dashboard", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+key)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "open the link that fleet ui printed", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
