//go:build (yarn || yarnmatrix) && unix

package master_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// hdfsSite is a private cluster, with clients that stage in a given folder.
type hdfsSite struct {
	*yarntest.Cluster
	rm      *rmclient.Client
	options filesystem.Options
	files   filesystem.FS
}

func stagingIn(t *testing.T, cluster *yarntest.Cluster, folder string) hdfsSite {
	cluster.Setenv(t)
	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, Staging: folder})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	options := filesystem.Options{Login: site.Config(rm.Options()).Login(), RetryFor: 10 * time.Second}
	return hdfsSite{cluster, rm, options, openHDFS(t, options)}
}

func openHDFS(t *testing.T, options filesystem.Options) filesystem.FS {
	files, _, err := filesystem.Open(options, "/")
	require.NoError(t, err)
	t.Cleanup(func() { files.Close() })
	return files
}

// shell runs Hadoop's own `hadoop fs`, and returns what it prints.
func (s hdfsSite) shell(t *testing.T, args ...string) []byte {
	var stderr bytes.Buffer
	java := s.Java(append([]string{"org.apache.hadoop.fs.FsShell"}, args...)...)
	java.Stderr = &stderr
	output, err := java.Output()
	require.NoError(t, err, stderr.String())
	return output
}

// exchangeWithJava checks that each of Bobbin and Java reads what the other writes in a folder. It
// returns the content of the files, which are named ours and theirs.
func (s hdfsSite) exchangeWithJava(t *testing.T, folder string) []byte {
	content := make([]byte, 9<<20+12345)
	rand.Read(content)
	local := filepath.Join(t.TempDir(), "content")
	require.NoError(t, os.WriteFile(local, content, 0o600))
	s.shell(t, "-put", local, folder+"/theirs")
	assertContent(t, s.files, folder+"/theirs", content)
	require.NoError(t, filesystem.Write(t.Context(), s.files, folder+"/ours", 0o644, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	assert.True(t, bytes.HasSuffix(s.shell(t, "-cat", folder+"/ours"), content), "Java reads something else")
	return content
}

func assertContent(t *testing.T, files filesystem.FS, name string, want []byte) {
	t.Helper()
	got, err := filesystem.ReadFile(t.Context(), files, name)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got), "%s: read %d bytes, wrote %d", name, len(got), len(want))
}

// startJournal leaves a file open, with one line synced.
func startJournal(t *testing.T, files filesystem.FS, name string) filesystem.Writer {
	journal, err := files.Create(t.Context(), name, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { journal.Close() })
	require.NoError(t, addLine(journal, "one"))
	return journal
}

func addLine(journal filesystem.Writer, line string) error {
	if _, err := io.WriteString(journal, line+"\n"); err != nil {
		return err
	}
	return journal.Sync()
}

// runUntilAggregated runs a job, and waits until only HDFS has its logs. The function that it
// returns checks that they can be read.
func (s hdfsSite) runUntilAggregated(t *testing.T) (check func(*testing.T)) {
	a := submit(t, s.rm, "services:\n  talker: {SIZE, script: echo said on a node}")
	require.Equal(t, records.Succeeded, a.result().FinalStatus)
	require.Eventually(t, func() bool {
		onNodes, err := filepath.Glob(filepath.Join(s.Dir, "nm*", "logs", a.id.String()))
		return err == nil && len(onNodes) == 0
	}, 2*time.Minute, 100*time.Millisecond, "the nodes should delete what they have aggregated")
	return func(t *testing.T) {
		nm := nmclient.New(s.rm, nmclient.Options{})
		defer nm.Close()
		var output bytes.Buffer
		application := logs.Open(logs.Cluster{Site: site.Config(s.rm.Options()), RM: s.rm, NM: nm}, a.id)
		defer application.Close()
		require.NoError(t, application.Stream(t.Context(), logs.Options{
			Missing: func(err error) { assert.NoError(t, err) },
			Write:   func(chunk logs.Chunk) error { output.Write(chunk.Data); return nil },
		}))
		assert.Contains(t, output.String(), "said on a node\n")
	}
}

// checkDeadDataNode kills one data node of three, under a running master and some open files.
func (s hdfsSite) checkDeadDataNode(t *testing.T, folder string) {
	running := submit(t, s.rm, "services:\n  sleeper: {SIZE, script: sleep 600}")
	require.NoError(t, running.Put(running.ctx, "before", nil))
	segments := s.journalSegments(t, running.id)
	require.NoError(t, s.files.MkdirAll(t.Context(), folder))
	closing, orphan := startJournal(t, s.files, folder+"/closing"), startJournal(t, s.files, folder+"/orphan")
	checkReplacements := s.startPairs(t, folder)

	s.Kill(t, yarntest.DataNode2)

	t.Run("a running master keeps its journal", func(t *testing.T) {
		require.NoError(t, running.Put(running.ctx, "after", []byte("the death")))
		assert.Equal(t, segments, s.journalSegments(t, running.id))
		saved, err := filesystem.ReadFile(t.Context(), s.files, segments[len(segments)-1])
		require.NoError(t, err)
		assert.Contains(t, string(saved), "after")
	})
	t.Run("a file is closed", func(t *testing.T) {
		require.NoError(t, closing.Close())
		assertContent(t, s.files, folder+"/closing", []byte("one\n"))
	})
	t.Run("a spare node joins the pipeline", checkReplacements)
	t.Run("a file is sealed", func(t *testing.T) {
		require.NoError(t, s.files.Seal(t.Context(), folder+"/orphan"))
		assert.Error(t, addLine(orphan, "late"))
		assertContent(t, s.files, folder+"/orphan", []byte("one\n"))
	})
	t.Run("a program is uploaded, and its master replaced", func(t *testing.T) {
		masterIsKilled(t, stagingIn(t, s.Cluster, folder+"/staging").rm)
	})
}

func (s hdfsSite) journalSegments(t *testing.T, id records.ApplicationID) (names []string) {
	folder := s.rm.Options().Staging + "/applications/" + id.String()
	entries, err := s.files.List(t.Context(), folder)
	require.NoError(t, err)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".jsonl" {
			names = append(names, folder+"/"+entry.Name())
		}
	}
	require.NotEmpty(t, names)
	return names
}

// startPairs opens files of two replicas, so that the third node is a spare. Of so many, some are all
// but sure to be on the node that dies.
func (s hdfsSite) startPairs(t *testing.T, folder string) (check func(*testing.T)) {
	options := s.options
	options.Login.Conf = maps.Clone(options.Login.Conf)
	options.Login.Conf["dfs.replication"] = "2"
	options.Login.Conf["dfs.client.block.write.replace-datanode-on-failure.policy"] = "ALWAYS"
	files, journals := openHDFS(t, options), map[string]filesystem.Writer{}
	for i := range 10 {
		name := fmt.Sprint(folder, "/pair", i)
		journals[name] = startJournal(t, files, name)
	}
	return func(t *testing.T) {
		for name, journal := range journals {
			require.NoError(t, addLine(journal, "two "+name))
			assertContent(t, files, name, []byte("one\ntwo "+name+"\n"))
			for _, node := range []yarntest.Daemon{yarntest.DataNode, yarntest.DataNode3} {
				assert.Contains(t, s.openReplicas(t, node), "one\ntwo "+name+"\n", node)
			}
		}
	}
}

// openReplicas returns what a data node has on disk of each block that is being written.
func (s hdfsSite) openReplicas(t *testing.T, node yarntest.Daemon) (contents []string) {
	names, err := filepath.Glob(filepath.Join(s.Dir, string(node), "current", "*", "current", "rbw", "blk_*[0-9]"))
	require.NoError(t, err)
	for _, name := range names {
		if content, err := os.ReadFile(name); err == nil { // The block may have been finished meanwhile.
			contents = append(contents, string(content))
		}
	}
	return contents
}
