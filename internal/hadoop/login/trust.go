package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/keystore"
)

const (
	caVariable       = "BOBBIN_CA_FILE"
	handshakeTimeout = 30 * time.Second
)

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

func parseJKS(data []byte) ([]*x509.Certificate, error) {
	store, err := keystore.Parse(data)
	if errors.Is(err, keystore.ErrNotJKS) {
		return nil, errors.New("neither PEM certificates nor a JKS trust store: convert it with `keytool -list -rfc`")
	}
	return store.Trusted, err
}

// dialTLS returns a function that connects to a server and verifies its certificate.
func (l *Login) dialTLS(roots *x509.CertPool) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		plain, err := l.options.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		secured := tls.Client(plain, &tls.Config{
			ServerName: host,
			// This turns off only Go's own verification, which cannot be made to read a CN.
			InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if err := verifyServer(state.PeerCertificates, host, roots); err != nil {
					return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
				}
				return nil
			},
		})
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			plain.Close()
			return nil, err
		}
		return secured, nil
	}
}

// verifyServer checks a server's chain of certificates, and that the first is for host. Hadoop's
// clients accept the host's name in the common name (CN), and so many sites have it only there.
// The CN counts if the certificate lists no host names.
func verifyServer(sent []*x509.Certificate, host string, roots *x509.CertPool) error {
	leaf, intermediates := sent[0], x509.NewCertPool()
	for _, certificate := range sent[1:] {
		intermediates.AddCert(certificate)
	}
	chains, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	if err != nil {
		return err
	}
	if err := leaf.VerifyHostname(host); err == nil || len(leaf.DNSNames) > 0 {
		return err
	}
	name := leaf.Subject.CommonName
	byCN := &x509.Certificate{DNSNames: []string{name}, IPAddresses: []net.IP{net.ParseIP(name)}}
	if byCN.VerifyHostname(host) != nil {
		return fmt.Errorf("the certificate is for %q, not %s: reach the server by that name", name, host)
	}
	// Verify has not held the CN to the names that an authority is limited to.
	if !slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool { return !slices.ContainsFunc(chain, limitsNames) }) {
		return fmt.Errorf("the certificate has %s only as its CN, and its authority may sign only certain names: reissue it with a subject alternative name", host)
	}
	return nil
}

func limitsNames(authority *x509.Certificate) bool {
	return len(authority.PermittedDNSDomains)+len(authority.ExcludedDNSDomains)+len(authority.PermittedIPRanges)+len(authority.ExcludedIPRanges) > 0
}
