package staging

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// CertificateName is the host name in every master's certificate. The certificate is made before
// anyone knows where the master will run, so clients pin it, or ask for this name.
const CertificateName = "bobbin-master"

// Identity is how an application's master and its clients know each other.
type Identity struct {
	// Secret is the owner's bearer credential.
	Secret string `json:"secret"`
	// Certificate and Key are the master's, in PEM.
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// NewIdentity makes a fresh secret and a self-signed certificate.
func NewIdentity() (Identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Identity{}, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: CertificateName},
		DNSNames: []string{CertificateName},
		// It is trusted only while the application lives, so its dates need not bound anything.
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(20, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Identity{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Identity{}, err
	}
	return Identity{
		Secret:      rand.Text(),
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}, nil
}

// KeyPair returns the certificate for the master's server.
func (i Identity) KeyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(i.Certificate), []byte(i.Key))
}

// CredentialOf returns the bearer credential of one container. It is the container's id and a code
// that only a holder of Secret can make, so every attempt can check it without keeping a list.
func (i Identity) CredentialOf(container records.ContainerID) string {
	code := hmac.New(sha256.New, []byte(i.Secret))
	code.Write([]byte(container.String()))
	return fmt.Sprintf("%s.%x", container, code.Sum(nil))
}

// ContainerOf reports whether a credential came from CredentialOf, and for which container.
func (i Identity) ContainerOf(credential string) (container records.ContainerID, genuine bool) {
	id, _, _ := strings.Cut(credential, ".")
	container, err := records.ParseContainerID(id)
	return container, err == nil && hmac.Equal([]byte(credential), []byte(i.CredentialOf(container)))
}
