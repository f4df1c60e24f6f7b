package login

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
)

const caVariable = "BOBBIN_CA_FILE"

// trustedRoots returns the system's authorities and the site's own. Those are in the file that
// caVariable names, or else in the trust store of Hadoop's own clients.
func (l *Login) trustedRoots() (*x509.CertPool, error) {
	named, store := os.Getenv(caVariable), l.conf.Get("ssl.client.truststore.location", "")
	if named == "" && store == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if named != "" {
		if err := addRoots(roots, named); err != nil {
			return nil, fmt.Errorf("%s: %w", caVariable, err)
		}
	} else if err := addRoots(roots, store); err != nil {
		// The system's authorities may be enough. If not, the handshake's error says what to set.
		l.options.Logger.Debug("cannot use Hadoop's trust store", "error", err)
	}
	return roots, nil
}

func addRoots(roots *x509.CertPool, path string) error {
	data, err := os.ReadFile(path)
	if err != nil || roots.AppendCertsFromPEM(data) {
		return err
	}
	certificates, err := parseJKS(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, certificate := range certificates {
		roots.AddCert(certificate)
	}
	return nil
}

// parseJKS reads a Java key store that holds only certificates. Its password guards nothing but a
// closing checksum, so none is needed.
//
//	feedfeed | version 2 | count | entries
//	entry: tag 2 | alias | date (8) | "X.509" | certificate
func parseJKS(data []byte) ([]*x509.Certificate, error) {
	rest, isJKS := bytes.CutPrefix(data, []byte("\xfe\xed\xfe\xed\x00\x00\x00\x02"))
	if !isJKS || len(rest) < 4 {
		return nil, errors.New("neither PEM certificates nor a JKS trust store: convert it with `keytool -list -rfc`")
	}
	count, rest := binary.BigEndian.Uint32(rest), rest[4:]
	var certificates []*x509.Certificate
	for range count {
		entry, isCertificate := bytes.CutPrefix(rest, []byte{0, 0, 0, 2})
		_, entry = cutSized(entry, 2)
		if !isCertificate || len(entry) < 8 {
			return nil, errors.New("the trust store is damaged, or holds private keys")
		}
		_, entry = cutSized(entry[8:], 2)
		var encoded []byte
		if encoded, rest = cutSized(entry, 4); encoded == nil {
			return nil, errors.New("the trust store is cut short")
		}
		// Java accepts some old roots that Go does not. One of those should not hide the rest.
		if certificate, err := x509.ParseCertificate(encoded); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates, nil
}

// cutSized splits off a field that follows its length. Both results are nil if data is too short.
func cutSized(data []byte, lengthSize int) (field, rest []byte) {
	if len(data) < lengthSize {
		return nil, nil
	}
	var size uint64
	for _, digit := range data[:lengthSize] {
		size = size<<8 | uint64(digit)
	}
	if data = data[lengthSize:]; size > uint64(len(data)) {
		return nil, nil
	}
	return data[:size], data[size:]
}
