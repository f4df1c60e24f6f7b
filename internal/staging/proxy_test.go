package staging_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/keystore"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func onYARN(conf map[string]string) *staging.Manifest {
	return &staging.Manifest{Cluster: site.YARN, HadoopConf: conf}
}

func TestWebProxies(t *testing.T) {
	proxiesOf := func(m *staging.Manifest) string {
		proxies, apart, err := m.WebProxies()
		require.NoError(t, err)
		return fmt.Sprint(proxies, apart)
	}
	conf := map[string]string{
		"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.rm-ids": "a,b",
		"yarn.resourcemanager.hostname.a": "one", "yarn.resourcemanager.hostname.b": "two",
		"yarn.resourcemanager.webapp.address.b": "two-web:8088",
	}
	for _, own := range []string{"", "one:8088"} {
		conf["yarn.web-proxy.address"] = own
		assert.Equal(t, "[http://one:8088 http://two-web:8088] false", proxiesOf(onYARN(conf)))
	}
	conf["yarn.web-proxy.address"], conf["yarn.http.policy"] = "one:9046", "HTTPS_ONLY"
	assert.Equal(t, "[https://one:9046] true", proxiesOf(onYARN(conf)))
	assert.Equal(t, "[] false", proxiesOf(&staging.Manifest{Cluster: "http://127.0.0.1:8088"}))
}

func TestAdministrators(t *testing.T) {
	for text, want := range map[string]records.ACL{
		" * ":          {Users: []string{"*"}},
		" ":            {},
		" ops":         {Groups: []string{"ops"}},
		"a,b ops, dev": {Users: []string{"a", "b"}, Groups: []string{"ops", "dev"}},
	} {
		administrators, enforced := onYARN(map[string]string{"yarn.acl.enable": "true", "yarn.admin.acl": text}).Administrators()
		assert.True(t, enforced)
		assert.Equal(t, want, administrators, text)
	}
	administrators, _ := onYARN(map[string]string{"yarn.acl.enable": "true"}).Administrators()
	assert.Equal(t, []string{"*"}, administrators.Users)
	administrators, enforced := onYARN(map[string]string{"yarn.admin.acl": "a"}).Administrators()
	assert.False(t, enforced)
	assert.Zero(t, administrators)
}

// Java's keytool wrote these stores. The only certificate in trust.jks is that of proxy.jks.
func trackingStore(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", "tracking", name+".jks"))
	require.NoError(t, err)
	return data
}

func giveTrackingKeys(t *testing.T, password string) {
	path := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(path, tokens.Credentials{Secrets: []tokens.Secret{
		{Alias: "yarn.application.am.keystore", Value: trackingStore(t, "master")},
		{Alias: "yarn.application.am.keystore.password", Value: []byte(password)},
		{Alias: "yarn.application.am.truststore", Value: trackingStore(t, "trust")},
	}}.Marshal(), 0o600))
	t.Setenv(tokens.FileVariable, path)
}

func TestTrackingTLSAdmitsOnlyTheProxy(t *testing.T) {
	giveTrackingKeys(t, "for-tests")
	config, err := onYARN(nil).TrackingTLS()
	require.NoError(t, err)
	handshake := func(caller string) error {
		client := &tls.Config{InsecureSkipVerify: true}
		if caller != "" {
			store, err := keystore.Parse(trackingStore(t, caller))
			require.NoError(t, err)
			pair, err := store.KeyPair("for-tests")
			require.NoError(t, err)
			client.Certificates = []tls.Certificate{pair}
		}
		listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
		require.NoError(t, err)
		defer listener.Close()
		near, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		defer near.Close()
		go func() { _ = tls.Client(near, client).Handshake() }()
		far, err := listener.Accept()
		require.NoError(t, err)
		defer far.Close()
		return far.(*tls.Conn).Handshake()
	}
	assert.NoError(t, handshake("proxy"))
	assert.ErrorContains(t, handshake("master"), "not that of YARN's web proxy")
	assert.ErrorContains(t, handshake(""), "didn't provide a certificate")
}

func TestThePageIsPlainWithoutKeysThatTheProxyTrusts(t *testing.T) {
	t.Setenv(tokens.FileVariable, "")
	config, err := onYARN(nil).TrackingTLS()
	require.NoError(t, err)
	assert.Nil(t, config)

	giveTrackingKeys(t, "another")
	config, err = onYARN(map[string]string{"yarn.web-proxy.address": "proxy:9046"}).TrackingTLS()
	require.NoError(t, err)
	assert.Nil(t, config)
	_, err = onYARN(nil).TrackingTLS()
	assert.ErrorContains(t, err, "keys for the tracking page: the password does not open")
}
