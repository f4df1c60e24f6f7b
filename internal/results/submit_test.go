package results

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
)

func TestAFolderIsInUseUntilItsSubmitAndItsApplicationHaveEnded(t *testing.T) {
	cluster, ctx := amtest.Start(t, amtest.Options{}), t.Context()
	job := linesJob("a")
	job.Folder, job.Resume = filepath.Join(t.TempDir(), "absent", "out"), false
	claim := func() (*Claim, error) { return NewClaim(ctx, cluster.Client(), job) }

	first, err := claim()
	require.NoError(t, err)
	_, err = claim()
	require.ErrorIs(t, err, ErrInUse)
	first.Close() // It has died before it could submit.

	failing, err := claim()
	require.NoError(t, err)
	unused, _, err := cluster.Client().NewApplication(ctx)
	require.NoError(t, err)
	require.NoError(t, failing.BeforeSubmit(ctx, unused))
	failing.Withdraw(ctx)
	failing.Close()

	submitted, err := claim()
	require.NoError(t, err)
	id := cluster.Submit(am.Application{}, func(ctx context.Context) error { <-ctx.Done(); return nil })
	require.NoError(t, submitted.BeforeSubmit(ctx, id))
	submitted.Close()
	job.Resume, job.Force = true, true
	_, err = claim()
	require.ErrorIs(t, err, ErrInUse)
	require.ErrorContains(t, err, id.String())

	require.NoError(t, cluster.Client().Kill(ctx, id, ""))
	resumed, err := claim()
	require.NoError(t, err)
	resumed.Close()
}

func TestAFolderWithOtherContentIsLeftAsItWas(t *testing.T) {
	cluster, dir, job := amtest.Start(t, amtest.Options{}), t.TempDir(), linesJob("a")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "thesis.tex"), nil, 0o600))
	for folder, want := range map[string]string{
		dir:                              `holds "thesis.tex"`,
		filepath.Join(dir, "thesis.tex"): "it is a file",
		"s3a://bucket/out":               "only hdfs:// and file://",
	} {
		job.Folder = folder
		_, err := NewClaim(t.Context(), cluster.Client(), job)
		require.ErrorAs(t, err, &Refusal{})
		require.ErrorContains(t, err, want)
	}
	assert.NoDirExists(t, filepath.Join(dir, ownFolder))
}
