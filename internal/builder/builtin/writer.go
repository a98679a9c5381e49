package builtin

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	connectTimeout = 15 * time.Second
	// answerTimeout outlasts a collection, during which builders wait.
	answerTimeout = 5 * time.Minute
)

// Writer is a builder's way into the registry. Whatever host an artifact's name has, it connects to the writers' port,
// with no proxy. It reads the registry's Secret for each new connection and login, and so follows any change.
type Writer struct {
	hub                client.Reader
	namespace, address string
	transport          *http.Transport
}

// NewWriter returns a Writer for the port at address, HOST:PORT. hub must not read from a cache.
func NewWriter(hub client.Reader, namespace, address string) *Writer {
	w := &Writer{hub: hub, namespace: namespace, address: address}
	w.transport = &http.Transport{DialTLSContext: w.dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, ResponseHeaderTimeout: answerTimeout}
	return w
}

// Options returns what a registry client needs.
func (w *Writer) Options() registry.Options {
	// The transport checks the certificate. InsecureSkipTLS only keeps the client from reaching loopback in plain.
	return registry.Options{Transport: w.transport, InsecureSkipTLS: true, Credentials: func(ctx context.Context, _ string) (registry.Credential, error) {
		password, err := w.value(ctx, writePasswordKey)
		return registry.Credential{Username: writerUser, Password: string(password)}, err
	}}
}

// StoreID returns a text that changes when the registry has lost its content.
func (w *Writer) StoreID(ctx context.Context) (string, error) {
	return w.ask(ctx, http.MethodGet, storeIDPath)
}

// Repositories lists the registry's, each as NAMESPACE/NAME.
func (w *Writer) Repositories(ctx context.Context) ([]string, error) {
	list, err := w.ask(ctx, http.MethodGet, repositoriesPath)
	return strings.Fields(list), err
}

// Remove deletes a repository, with all that it holds, unless it has been used since [Writer.Repositories] listed it.
func (w *Writer) Remove(ctx context.Context, path string) error {
	_, err := w.ask(ctx, http.MethodDelete, repositoriesPath+path)
	return err
}

func (w *Writer) ask(ctx context.Context, method, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	password, err := w.value(ctx, writePasswordKey)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+w.address+path, nil)
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(writerUser, string(password))
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the built-in registry answered %s: %s", response.Status, bytes.TrimSpace(answer))
	}
	return string(answer), err
}

func (w *Writer) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ca, err := w.value(ctx, caKey)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: writerName, MinVersion: tls.VersionTLS13}}
	return dialer.DialContext(ctx, network, w.address)
}

func (w *Writer) value(ctx context.Context, key string) ([]byte, error) {
	secret, err := readSecret(ctx, w.hub, w.namespace)
	if err == nil && len(secret.Data[key]) == 0 {
		err = fmt.Errorf("the built-in registry has not filled in the Secret %s/%s; see why the Deployment fleet-registry does not run",
			w.namespace, protocol.BuiltInRegistrySecret)
	}
	return secret.Data[key], err
}
