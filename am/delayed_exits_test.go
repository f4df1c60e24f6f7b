package am

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestOnlyASmallApplicationChecksTheRunningNeighboursOfAnExit(t *testing.T) {
	l := newTestLedger(t)
	ended, neighbour, elsewhere := l.run(1), l.run(2), l.run(3)
	elsewhere.Node = "other:1"
	l.hold(4)
	exit := endOf(ended.ID, 0).Completed

	assert.Equal(t, []*Container{neighbour}, l.runningBeside(exit))
	assert.Empty(t, l.runningBeside(nil))
	assert.Empty(t, l.runningBeside(endOf(idOf(99), 0).Completed), "a repeated or foreign completion")

	for sequence := int64(5); sequence <= fewContainers+1; sequence++ {
		l.run(sequence)
	}
	assert.Empty(t, l.runningBeside(exit))
}

func TestANodesAnswerAboutANeighbourCountsOnlyForASuccess(t *testing.T) {
	l := newTestLedger(t)
	c := l.run(1)
	l.neighbourChecked(testTime, records.ContainerStatus{ID: c.ID, State: records.ContainerRunning})
	l.neighbourChecked(testTime, endOf(c.ID, 143).Completed[0])
	assert.ErrorIs(t, errOf(&c.exit), errPending)

	success := endOf(c.ID, 0)
	l.neighbourChecked(testTime, success.Completed[0])
	assert.NoError(t, errOf(&c.exit))
	l.neighbourChecked(testTime, success.Completed[0])
	l.exchange(success)
	assert.Len(t, l.events, 1, "the end is reported once")
}
