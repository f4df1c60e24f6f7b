package rmclient_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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
		killed := make(chan error, 1)
		go func() {
			synctest.Wait()
			killed <- cluster.Client().Kill(t.Context(), id, "enough")
		}()
		report, err := cluster.Client().Wait(t.Context(), id)
		require.NoError(t, err)
		require.NoError(t, <-killed)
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

func TestAFrozenManagerDoesNotUseUpEveryTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var triedStandby atomic.Bool
		client, err := rmclient.New(rmclient.Options{
			Cluster: rmclient.YARN, User: "user",
			HadoopConf: map[string]string{
				"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.rm-ids": "a,b",
				"yarn.resourcemanager.hostname.a": "127.0.0.1", "yarn.resourcemanager.hostname.b": "127.0.0.2",
			},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				if strings.HasPrefix(address, "127.0.0.2:") {
					triedStandby.Store(true)
				}
				ours, frozen := net.Pipe()
				go func() { _, _ = io.Copy(io.Discard, frozen) }()
				return ours, nil
			},
		})
		require.NoError(t, err)
		defer client.Close()

		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			_, err = client.Nodes(ctx)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.True(t, triedStandby.Load())
	})
}
