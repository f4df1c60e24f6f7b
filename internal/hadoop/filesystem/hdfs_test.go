//go:build yarn

package filesystem

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"sync"
	"sync/atomic"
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

// This cluster also has block tokens, transfers encrypted with AES, and the other kind of checksum.
func TestYARNClusterHDFSFailover(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.HDFSHA}, HDFSSettings: []string{
		"dfs.block.access.token.enable=true", "dfs.encrypt.data.transfer=true", "dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding",
		"dfs.checksum.type=CRC32", "dfs.client.use.datanode.hostname=true",
	}})
	checkContract(t, optionsFor(t, cluster), "hdfs:///contract")
	files, _, err := Open(optionsFor(t, cluster), "hdfs:///")
	require.NoError(t, err)
	defer files.Close()
	put(t, files, "/first", "1")
	journal, err := files.Create(t.Context(), "/journal", 0o600)
	require.NoError(t, err)
	_, err = journal.Write([]byte("before "))
	require.NoError(t, err)
	require.NoError(t, journal.Sync())
	assert.Equal(t, "before ", get(t, files, "/journal"))

	checkFrozenNameNode(t, cluster, func() {
		cluster.Activate(t, yarntest.NameNode2) // the first now answers as a standby
	})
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

	checkAbsentDataNode(t, cluster, files)
}

// freezable is a connection whose server, once frozen, hears nothing.
type freezable struct {
	net.Conn
	frozen *atomic.Bool
}

func (c freezable) Write(data []byte) (int, error) {
	if c.frozen.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

// checkFrozenNameNode freezes the first name node for two clients, of which one is connected to it.
// Neither may wait for a time-out to find the second.
func checkFrozenNameNode(t *testing.T, cluster *yarntest.Cluster, failOver func()) {
	options := optionsFor(t, cluster)
	addresses, err := options.Login.Conf.NameNodes("testfs")
	require.NoError(t, err)
	var frozen atomic.Bool
	dial := options.Login.Dial
	options.Login.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil && address == addresses[0] {
			conn = freezable{conn, &frozen}
		}
		return conn, err
	}
	connected, _, err := Open(options, "hdfs:///")
	require.NoError(t, err)
	fresh, _, err := Open(options, "hdfs:///")
	require.NoError(t, err)
	get(t, connected, "/first")

	frozen.Store(true)
	failOver()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	for _, files := range []FS{connected, fresh} {
		_, err := files.Stat(ctx, "/first")
		assert.NoError(t, err)
		assert.NoError(t, files.Close())
	}
}

func checkAbsentDataNode(t *testing.T, cluster *yarntest.Cluster, files FS) {
	unclosed, err := files.Create(t.Context(), "/unclosed", 0o600)
	require.NoError(t, err)
	defer unclosed.Close()
	_, err = unclosed.Write([]byte("synced"))
	require.NoError(t, err)
	require.NoError(t, unclosed.Sync())
	reader, err := files.Open(t.Context(), "/first")
	require.NoError(t, err)
	defer reader.Close()

	cluster.Kill(t, yarntest.DataNode)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		content, err := io.ReadAll(reader)
		assert.NoError(t, err)
		assert.Equal(t, "1", string(content))
	})
	err = Write(t.Context(), files, "/cut", 0o600, func(w io.Writer) error {
		_, err := w.Write([]byte("x"))
		return err
	})
	assert.ErrorIs(t, err, ErrCutOff)
	cluster.Restart(t, yarntest.DataNode)
	waiting.Wait()

	for _, name := range []string{"/unclosed", "/cut"} {
		require.NoError(t, files.Seal(t.Context(), name))
	}
	assert.Equal(t, "synced", get(t, files, "/unclosed")+get(t, files, "/cut"))
}
