package yarn

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

func TestANoticeThatIsNotRepeatedRunsOut(t *testing.T) {
	once, repeated, killed := records.ContainerID{Number: 1}, records.ContainerID{Number: 2}, records.ContainerID{Number: 3}
	notices := preemptionNotices{lasts: noticeLasts(conf.Conf{})}
	reply := func(second int64, id int32, noticed ...records.ContainerID) []records.ContainerID {
		response := records.AllocateResponse{ResponseID: id, Preemption: records.Preemption{Negotiable: noticed}}
		if second == 15 {
			response.Completed = []records.ContainerStatus{{ID: killed}}
		}
		return notices.withdrawn(time.Unix(second, 0), response)
	}
	assert.Empty(t, reply(0, 1, once, repeated, killed))
	assert.Empty(t, reply(15, 2, repeated))
	assert.Empty(t, reply(33, 3, repeated))
	assert.Empty(t, reply(34, 3, repeated), "a replayed reply")
	assert.Equal(t, []records.ContainerID{once}, reply(34, 4, repeated))
	assert.Equal(t, []records.ContainerID{repeated}, reply(100, 5))
	assert.Empty(t, reply(200, 6))
}
