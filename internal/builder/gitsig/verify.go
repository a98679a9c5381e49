package gitsig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const (
	pgpStart = "-----BEGIN PGP SIGNATURE-----"
	sshStart = "-----BEGIN SSH SIGNATURE-----"
	// x509Start begins what gpgsm and gitsign make.
	x509Start = "-----BEGIN SIGNED MESSAGE-----"
	// sshNamespace keeps a signature that was made for another purpose from counting.
	sshNamespace = "git"
)

var (
	// ErrUnsigned is an object that has no signature. Any other error is one whose signature does not count.
	ErrUnsigned = errors.New("it is not signed")

	errAltered = errors.New("its signature does not match its content")
)

// VerifyCommit checks a commit object. Its signature covers its files, its submodules' commits and its history.
func (k *Keyring) VerifyCommit(commit []byte) error {
	var payload, signature []byte
	inHeader, inSignature := true, false
	for line := range bytes.Lines(commit) {
		inHeader = inHeader && line[0] != '\n'
		inSignature = inHeader && (bytes.HasPrefix(line, []byte("gpgsig ")) || inSignature && line[0] == ' ')
		if inSignature {
			_, text, _ := bytes.Cut(line, []byte(" "))
			signature = append(signature, text...)
		} else {
			payload = append(payload, line...)
		}
	}
	return k.verify(payload, signature)
}

// VerifyTag checks a tag object of a commit, and returns the name that was signed. The caller compares that with the
// name it asked for, since a server could offer an old release under a new one's.
func (k *Keyring) VerifyTag(tag []byte, commit string) (name string, err error) {
	end := len(tag)
	if last := max(lineStart(tag, pgpStart), lineStart(tag, sshStart), lineStart(tag, x509Start)); last > 0 {
		end = last
	}
	if err := k.verify(tag[:end], tag[end:]); err != nil {
		return "", err
	}
	rest, ok := bytes.CutPrefix(tag[:end], fmt.Appendf(nil, "object %s\ntype commit\ntag ", commit))
	if !ok {
		return "", errors.New("it was signed for another object than this commit")
	}
	signed, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(signed), nil
}

// lineStart returns the offset of the last line, after the first, that starts with prefix, or else zero.
func lineStart(data []byte, prefix string) int { return bytes.LastIndex(data, []byte("\n"+prefix)) + 1 }

func (k *Keyring) verify(payload, signature []byte) error {
	switch {
	case len(signature) == 0:
		return ErrUnsigned
	case bytes.HasPrefix(signature, []byte(pgpStart)):
		return k.verifyPGP(payload, signature)
	case bytes.HasPrefix(signature, []byte(sshStart)):
		return k.verifySSH(payload, signature)
	}
	return errors.New("its signature is neither OpenPGP nor SSH")
}

func (k *Keyring) verifyPGP(payload, signature []byte) error {
	_, err := openpgp.CheckArmoredDetachedSignature(k.pgp, bytes.NewReader(payload), bytes.NewReader(signature), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Errorf("it is signed by the OpenPGP key %s, which is not listed", issuerOf(signature))
	case errors.Is(err, pgperrors.ErrKeyExpired), errors.Is(err, pgperrors.ErrKeyRevoked):
		return fmt.Errorf("it is signed by the OpenPGP key %s, which has expired or is revoked", issuerOf(signature))
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return errors.New("its signature has expired, or is dated in the future")
	}
	return errAltered
}

// issuerOf names the key that an OpenPGP signature claims to be made with.
func issuerOf(signature []byte) string {
	if block, err := armor.Decode(bytes.NewReader(signature)); err == nil {
		first, _ := packet.Read(block.Body)
		if parsed, ok := first.(*packet.Signature); ok && parsed.IssuerKeyId != nil {
			return fmt.Sprintf("%016X", *parsed.IssuerKeyId)
		}
	}
	return "of no name"
}

func (k *Keyring) verifySSH(payload, armored []byte) error {
	signature, err := sshsig.Unarmor(armored)
	if err != nil {
		return errAltered
	}
	signer := ssh.FingerprintSHA256(signature.PublicKey)
	i := slices.IndexFunc(k.ssh, func(key ssh.PublicKey) bool { return ssh.FingerprintSHA256(key) == signer })
	if i < 0 {
		return fmt.Errorf("it is signed by the SSH key %s, which is not listed", signer)
	}
	if sshsig.Verify(bytes.NewReader(payload), signature, k.ssh[i], signature.HashAlgorithm, sshNamespace) != nil {
		return errAltered
	}
	return nil
}
