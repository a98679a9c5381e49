// Package gitsig checks the OpenPGP and SSH signatures of git commits and tags against given public keys. It reads
// objects as git hashed them, and runs no program.
package gitsig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"
)

const pgpKeyStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// Keyring holds the keys whose signatures count.
type Keyring struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

// Add reads armored OpenPGP public keys, or SSH public keys as in a .pub file, a line each. A line may start with
// whose key it is, as in git's allowed signers file. Errors quote nothing of the text.
func (k *Keyring) Add(text string) error {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	before, blocks, isPGP := strings.Cut(text, pgpKeyStart)
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return errors.New("it is a private key; replace it with its public key, and treat it as leaked")
	case !isPGP:
		return k.addSSH(text)
	case strings.TrimSpace(before) != "":
		return errors.New("it has text before its OpenPGP key; remove that, or make it an entry of its own")
	}
	for block := range strings.SplitSeq(blocks, pgpKeyStart) {
		keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(pgpKeyStart + block))
		if err != nil || len(keys) == 0 {
			return errors.New("its OpenPGP key cannot be read; give all that gpg --armor --export prints")
		}
		k.pgp = append(k.pgp, keys...)
	}
	return nil
}

func (k *Keyring) addSSH(text string) error {
	had := len(k.ssh)
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		restricts := func(option string) bool { return strings.Contains(option, "=") || option == "cert-authority" }
		if _, isCertificate := key.(*ssh.Certificate); err != nil || isCertificate || slices.ContainsFunc(options, restricts) {
			return fmt.Errorf("line %d is not a plain public key; give the line of an SSH .pub file with no options, or what gpg --armor --export prints", i+1)
		}
		k.ssh = append(k.ssh, key)
	}
	if len(k.ssh) == had {
		return errors.New("it holds no key; give the line of an SSH .pub file, or what gpg --armor --export prints")
	}
	return nil
}
