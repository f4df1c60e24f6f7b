//go:build yarn

package filesystem

import (
	"crypto/rand"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func optionsFor(t *testing.T, cluster *yarntest.Cluster) Options {
	hadoop, err := conf.Load(cluster.ConfDir)
	require.NoError(t, err)
	dialer := net.Dialer{Timeout: 10 * time.Second}
	return Options{Login: login.Options{Conf: hadoop, Logger: hclog.NewNullLogger(), Dial: dialer.DialContext}, RetryFor: 2 * time.Minute}
}

func TestYARNClusterHDFS(t *testing.T) {
	checkContract(t, optionsFor(t, yarntest.Shared(t)), "hdfs:///tmp/contract-"+rand.Text())
}

func TestYARNClusterHDFSFailover(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.HDFSHA}})
	files, _, err := Open(optionsFor(t, cluster), "hdfs:///")
	require.NoError(t, err)
	defer files.Close()
	put(t, files, "/first", "1")
	journal, err := files.Create(t.Context(), "/journal", 0o600)
	require.NoError(t, err)
	_, err = journal.Write([]byte("before "))
	require.NoError(t, err)
	require.NoError(t, journal.Sync())

	cluster.Activate(t, yarntest.NameNode2) // the first now answers as a standby
	put(t, files, "/second", "2")
	cluster.Kill(t, yarntest.NameNode2) // and now the one in use is dead
	cluster.Activate(t, yarntest.NameNode1)
	assert.Equal(t, "12", get(t, files, "/first")+get(t, files, "/second"))

	_, err = journal.Write([]byte("after"))
	require.NoError(t, err)
	require.NoError(t, journal.Sync())
	require.NoError(t, files.Seal(t.Context(), "/journal"))
	assert.Equal(t, "before after", get(t, files, "/journal"))
	assert.Error(t, journal.Close())
}
