package am

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func nodeOf(memoryMiB int64, state records.NodeState) records.Node {
	return records.Node{ID: records.NodeID(fmt.Sprint("n", memoryMiB, ":1")), State: state, Capacity: records.Resource{MemoryMiB: memoryMiB, VCores: 8}}
}

// sizeRefusal has the parts of YARN's message that the ledger reads.
func sizeRefusal(configuredMiB int) error {
	return records.Refusal(records.ErrInvalidResource,
		"maximum allowed allocation=<memory:1024, vCores:4>, which might be less than configured maximum allocation=<memory:%d, vCores:4>", configuredMiB)
}

func TestTheMaximumCountsAbsentNodesUnlessTheConfigurationSetsIt(t *testing.T) {
	for running, want := range map[int64]int64{8192: 32768, 16384: 8192} {
		l := newTestLedger(t)
		l.learnNodes([]records.Node{nodeOf(running, records.NodeRunning), nodeOf(32768, records.NodeLost)})
		assert.Equal(t, want, l.maximum.MemoryMiB)
	}
}

func TestARefusedSizeFailsOnlyWhenNoNodeCanMendIt(t *testing.T) {
	for name, test := range map[string]struct {
		refusal    error
		large      records.NodeState
		failsAfter time.Duration
	}{
		"the node is away":          {sizeRefusal(8192), records.NodeLost, time.Hour},
		"the queue forbids it":      {sizeRefusal(8192), records.NodeRunning, 7 * time.Second},
		"the cluster's limit is it": {sizeRefusal(2048), records.NodeLost, 0},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestLedger(t)
			p := l.request(sized(4096, 0))
			var waited time.Duration
			for refusals := 0; waited < time.Hour; waited += time.Second {
				if asks := l.heartbeat().Asks; len(asks) > 0 {
					refusals++
					require.Less(t, refusals, 400, "it is sent no more than every ten seconds")
					require.True(t, l.rejected(test.refusal))
					l.learnNodes([]records.Node{nodeOf(1024, records.NodeRunning), nodeOf(8192, test.large)})
					l.heartbeat()
				}
				if l.accepted(testTime.Add(waited), records.AllocateResponse{}); p.group == nil {
					assert.ErrorIs(t, errOf(&p.Future), test.refusal)
					break
				}
			}
			assert.InDelta(t, test.failsAfter, waited, float64(time.Second))
		})
	}
}
