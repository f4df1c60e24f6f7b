package tasks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestEachFinalResultIsReadOnceFromTheJournal(t *testing.T) {
	const count = 2*pageSize + 3
	q, err := NewQueue("s", spec.Tasks{Count: count, Retries: 1}, nil, nil)
	require.NoError(t, err)
	var reader ResultReader
	found, want := map[int][]bool{}, map[int][]bool{}
	for turn := (api.Turn{Number: 1}); ; turn.Number++ {
		answer, err := q.TakeTurn("worker", turn, time.Now())
		require.NoError(t, err)
		task := answer.Task
		for _, change := range q.TakeChanges() {
			reader.Read(change.Key, change.Value, func(service string, task int, ok bool) {
				assert.Equal(t, "s", service)
				found[task] = append(found[task], ok)
			})
		}
		if task == nil {
			break
		}
		turn.Finished = &api.Result{Task: *task, Exit: *task % 2}
		want[*task] = []bool{*task%2 == 0}
	}
	assert.Len(t, found, count)
	assert.Equal(t, want, found)
	assert.Len(t, reader.open, 1, "finished pages are forgotten, but for the last, which may grow")
}
