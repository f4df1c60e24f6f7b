package results

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// memory holds files by container and name. Only the container "live" has not ended.
type memory struct {
	files  map[string]map[string]string
	copies int
}

func (m *memory) Containers(context.Context) (containers []logs.Container, _ error) {
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		containers = append(containers, logs.Container{Name: name, Ended: name != "live"})
	}
	return containers, nil
}

func (m *memory) Files(_ context.Context, c logs.Container) (files []records.LogFile, _ error) {
	if m.files[c.Name] == nil {
		return nil, records.ErrUnavailable
	}
	for name := range m.files[c.Name] {
		files = append(files, records.LogFile{Name: name})
	}
	return files, nil
}

func (m *memory) Copy(_ context.Context, w io.Writer, c logs.Container, file string, offset int64) error {
	m.copies++
	_, err := io.WriteString(w, m.files[c.Name][file][offset:])
	return err
}

func application() *memory {
	return &memory{files: map[string]map[string]string{
		"not a worker": {"stdout": "hello\n"},
		"ended": {"stdout": "zero\nbad\ntwo\npart", "stderr": "oops\n", index.FileName: `{"version":1,"service":"s"}
{"task":0,"started":"2026-01-31T12:00:00Z"}
{"task":0,"exit":0,"stdout":{"length":4}}
{"task":1,"started":"2026-01-31T12:00:01Z","stdout":{"offset":5}}
{"task":1,"exit":1,"stdout":{"length":4}}
{"task":2,"started":"2026-01-31T12:00:02Z","stdout":{"offset":9}}
{"task":2,"exit":7,"stdout":{"length":4},"stderr":{"length":5}}
{"task":3,"started":"2026-01-31T12:00:03Z","stdout":{"offset":13},"stderr":{"offset":5}}
`},
		"live": {"stdout": "one\nso far", "stderr": "", index.FileName: `{"version":1,"service":"s"}
{"task":1,"started":"2026-01-31T12:00:04Z"}
{"task":1,"exit":0,"stdout":{"length":4}}
{"task":0,"started":"2026-01-31T12:00:05Z","stdout":{"offset":4}}
{"task":0,"exit":1}
{"task":4,"started":"2026-01-31T12:00:06Z","stdout":{"offset":4}}
`},
	}}
}

func all(string, int) bool { return true }

func describe(t *testing.T, source Source, list []*Task) (lines []string, err error) {
	err = Output(t.Context(), source, list, func(task *Task, stdout, stderr *io.SectionReader) error {
		text, err := io.ReadAll(io.MultiReader(stdout, stderr))
		lines = append(lines, fmt.Sprintf("%d %s x%d %q", task.Task, task.State(), task.Runs, text))
		return err
	})
	return lines, err
}

func TestEachTaskHasOneResultAndItsOwnOutput(t *testing.T) {
	source := application()
	list, err := Collect(t.Context(), source, all)
	require.NoError(t, err)
	source.copies = 0
	lines, err := describe(t, source, list)
	require.NoError(t, err)
	assert.Equal(t, []string{
		`0 succeeded x2 "zero"`, `1 succeeded x2 "one\n"`, `2 failed x1 "two\noops\n"`, `3 interrupted x1 "part"`, `4 running x1 "so far"`,
	}, lines)
	assert.Equal(t, 4, source.copies, "each log is read once")
}

func TestOneTaskFromTheMiddleOfALog(t *testing.T) {
	source := application()
	list, err := Collect(t.Context(), source, func(_ string, task int) bool { return task == 2 })
	require.NoError(t, err)
	lines, err := describe(t, source, list)
	require.NoError(t, err)
	assert.Equal(t, []string{`2 failed x1 "two\noops\n"`}, lines)

	source.files["ended"]["stdout"] = "zero\nbad\ntw"
	_, err = describe(t, source, list)
	assert.ErrorContains(t, err, "its stdout has been cut short")
}

func TestAnUnreadableContainerIsReportedWithTheRest(t *testing.T) {
	source := application()
	source.files["live"] = nil
	list, err := Collect(t.Context(), source, all)
	require.ErrorIs(t, err, records.ErrUnavailable)
	assert.Len(t, list, 4)
}
