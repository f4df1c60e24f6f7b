package listing

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// history is the logs of workers that take turns, a second apart. It counts the bytes that are read.
type history struct {
	memory
	t          *testing.T
	now        time.Time
	containers []logs.Container
	read       int
}

func newHistory(t *testing.T) *history {
	return &history{t: t, memory: memory{files: map[string]map[string]string{}}, now: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)}
}

func (h *history) Containers(context.Context) ([]logs.Container, error) { return h.containers, nil }

func (h *history) Copy(_ context.Context, w io.Writer, c logs.Container, file string, offset int64) error {
	n, err := io.WriteString(w, h.files[c.Name][file][offset:])
	h.read += n
	return err
}

// work has a worker, which may be a new one, run some tasks. Each prints its number and the worker's name.
func (h *history) work(name string, tasks Range, exit int) {
	var lines, stdout strings.Builder
	writer, err := index.NewWriter(&lines, "s")
	require.NoError(h.t, err)
	if h.files[name] == nil {
		h.files[name], h.containers = map[string]string{}, append(h.containers, logs.Container{Name: name})
	} else {
		lines.Reset()
	}
	stdout.WriteString(h.files[name]["stdout"])
	for task := tasks.First; task <= tasks.Last; task++ {
		h.now = h.now.Add(time.Second)
		require.NoError(h.t, writer.Add(index.Run{Task: task, Input: "in", Started: h.now, Stdout: index.Span{Offset: int64(stdout.Len())}}))
		length, _ := fmt.Fprint(&stdout, task, " ", name)
		require.NoError(h.t, writer.Add(index.Run{Task: task, Exit: &exit, Stdout: index.Span{Length: int64(length)}}))
	}
	h.files[name]["stdout"] = stdout.String()
	h.files[name][index.FileName] += lines.String()
}

func (h *history) endNewest() {
	newest := &h.containers[len(h.containers)-1]
	newest.Ended, newest.Finished = true, h.now
}

func (h *history) recent(ranges []Range, states api.TaskStates) ([]string, error) {
	list, err := Recent(h.t.Context(), h, "s", ranges, states)
	require.NoError(h.t, err)
	defer list.Close()
	return outputs(h.t, list)
}

func TestRecentTasksAreFoundWithoutReadingTheHistory(t *testing.T) {
	h := newHistory(t)
	for worker := range 20 {
		h.work(fmt.Sprint("s_", worker), Range{worker * 200, worker*200 + 199}, 0)
		h.endNewest()
	}
	h.work("s_20", Range{4000, 9999}, 0)
	h.work("s_21", Range{10000, 10000}, 1)
	h.endNewest()
	h.work("s_20", Range{10001, 10010}, 0)
	lines, err := h.recent([]Range{{10000, 10001}, {10005, 10005}}, api.TaskStates{Failed: api.Ranges{{10000, 10000}}, Succeeded: api.Ranges{{10001, 10005}}})
	require.NoError(t, err)
	assert.Equal(t, []string{`10000 failed x1 "10000 s_21"`, `10001 succeeded x1 "10001 s_20"`, `10005 succeeded x1 "10005 s_20"`}, lines)
	assert.Less(t, h.read, len(h.files["s_20"][index.FileName])/10)

	lines, err = h.recent([]Range{{3, 3}, {4000, 4000}, {9999, 9999}}, api.TaskStates{})
	require.NoError(t, err)
	assert.Equal(t, []string{`3 succeeded x1 "3 s_0"`, `4000 succeeded x1 "4000 s_20"`, `9999 succeeded x1 "9999 s_20"`}, lines, "old tasks are found too")
}

func TestARecentFailureShowsItsLatestRun(t *testing.T) {
	h := newHistory(t)
	h.work("s_0", Range{0, 0}, 1)
	h.work("s_1", Range{0, 0}, 1)
	h.work("s_1", Range{1, 1000}, 0)
	lines, err := h.recent([]Range{{0, 0}}, api.TaskStates{Failed: api.Ranges{{0, 0}}})
	require.NoError(t, err)
	assert.Equal(t, []string{`0 failed x2 "0 s_1"`}, lines)
}

func TestALostWorkerMattersOnlyToItsOwnRecentTasks(t *testing.T) {
	h := newHistory(t)
	h.work("s_0", Range{0, 0}, 0)
	h.work("s_1", Range{1, 1}, 0)
	h.files["s_1"] = nil
	states := api.TaskStates{Succeeded: api.Ranges{{0, 1}}}
	_, err := h.recent([]Range{{0, 0}}, states)
	require.NoError(t, err)
	_, err = h.recent([]Range{{0, 1}}, states)
	assert.ErrorContains(t, err, "the output of these tasks is missing: s 1\nthe logs of s_1")
}
