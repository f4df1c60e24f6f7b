package am_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

var large = records.Resource{MemoryMiB: 4096, VCores: 1}

// unevenCluster has one small node, and one that can hold a large container, which is named "big".
func unevenCluster(t *testing.T) *amtest.Cluster {
	return amtest.Start(t, amtest.Options{AllowLeaks: true, Nodes: []amtest.Node{
		{Name: "little", Capacity: records.Resource{MemoryMiB: 1024, VCores: 4}},
		{Name: "big", Capacity: records.Resource{MemoryMiB: 8192, VCores: 4}},
	}})
}

func TestARequestWaitsForTheOnlyNodeThatIsLargeEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := unevenCluster(t)
		master := cluster.Master(am.Options{})
		cluster.LoseNode("big")
		synctest.Wait()
		assert.EqualValues(t, 8192, master.Maximum().MemoryMiB)

		waiting, cancelled := master.Request(records.Request{Resource: large}), master.Request(records.Request{Resource: large, Priority: 3})
		await(t, &master.Request(small).Future)
		_, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 8193}}).Wait(t.Context())
		require.ErrorIs(t, err, records.ErrInvalidResource, "no node was ever so large")
		cluster.RestartRM()
		time.Sleep(time.Hour)
		assert.True(t, cancelled.Cancel())

		cluster.RestoreNode("big")
		returned := time.Now()
		assert.Equal(t, "big", await(t, &waiting.Future).Node.Host())
		assert.Zero(t, time.Since(returned))
		synctest.Wait()
		assert.Empty(t, master.Explain(t.Context()).Requests)
	})
}

func TestSubmitWaitsForTheOnlyNodeThatCanHoldTheMaster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := unevenCluster(t)
		cluster.LoseNode("big")
		began := time.Now()
		_, err := am.Submit(t.Context(), cluster.Client(), am.Application{Resource: records.Resource{MemoryMiB: 8193}})
		require.ErrorIs(t, err, records.ErrInvalidResource)
		assert.Zero(t, time.Since(began))

		time.AfterFunc(10*time.Minute, func() { cluster.RestoreNode("big") })
		_, err = am.Submit(t.Context(), cluster.Client(), am.Application{Resource: large})
		require.NoError(t, err)
	})
}

func TestAMasterThatStartsWithoutTheLargeNodeWaitsAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := unevenCluster(t)
		cluster.LoseNode("big")
		waiting := cluster.Master(am.Options{}).Request(records.Request{Resource: large})
		time.Sleep(time.Minute)
		assert.Contains(t, waiting.Why(t.Context()), "It needs 4 GiB, 1 vcore, and waits for the return of a node that is large enough.")
		cluster.RestoreNode("big")
		await(t, &waiting.Future)
	})
}
