package keystore

import (
	"crypto/ecdsa"
	"crypto/x509"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Java's keytool wrote both.jks, with a key for CN=master and a trusted certificate for CN=proxy.
const password = "for-tests"

func sample(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/both.jks")
	require.NoError(t, err)
	return data
}

func TestKeysAndCertificatesAreRead(t *testing.T) {
	store, err := Parse(sample(t))
	require.NoError(t, err)
	require.Len(t, store.Trusted, 1)
	assert.Equal(t, "proxy", store.Trusted[0].Subject.CommonName)

	pair, err := store.KeyPair(password)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	require.NoError(t, err)
	assert.Equal(t, "master", leaf.Subject.CommonName)
	assert.True(t, pair.PrivateKey.(*ecdsa.PrivateKey).PublicKey.Equal(leaf.PublicKey))

	_, err = store.KeyPair("another")
	assert.ErrorContains(t, err, "the password does not open")
}

func TestAStoreThatIsCutShortIsRefused(t *testing.T) {
	data := sample(t)
	for size := range len(data) - 20 { // the checksum is not read
		_, err := Parse(data[:size])
		assert.Error(t, err, size)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		store, _ := Parse(data)
		if pair, err := store.KeyPair(password); err == nil {
			assert.NotNil(t, pair.PrivateKey)
			assert.Contains(t, string(data), string(pair.Certificate[0]))
		}
	})
}
