package am

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestStragglersAreTheRunningNeighboursOfAnExitInASmallApplication(t *testing.T) {
	l := newTestLedger(t)
	ended, neighbour, elsewhere := l.run(1), l.run(2), l.run(3)
	elsewhere.Node = "other:1"
	l.hold(4)
	exit := endOf(ended.ID, 0).Completed

	assert.Equal(t, []*Container{neighbour}, l.stragglers(exit))
	assert.Empty(t, l.stragglers(nil))
	assert.Empty(t, l.stragglers(endOf(idOf(99), 0).Completed), "a repeated or foreign completion")

	for sequence := int64(5); sequence <= fewContainers+1; sequence++ {
		l.run(sequence)
	}
	assert.Empty(t, l.stragglers(exit))
}

func TestTheNodesWordOnAStragglerCountsOnlyForASuccess(t *testing.T) {
	l := newTestLedger(t)
	c := l.run(1)
	l.nodeSaid(testTime, records.ContainerStatus{ID: c.ID, State: records.ContainerRunning})
	l.nodeSaid(testTime, endOf(c.ID, 143).Completed[0])
	assert.ErrorIs(t, errOf(&c.exit), errPending)

	success := endOf(c.ID, 0)
	l.nodeSaid(testTime, success.Completed[0])
	assert.NoError(t, errOf(&c.exit))
	l.nodeSaid(testTime, success.Completed[0])
	l.exchange(success)
	assert.Len(t, l.events, 1, "the end is reported once")
}
