package rpc

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// ServerName is the name that Skein's client expects in every server's certificate.
const ServerName = "skein-internal"

// These name the two files in the user's ConfigFolder. In a container, each name has a dot before it.
const (
	CertificateFile = "skein.crt"
	KeyFile         = "skein.pem"
)

// An Identity is a certificate and its key, in PEM. A server and all its clients share one.
type Identity struct{ Certificate, Key []byte }

// String keeps the key out of logs.
func (Identity) String() string { return "a certificate and its key" }

// ConfigFolder returns where Skein keeps the user's identity and the global driver's address.
func ConfigFolder() (string, error) {
	if folder := os.Getenv("SKEIN_CONFIG"); folder != "" {
		return folder, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".skein"), err
}

// ReadIdentity reads the two files.
func ReadIdentity(certificatePath, keyPath string) (identity Identity, err error) {
	if identity.Certificate, err = os.ReadFile(certificatePath); err == nil {
		identity.Key, err = os.ReadFile(keyPath)
	}
	return identity, err
}

// UsersIdentity reads the identity in ConfigFolder. If the user has none, the error matches fs.ErrNotExist.
func UsersIdentity() (Identity, error) {
	folder, err := ConfigFolder()
	if err != nil {
		return Identity{}, errors.Join(err, os.ErrNotExist)
	}
	return ReadIdentity(filepath.Join(folder, CertificateFile), filepath.Join(folder, KeyFile))
}

// NewIdentity makes a self-signed identity. Its key is RSA, so that Skein's own driver can use it too.
func NewIdentity() (Identity, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Identity{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: ServerName}, DNSNames: []string{ServerName},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(20, 0, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Identity{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return Identity{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

// TLS returns the settings with which a server or a client talks only to other holders of the identity.
// A peer must show that very certificate, and the handshake proves that it has the key. One that the
// certificate has merely signed is refused.
func (i Identity) TLS() (*tls.Config, error) {
	pair, err := tls.X509KeyPair(i.Certificate, i.Key)
	if err != nil {
		return nil, fmt.Errorf("the certificate and key for Skein's protocol cannot be used: %w", err)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"}, ServerName: ServerName,
		// Go's own checks would refuse Skein's certificates, which have their name only as a common name.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !bytes.Equal(state.PeerCertificates[0].Raw, pair.Certificate[0]) {
				return errors.New("the peer has another certificate")
			}
			return nil
		},
	}, nil
}
