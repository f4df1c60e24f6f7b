package yarn

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func TestAWithdrawalThatIsTakenForAChangeDoesNotFailTheHeartbeat(t *testing.T) {
	const labelFirst, neverEqual, fresh = 1, 2, 3
	synctest.Test(t, func(t *testing.T) {
		taken := make(chan []int64, 1)
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			var request pb.AllocateRequest
			assert.NoError(t, call.Decode(&request))
			var ids []int64
			for _, ask := range request.SchedulingRequests {
				id, first := ask.GetAllocationRequestId(), ask.PlacementConstraint.SimpleConstraint.TargetExpressions[0]
				if id == neverEqual || id == labelFirst && first.GetTargetKey() != labelAttribute {
					call.Throw("org.apache.hadoop.yarn.exceptions.YarnException",
						fmt.Sprintf("SchedulerInvalidResoureRequestException: Invalid updated SchedulingRequest, Old={priority=0, allocationReqId=%d, }", id))
					return
				}
				ids = append(ids, id)
			}
			taken <- ids
			call.Reply(&pb.AllocateResponse{})
		}})
		line := openRM(t, cluster.config).Master(someAttempt, records.Token{Identifier: []byte("token")}).(*master)
		defer line.Close()
		line.support.features, line.support.labels = &features{}, defaultLabels{known: true}
		apart := []records.Constraint{records.AntiAffinity(records.NodeScope, "web")}
		_, err := line.Allocate(t.Context(), records.AllocateRequest{Asks: []records.Ask{
			{RequestID: labelFirst, Constraints: apart}, {RequestID: neverEqual, Constraints: apart}, {RequestID: fresh, Constraints: apart, Count: 1},
		}})
		require.NoError(t, err)
		assert.Equal(t, []int64{labelFirst, fresh}, <-taken)
	})
}
