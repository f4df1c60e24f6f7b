package am_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// withUnsavedExit gives a test a master whose SaveExits is waiting for a result, and which has a
// request to send with its next heartbeat.
func withUnsavedExit(t *testing.T, test func(*testing.T, *amtest.Cluster, *am.Master, *am.Pending, chan<- error)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
		result := make(chan error)
		master := cluster.Master(am.Options{SaveExits: func(ctx context.Context) error {
			select {
			case err := <-result:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		}})
		request := records.Request{Resource: records.Resource{MemoryMiB: 128}}
		container, err := master.Request(request).Wait(t.Context())
		require.NoError(t, err)
		container.Launch(records.Launch{Command: []string{"true"}})
		cluster.Exit(cluster.AwaitRunning(1)[0].ID, 0)
		<-container.Exit().Done()
		test(t, cluster, master, master.Request(request), result)
	})
}

func TestAMasterStaysAliveButAcknowledgesNothingUntilExitsAreSaved(t *testing.T) {
	withUnsavedExit(t, func(t *testing.T, cluster *amtest.Cluster, master *am.Master, next *am.Pending, result chan<- error) {
		sent := len(cluster.Heartbeats())
		time.Sleep(time.Hour)
		cluster.RestartRM()
		time.Sleep(time.Hour)
		require.NoError(t, master.Err())
		assert.Len(t, cluster.Heartbeats(), sent)

		result <- nil
		_, err := next.Wait(t.Context())
		assert.NoError(t, err)
	})
}

func TestClosingAcknowledgesNoUnsavedExit(t *testing.T) {
	withUnsavedExit(t, func(t *testing.T, cluster *amtest.Cluster, master *am.Master, _ *am.Pending, _ chan<- error) {
		sent := len(cluster.Heartbeats())
		require.NoError(t, master.Close())
		assert.Len(t, cluster.Heartbeats(), sent)
	})
}

func TestExitsThatCannotBeSavedEndTheMaster(t *testing.T) {
	withUnsavedExit(t, func(t *testing.T, _ *amtest.Cluster, _ *am.Master, next *am.Pending, result chan<- error) {
		full := errors.New("the disk is full")
		result <- full
		_, err := next.Wait(t.Context())
		assert.ErrorIs(t, err, full)
	})
}
