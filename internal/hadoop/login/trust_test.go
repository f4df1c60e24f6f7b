package login

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
)

// issue signs a certificate. With no issuer, it signs itself.
func issue(t *testing.T, name string, template x509.Certificate, issuer *tls.Certificate) *tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: name}, template.IsCA
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, public, issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(encoded)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: append([][]byte{encoded}, issuer.Certificate...), Leaf: leaf, PrivateKey: key}
}

func TestACertificateWithOnlyACNIsHeldToItsChainAndName(t *testing.T) {
	root := issue(t, "root", x509.Certificate{IsCA: true}, nil)
	middle := issue(t, "middle", x509.Certificate{IsCA: true}, root)
	limited := issue(t, "limited", x509.Certificate{IsCA: true, PermittedDNSDomains: []string{"other.test"}}, root)
	path := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), 0o600))
	t.Setenv(caVariable, path)

	var plain x509.Certificate
	for name, test := range map[string]struct {
		certificate *tls.Certificate
		host, want  string
	}{
		"the name":               {issue(t, "RM.site.test", plain, middle), "rm.site.test", ""},
		"a wildcard":             {issue(t, "*.site.test", plain, root), "rm.site.test", ""},
		"an address":             {issue(t, "127.0.0.1", plain, root), "127.0.0.1", ""},
		"beside an address":      {issue(t, "rm", x509.Certificate{IPAddresses: []net.IP{net.IPv6loopback}}, root), "rm", ""},
		"another name":           {issue(t, "nm.site.test", plain, root), "rm.site.test", `is for "nm.site.test", not rm.site.test`},
		"another address":        {issue(t, "127.0.0.2", plain, root), "127.0.0.1", "not 127.0.0.1"},
		"no name":                {issue(t, "", plain, root), "127.0.0.1", "not 127.0.0.1"},
		"a wildcard's parent":    {issue(t, "*.site.test", plain, root), "site.test", "not site.test"},
		"other names are listed": {issue(t, "rm", x509.Certificate{DNSNames: []string{"nm"}}, root), "rm", "valid for nm, not rm"},
		"no authority":           {issue(t, "rm", plain, nil), "rm", "set BOBBIN_CA_FILE"},
		"a limited authority":    {issue(t, "rm.site.test", plain, limited), "rm.site.test", "may sign only certain names"},
		"expired":                {issue(t, "rm", x509.Certificate{NotAfter: time.Now().Add(-time.Hour)}, root), "rm", "expired"},
		"for clients":            {issue(t, "rm", x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, root), "rm", "key usage"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.TLS = &tls.Config{Certificates: []tls.Certificate{*test.certificate}}
			server.StartTLS()
			defer server.Close()
			l := newLogin(Options{User: "u"})
			l.options.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
			}
			status, _, err := get(t, l, "https://"+test.host+"/")
			if test.want == "" {
				require.NoError(t, err)
				assert.Equal(t, http.StatusNotFound, status)
			} else {
				assert.ErrorIs(t, err, ipc.ErrLogin)
				assert.ErrorContains(t, err, test.want)
			}
		})
	}
}
