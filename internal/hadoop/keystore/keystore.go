// Package keystore reads Java's JKS files, in which Hadoop keeps certificates and private keys.
package keystore

import (
	"bytes"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
)

// ErrNotJKS is a file in another format, such as PKCS #12.
var ErrNotJKS = errors.New("not a JKS key store")

// Store is the content of a JKS file.
type Store struct {
	// Trusted holds the certificates that are stored with no key.
	Trusted []*x509.Certificate
	keys    []keyEntry
}

type keyEntry struct {
	encrypted []byte
	chain     [][]byte
}

// Parse reads a store. It needs no password, which for the file as a whole guards only a closing
// checksum.
//
//	feedfeed | version 2 | count | entries
//	entry: 1 | alias | date (8) | encrypted key | count | certificates
//	       2 | alias | date (8) | certificate
//	certificate: "X.509" | its encoding
func Parse(data []byte) (Store, error) {
	const keyTag, certificateTag = 1, 2
	rest, isJKS := bytes.CutPrefix(data, []byte("\xfe\xed\xfe\xed\x00\x00\x00\x02"))
	if !isJKS {
		return Store{}, ErrNotJKS
	}
	var store Store
	file := reader{rest: rest}
	for count := file.number(); count > 0 && !file.damaged; count-- {
		tag := file.number()
		file.skipText()
		file.take(8)
		switch tag {
		case keyTag:
			entry := keyEntry{encrypted: file.take(file.number())}
			for length := file.number(); length > 0 && !file.damaged; length-- {
				entry.chain = append(entry.chain, file.certificate())
			}
			store.keys = append(store.keys, entry)
		case certificateTag:
			// Java accepts some old roots that Go does not. One of those should not hide the rest.
			if certificate, err := x509.ParseCertificate(file.certificate()); err == nil {
				store.Trusted = append(store.Trusted, certificate)
			}
		default:
			file.damaged = true
		}
	}
	if file.damaged {
		return Store{}, errors.New("the key store is damaged, or cut short")
	}
	return store, nil
}

// reader yields nothing more once it is damaged.
type reader struct {
	rest    cryptobyte.String
	damaged bool
}

func (r *reader) number() (value uint32) {
	r.damaged = r.damaged || !r.rest.ReadUint32(&value)
	return value
}

func (r *reader) take(size uint32) (field []byte) {
	r.damaged = r.damaged || !r.rest.ReadBytes(&field, int(size))
	return field
}

func (r *reader) skipText() {
	r.damaged = r.damaged || !r.rest.ReadUint16LengthPrefixed(new(cryptobyte.String))
}

func (r *reader) certificate() []byte {
	r.skipText()
	return r.take(r.number())
}

// KeyPair returns the store's first private key, with its chain of certificates.
func (s Store) KeyPair(password string) (tls.Certificate, error) {
	if len(s.keys) == 0 || len(s.keys[0].chain) == 0 {
		return tls.Certificate{}, errors.New("the key store holds no private key with a certificate")
	}
	var wrapped struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(s.keys[0].encrypted, &wrapped); err != nil || len(wrapped.Data) < 2*sha1.Size {
		return tls.Certificate{}, errors.New("the key store's private key is damaged")
	}
	plain, opened := decrypt(wrapped.Data, password)
	if !opened {
		return tls.Certificate{}, errors.New("the password does not open the key store's private key")
	}
	key, err := x509.ParsePKCS8PrivateKey(plain)
	return tls.Certificate{Certificate: s.keys[0].chain, PrivateKey: key}, err
}

// decrypt undoes the format's own cipher, whose key stream is a chain of SHA-1 digests of the
// password in UTF-16. The chain starts from the salt.
//
//	salt (20) | encrypted key | SHA-1 of the password and the plain key (20)
func decrypt(data []byte, password string) (plain []byte, opened bool) {
	var secret []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		secret = binary.BigEndian.AppendUint16(secret, unit)
	}
	digest, checksum := [sha1.Size]byte(data), data[len(data)-sha1.Size:]
	plain = bytes.Clone(data[sha1.Size : len(data)-sha1.Size])
	for block := range slices.Chunk(plain, sha1.Size) {
		digest = sha1.Sum(slices.Concat(secret, digest[:]))
		subtle.XORBytes(block, block, digest[:])
	}
	return plain, sha1.Sum(slices.Concat(secret, plain)) == [sha1.Size]byte(checksum)
}
