package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// OCIStorage is the content of a Secret of [v1alpha1.OCIStorageSecretType].
type OCIStorage struct {
	// Pull is the part that agents get.
	Pull PullAccess
	// Username and Password may write, and never leave the hub.
	Username, Password string
}

// ParseOCIStorage reads such a Secret. Its errors quote nothing of it.
func ParseOCIStorage(secret *corev1.Secret) (OCIStorage, error) {
	if secret.Type != v1alpha1.OCIStorageSecretType {
		return OCIStorage{}, fmt.Errorf("its type is not %s; create it again with that type", v1alpha1.OCIStorageSecretType)
	}
	var faults []error
	// A value that was read from a file ends with that file's last line end.
	value := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	flag := func(key string) bool {
		set, err := strconv.ParseBool(cmp.Or(value(key), "false"))
		if err != nil {
			faults = append(faults, fmt.Errorf("its key %s is neither true nor false; correct it", key))
		}
		return set
	}
	storage := OCIStorage{Username: value("username"), Password: value("password"), Pull: PullAccess{
		Reference: strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(value("reference")), "oci://"), "/"),
		Username:  value("agentUsername"), Password: value("agentPassword"), CA: value("cacerts"),
		PlainHTTP: flag("basicHTTP"), InsecureSkipTLS: flag("insecureSkipTLS") || flag("insecure"),
	}}
	if storage.Pull.Reference == "" {
		faults = append(faults, errors.New("it has no key reference; set that to the registry, as HOST or HOST/PREFIX"))
	}
	if storage.Pull.PlainHTTP {
		storage.Pull.CA, storage.Pull.InsecureSkipTLS = "", false
	}
	return storage, cmp.Or(faults...)
}
