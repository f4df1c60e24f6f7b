package staging

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVersion1ManifestIsFoundFromAnyFolder(t *testing.T) {
	data, err := os.ReadFile("testdata/application-v1.json")
	require.NoError(t, err)
	work := t.TempDir()
	write(t, filepath.Join(work, Dir, manifestName), string(data))

	t.Setenv("PATH", "/bin")
	_, err = Current()
	require.ErrorIs(t, err, ErrNotShipped)

	t.Setenv("PATH", "/bin"+string(filepath.ListSeparator)+filepath.Join(work, Dir))
	m, err := Current()
	require.NoError(t, err)
	assert.Equal(t, "hdfs://main/user/alice/.bobbin", m.Site().Staging)
	assert.Equal(t, "alice", m.Site().User)
	assert.Equal(t, "not-a-real-secret", m.Secret)
	assert.EqualValues(t, 1700000000123, m.Program.Modified.UnixMilli())
	assert.True(t, m.Files["env"].Archive)
	assert.Equal(t, "manifest of application_1700000000000_0007", fmt.Sprint(m))
}

func TestNewerAndDamagedManifestsAreRefused(t *testing.T) {
	_, err := parseManifest([]byte(`{"version": 3, "files": []}`))
	assert.ErrorContains(t, err, "has version 3")
	_, err = parseManifest([]byte(`{"version": 1`))
	assert.ErrorContains(t, err, "damaged")
}

func TestEachIdentityVouchesForItselfAlone(t *testing.T) {
	one, err := NewIdentity()
	require.NoError(t, err)
	other, err := NewIdentity()
	require.NoError(t, err)
	assert.NotEqual(t, one.Secret, other.Secret)

	pair, err := one.KeyPair()
	require.NoError(t, err)
	verify := func(trusted Identity) error {
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM([]byte(trusted.Certificate)))
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: CertificateName})
		return err
	}
	assert.NoError(t, verify(one))
	assert.Error(t, verify(other))
}

func TestReportDelayFollowsTheNodesHeartbeat(t *testing.T) {
	const key = "yarn.resourcemanager.nodemanagers.heartbeat-interval-"
	assert.Zero(t, (&Manifest{Cluster: "http://127.0.0.1:1"}).ReportDelay())
	for want, settings := range map[time.Duration]map[string]string{
		1500 * time.Millisecond: {key + "max-ms": "9000"},
		3500 * time.Millisecond: {key + "ms": "3000"},
		9500 * time.Millisecond: {key + "max-ms": "9000", key + "scaling-enable": "true"},
	} {
		assert.Equal(t, want, (&Manifest{Cluster: "yarn", HadoopConf: settings}).ReportDelay())
	}
}
