//go:build yarn

package once

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func TestALateSubmissionStartsNothingOnYARN(t *testing.T) {
	client, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir, Staging: "/tmp/once-" + rand.Text()})
	require.NoError(t, err)
	defer client.Close()
	w := &world{T: t, rm: client}
	stopped, submission := w.claim(), w.submission()
	stopped.Abandoned = true // This spares the test the silence.
	require.NoError(t, stopped.Commit(t.Context(), submission))

	winner := w.submit().ID
	defer func() { assert.NoError(t, client.Kill(t.Context(), winner, "")) }()
	stopped.client.Submit = func(ctx context.Context) (records.ApplicationID, error) {
		return submission.ID, client.Submit(ctx, submission)
	}
	_, err = stopped.submit(t.Context())
	assert.ErrorIs(t, err, errTakenOver)
	late, err := client.Application(t.Context(), submission.ID)
	require.NoError(t, err)
	assert.Equal(t, records.ApplicationKilled, late.State)
	assert.Equal(t, winner, w.submit().ID)
}
