package am_test

import (
	"bytes"
	"context"
	"os"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/staging/inprocess"
	"github.com/bobbin/bobbin/records"
)

// afterFiles has a first attempt leave files in the staging folder, and runs check as the second.
func afterFiles(t *testing.T, files map[string][]byte, check func(context.Context, *testing.T, *staging.Folder)) {
	synctest.Test(t, func(t *testing.T) {
		cluster, checked := amtest.Start(t, amtest.Options{}), make(chan struct{})
		id := cluster.Submit(am.Application{KeepContainers: true, MaxAttempts: 2}, func(ctx context.Context) error {
			own, _ := inprocess.From(ctx)
			folder, err := own.Manifest.OpenFolder()
			require.NoError(t, err)
			defer folder.Close()
			if own.Attempt.Number == 2 {
				defer close(checked)
				check(ctx, t, folder)
				return nil
			}
			for name, content := range files {
				require.NoError(t, folder.WriteFile(ctx, name, content))
			}
			return nil
		})
		<-checked
		// Until the last attempt has ended, what it holds would count as a leak.
		_, err := cluster.Client().Wait(t.Context(), id)
		require.NoError(t, err)
	})
}

const firstSegment = "journal-000001-000001.jsonl"

func storeVersion1(t *testing.T) []byte {
	stored, err := os.ReadFile("testdata/store-version1.jsonl")
	require.NoError(t, err)
	return stored
}

func TestVersion1OfTheStoreAndOfARequestToShutDownOpens(t *testing.T) {
	files := map[string][]byte{firstSegment: storeVersion1(t), "shutdown.json": []byte(`{"version":1,"status":"KILLED","diagnostics":"enough"}`)}
	afterFiles(t, files, func(ctx context.Context, t *testing.T, _ *staging.Folder) {
		asked := make(chan records.FinishRequest, 1)
		master, err := am.Connect(ctx, am.Options{Callbacks: am.Callbacks{ShutdownRequested: func(result records.FinishRequest) { asked <- result }}})
		require.NoError(t, err)
		assert.Equal(t, records.FinishRequest{Status: records.Killed, Diagnostics: "enough"}, <-asked)
		assert.Equal(t, []string{"greeting"}, master.Store().Keys(""))
		greeting, _ := master.Store().Get("greeting")
		assert.Equal(t, "hello", string(greeting))
		require.Equal(t, []string{`web "web_0" true`}, describeAdopted(master))
		exit := await(t, master.Adopted()[0].Exit())
		assert.Equal(t, []any{records.ExitStatus(143), "terminated", true}, []any{exit.Status, exit.Diagnostics, exit.Asked})
	})
}

func TestANewerStoreIsRefused(t *testing.T) {
	newer := bytes.Replace(storeVersion1(t), []byte(`"store version":1`), []byte(`"store version":2`), 1)
	afterFiles(t, map[string][]byte{firstSegment: newer}, func(ctx context.Context, t *testing.T, _ *staging.Folder) {
		_, err := am.Connect(ctx, am.Options{})
		assert.ErrorContains(t, err, "cannot read the store: it has version 2")
	})
}

func TestAMasterThatHasBeenReplacedCanWriteAndLaunchNothing(t *testing.T) {
	afterFiles(t, nil, func(ctx context.Context, t *testing.T, folder *staging.Folder) {
		master, err := am.Connect(ctx, am.Options{})
		require.NoError(t, err)
		container := grantTagged(t, master, "web")
		require.NoError(t, master.Store().Put(ctx, "early", nil))
		successor, _, err := journalfile.Open(ctx, folder, 3, hclog.NewNullLogger())
		require.NoError(t, err)
		defer successor.Close()

		_, err = container.Launch(records.Launch{Command: []string{"serve"}}).Wait(ctx)
		assert.ErrorIs(t, err, records.ErrAttemptEnded)
		assert.ErrorIs(t, master.Store().Put(ctx, "late", nil), records.ErrAttemptEnded)
		assert.Equal(t, []string{"early"}, master.Store().Keys(""))
		assert.ErrorIs(t, master.Err(), am.ErrShutdown)
	})
}
