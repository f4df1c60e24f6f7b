//go:build yarn && yarnmatrix

package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
)

func TestMatrixANoticeOfPreemptionIsWithdrawnOrCarriedOut(t *testing.T) {
	const prefix = "yarn.resourcemanager.monitor.capacity.preemption."
	_, options := boot(t, []string{
		"yarn.resourcemanager.scheduler.monitor.enable=true", prefix + "monitoring_interval=500", prefix + "max_wait_before_kill=8000",
		prefix + "total_preemption_per_round=1", prefix + "natural_termination_factor=1",
	}, yarntest.NoHDFS)
	s := newTestEnv(t, options)
	noticed, withdrawn := make(chan *am.Container, 100), make(chan *am.Container, 100)
	greedy := s.masterOf(am.Application{Queue: "batch"}, am.Callbacks{
		Preemption:          func(container *am.Container, _ bool) { noticed <- container },
		PreemptionWithdrawn: func(container *am.Container) { withdrawn <- container },
	})
	nodes := must(s.rm.Nodes(s.ctx))(s)
	half := records.Request{Resource: records.Resource{MemoryMiB: nodes[0].Capacity.MemoryMiB / 2}}
	for range 2 * len(nodes) {
		s.gated(s.grant(greedy, half), "")
	}
	next := func(from <-chan *am.Container) *am.Container {
		select {
		case container := <-from:
			return container
		case <-s.ctx.Done():
			s.Fatal("no callback came")
			return nil
		}
	}

	starved := s.master()
	pending := starved.Request(half)
	spared := next(noticed)
	assert.True(s, pending.Cancel())
	assert.Same(s, spared, next(withdrawn))

	s.grant(starved, half)
	assert.Equal(s, records.ExitPreempted, await(s, next(noticed).Exit()).Status)
	assert.Empty(s, withdrawn)
}
