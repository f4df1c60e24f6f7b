package rmclient_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func TestWaitReturnsTheFinalReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		id := cluster.Master(am.Options{}).Attempt().Application
		go func() {
			synctest.Wait()
			assert.NoError(t, cluster.Client().Kill(t.Context(), id, "enough"))
		}()
		report, err := cluster.Client().Wait(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, records.ApplicationKilled, report.State)
		assert.Contains(t, report.Diagnostics, "enough")
	})
}

func TestErrorsKeepTheirKindAndTheServersReason(t *testing.T) {
	options := amtest.Start(t, amtest.Options{}).Client().Options()
	unknown := records.ApplicationID{ClusterTime: 1, Sequence: 9}
	report := func() error {
		client, err := rmclient.New(options)
		require.NoError(t, err)
		defer client.Close()
		_, err = client.Application(t.Context(), unknown)
		return err
	}

	var refusal *records.ServerError
	require.ErrorAs(t, report(), &refusal)
	assert.ErrorIs(t, refusal, records.ErrNotFound)
	assert.Contains(t, refusal.Message, unknown.String())

	options.Secret = "wrong"
	assert.ErrorIs(t, report(), records.ErrDenied)
}

func Example() {
	client, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	running, err := client.Applications(context.Background(), records.ApplicationFilter{
		States: []records.ApplicationState{records.ApplicationRunning},
	})
	if err != nil {
		log.Print(err)
	}
	for _, app := range running {
		fmt.Println(app.ID, app.Name, app.Used)
	}
}
