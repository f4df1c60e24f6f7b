package spool

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueuesKeepTheirOrderWithinTheBudget(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	var budget Budget
	queues, models := []*Queue{budget.NewQueue(), budget.NewQueue()}, make([]bytes.Buffer, 2)
	content := rand.NewChaCha8([32]byte{})
	random, spilled := rand.New(content), false
	for step := range 600 {
		i, size := random.IntN(2), random.IntN(1<<random.IntN(23))
		// The queues mostly grow at first, and mostly shrink later.
		if (random.IntN(5) == 0) == (step < 300) {
			data, err := queues[i].Next(int64(size))
			require.NoError(t, err)
			require.True(t, bytes.Equal(models[i].Next(size), data))
		} else {
			data := make([]byte, size)
			_, _ = content.Read(data) // It cannot fail.
			models[i].Write(data)
			_, err := queues[i].Write(data)
			require.NoError(t, err)
		}
		require.EqualValues(t, models[i].Len(), queues[i].Len())
		require.LessOrEqual(t, len(queues[0].memory)+len(queues[1].memory), sharedMemory+2*smallQueue)
		spilled = spilled || queues[i].file != nil
	}
	assert.True(t, spilled)
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
	for _, q := range queues {
		_, err := q.Next(q.Len())
		require.NoError(t, err)
		assert.Equal(t, Queue{budget: &budget}, *q)
	}
	assert.Zero(t, budget.used)
}

func TestWhichQueuesGoToFiles(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var budget Budget
	spills := func(size int) bool {
		q := budget.NewQueue()
		t.Cleanup(q.Close)
		_, err := q.Write(make([]byte, size))
		require.NoError(t, err)
		return q.file != nil
	}
	assert.True(t, spills(largeQueue+1), "a large queue, though the budget has room")
	for range sharedMemory / largeQueue {
		assert.False(t, spills(largeQueue), "within the budget")
	}
	assert.True(t, spills(smallQueue+1), "beyond the budget")
	assert.False(t, spills(smallQueue), "a small queue, though the budget is used up")
}
