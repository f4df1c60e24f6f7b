package yarn

import (
	"context"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// changedAsk matches the refusal of an ask with constraints that differs from the one which the
// scheduler holds under the same id.
var changedAsk = lazyregexp.New(`(?s)Invalid updated SchedulingRequest.*?allocationReqId=(\d+)`)

// allocateConstrained is allocate for a heartbeat that may repeat an ask with constraints, as it must
// to withdraw one. Hadoop 3.2 compares the repeat, as it was sent, with its own encoding of the first,
// in which sets are in an order that can differ from one Java process to the next. So a refused ask is
// sent again with its two targets the other way round. If that is refused too, it is left out: the
// scheduler goes on with the ask that it holds, and the master gives back what it does not need.
func (m *master) allocateConstrained(ctx context.Context, request *pb.AllocateRequest, response *ipc.Undecoded) error {
	reversed := map[*pb.SchedulingRequest]bool{}
	for {
		err := m.allocate(ctx, request, response)
		index := indexOfChanged(request.SchedulingRequests, err)
		if index < 0 {
			return err
		}
		ask := request.SchedulingRequests[index]
		if targets := ask.GetPlacementConstraint().GetSimpleConstraint().GetTargetExpressions(); len(targets) > 1 && !reversed[ask] {
			slices.Reverse(targets)
			reversed[ask] = true
		} else {
			request.SchedulingRequests = slices.Delete(request.SchedulingRequests, index, index+1)
		}
	}
}

// indexOfChanged finds the ask that an error calls changed, or returns -1.
func indexOfChanged(asks []*pb.SchedulingRequest, err error) int {
	if err == nil {
		return -1
	}
	named := changedAsk().FindStringSubmatch(err.Error())
	return slices.IndexFunc(asks, func(ask *pb.SchedulingRequest) bool {
		return named != nil && named[1] == strconv.FormatInt(ask.GetAllocationRequestId(), 10)
	})
}
