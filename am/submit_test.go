package am_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// stagingCluster starts a cluster that runs no process, and returns a func that lists the
// applications with a staging folder.
func stagingCluster(t *testing.T, wrap func(http.Handler) http.Handler) (*rmclient.Client, func() []string) {
	dir := t.TempDir()
	embedded, err := cluster.Start(cluster.Options{
		Dir: dir, NoProcesses: true, Wrap: wrap, Nodes: cluster.Uniform(1, records.Resource{MemoryMiB: 8192, VCores: 8}),
	})
	require.NoError(t, err)
	t.Cleanup(func() { embedded.Close() })
	rm, err := rmclient.New(rmclient.Options{Cluster: embedded.URL, Secret: embedded.Secret})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	return rm, func() (ids []string) {
		entries, _ := os.ReadDir(filepath.Join(dir, "staging", "applications"))
		for _, entry := range entries {
			ids = append(ids, entry.Name())
		}
		return ids
	}
}

func TestSubmitSweepsAfterEndedApplications(t *testing.T) {
	rm, staged := stagingCluster(t, nil)
	submit := func() records.ApplicationID {
		id, err := am.Submit(t.Context(), rm, am.Application{})
		require.NoError(t, err)
		return id
	}
	killed, alive := submit(), submit()
	require.NoError(t, rm.Kill(t.Context(), killed, ""))
	latest := submit()
	assert.Equal(t, []string{alive.String(), latest.String()}, staged())

	report, err := rm.Application(t.Context(), latest)
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Base(os.Args[0]), "BOBBIN"}, []string{report.Name, report.Type})
}

func TestAnInterruptedSubmitLeavesNothingRunning(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	rm, staged := stagingCluster(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			if r.Method == http.MethodPost && r.ContentLength > 0 && ctx.Err() == nil && !strings.HasSuffix(r.URL.Path, "new-application") {
				interrupt() // the submission has been applied, and its reply not yet flushed
				<-r.Context().Done()
			}
		})
	})
	_, err := am.Submit(ctx, rm, am.Application{})
	require.ErrorIs(t, err, context.Canceled)
	reports, err := rm.Applications(t.Context(), records.ApplicationFilter{})
	require.NoError(t, err)
	require.Len(t, reports, 1)
	assert.Equal(t, records.ApplicationKilled, reports[0].State)
	assert.Empty(t, staged())
}

func TestSubmitReportsEveryFaultBeforeCallingTheCluster(t *testing.T) {
	rm, _ := stagingCluster(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("unexpected call of %s", r.URL) })
	})
	_, err := am.Submit(t.Context(), rm, am.Application{
		Program: t.TempDir(), Env: map[string]string{"A=B": ""}, Files: []am.File{{Name: "data", Source: "no-such-file"}},
	})
	require.ErrorIs(t, err, records.ErrInvalid)
	for _, fault := range []string{"A=B", "no-such-file", "not a regular file"} {
		assert.ErrorContains(t, err, fault)
	}
}

func TestAnUnmanagedMasterShipsFilesUntilItEnds(t *testing.T) {
	rm, staged := stagingCluster(t, nil)
	m, err := am.Unmanaged(t.Context(), rm, am.Application{Files: []am.File{{Name: "data", Content: []byte("four")}}}, am.Options{})
	require.NoError(t, err)
	file, err := m.File("data")
	require.NoError(t, err)
	assert.EqualValues(t, 4, file.Size)
	_, err = m.File("other")
	assert.ErrorIs(t, err, records.ErrNotFound)
	_, err = m.Program()
	assert.ErrorIs(t, err, records.ErrNotFound)

	assert.Len(t, staged(), 1)
	require.NoError(t, m.Close())
	assert.Empty(t, staged())
}

func TestConnectOutsideAContainerSaysWhatToDo(t *testing.T) {
	_, err := am.Connect(t.Context(), am.Options{})
	assert.ErrorIs(t, err, am.ErrNotSubmitted)
	assert.ErrorContains(t, err, "bobbin run --master")
}
