package git

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// appTokenAge leaves a fetch its time within the hour that a token lasts.
const appTokenAge = 40 * time.Minute

// GitHubApp is one installation of a GitHub App.
type GitHubApp struct {
	ID, InstallationID string
	// PrivateKey is an RSA key, as PEM.
	PrivateKey []byte
	// API is the root of the REST API. The default is [URL.GitHubAPI].
	API string
}

// GitHubAPI returns the root of the REST API, if the repository is on GitHub or a GitHub Enterprise Server.
func (u URL) GitHubAPI() string {
	if host := strings.TrimPrefix(strings.ToLower(u.address.Hostname()), "ssh."); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return u.Site() + "/api/v3"
}

func (c *Client) appToken(ctx context.Context, remote Remote) (string, error) {
	app := *remote.App
	app.API = strings.TrimRight(cmp.Or(app.API, remote.URL.GitHubAPI()), "/")
	// A token is good for all repositories of the installation.
	id := Remote{App: &app, Trust: remote.Trust}.id()
	token, err := c.tokens.get(ctx, id, appTokenAge, func() (string, error) {
		return app.token(ctx, c.Transport(remote))
	})
	if err != nil {
		c.tokens.forget(id, nil)
	}
	return token, err
}

func (a GitHubApp) token(ctx context.Context, transport http.RoundTripper) (string, error) {
	assertion, err := a.assertion(time.Now())
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.API+"/app/installations/"+url.PathEscape(a.InstallationID)+"/access_tokens", nil)
	if err != nil {
		return "", network.Errorf(v1alpha1.ReasonInvalidSecret, "github_app_api_url is not a URL; write https://HOST/api/v3")
	}
	request.Header.Set("Authorization", "Bearer "+assertion)
	request.Header.Set("Accept", "application/vnd.github+json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", network.Explain(err, request.URL.Host)
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Token string `json:"token"`
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		return "", network.Errorf(v1alpha1.ReasonAuthenticationFailed,
			"%s gave the GitHub App no token (%d); check github_app_id, github_app_installation_id, the private key and the hub's clock", request.URL.Host, status)
	case status != http.StatusCreated:
		return "", network.StatusError(status, request.URL.Host, true)
	case json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Token == "":
		return "", network.Errorf(v1alpha1.ReasonFetchFailed, "%s answered with no token; check github_app_api_url", request.URL.Host)
	}
	return answer.Token, nil
}

// assertion returns the JSON Web Token by which the app proves who it is. Its times allow for a clock that is off.
func (a GitHubApp) assertion(now time.Time) (string, error) {
	parsed, _ := ssh.ParseRawPrivateKey(cleanLines(a.PrivateKey))
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return "", network.Errorf(v1alpha1.ReasonInvalidSecret, "github_app_private_key is not an RSA private key; give the .pem file that GitHub generated")
	}
	claims, err := json.Marshal(struct {
		Issuer   string `json:"iss"`
		IssuedAt int64  `json:"iat"`
		Expires  int64  `json:"exp"`
	}{a.ID, now.Add(-time.Minute).Unix(), now.Add(8 * time.Minute).Unix()})
	if err != nil {
		return "", err
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	return signed + "." + encode(signature), err
}
