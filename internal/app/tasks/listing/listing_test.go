package listing

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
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
		containers = append(containers, logs.Container{Name: name, Ended: name != "live", Master: strings.HasPrefix(name, "master")})
	}
	return containers, nil
}

func (m *memory) Files(_ context.Context, c logs.Container) (files []records.LogFile, _ error) {
	if m.files[c.Name] == nil {
		return nil, records.ErrUnavailable
	}
	for name, content := range m.files[c.Name] {
		files = append(files, records.LogFile{Name: name, Size: int64(len(content))})
	}
	return files, nil
}

func (m *memory) Copy(_ context.Context, w io.Writer, c logs.Container, file string, offset int64) error {
	m.copies++
	_, err := io.WriteString(w, m.files[c.Name][file][offset:])
	return err
}

// application returns logs with no services.jsonl, as the first release left them.
func application() *memory {
	return &memory{files: map[string]map[string]string{
		"master":       {"stdout": ""},
		"not a worker": {"stdout": "hello\n"},
		"ended": {"stdout": "zero\nbad\ntwo\npart", "stderr": "oops\n", index.FileName: `{"version":1,"service":"s"}
{"task":0,"input":"a","started":"2026-01-31T12:00:00Z"}
{"task":0,"exit":0,"stdout":{"length":4}}
{"task":1,"input":"b","started":"2026-01-31T12:00:01Z","stdout":{"offset":5}}
{"task":1,"exit":1,"stdout":{"length":4}}
{"task":2,"input":"c","started":"2026-01-31T12:00:02Z","stdout":{"offset":9}}
{"task":2,"exit":7,"stdout":{"length":4},"stderr":{"length":5}}
{"task":3,"input":"d","started":"2026-01-31T12:00:03Z","stdout":{"offset":13},"stderr":{"offset":5}}
`},
		"live": {"stdout": "one\nso far", "stderr": "", index.FileName: `{"version":1,"service":"s"}
{"task":1,"input":"b","started":"2026-01-31T12:00:04Z"}
{"task":1,"exit":0,"stdout":{"length":4}}
{"task":0,"input":"a","started":"2026-01-31T12:00:05Z","stdout":{"offset":4}}
{"task":0,"exit":1}
{"task":4,"input":"e","started":"2026-01-31T12:00:06Z","stdout":{"offset":4}}
`},
	}}
}

// recorded adds a master's record of six tasks, of which the first three have finished.
func recorded(t *testing.T) *memory {
	folder := t.TempDir()
	path := filepath.Join(folder, "inputs")
	require.NoError(t, os.WriteFile(path, []byte("a\nb\nc\nd\ne\nf\n"), 0o600))
	lines, err := inputs.Open(path)
	require.NoError(t, err)
	defer lines.Close()
	header := servicelog.Header{Tasks: map[string]servicelog.Tasks{"s": {Count: 6, FromFile: true}}}
	w, err := servicelog.Create(folder, header, map[string]*inputs.File{"s": lines})
	require.NoError(t, err)
	w.Add(servicelog.Entry{Service: "s", Succeeded: api.Ranges{{0, 1}}, Failed: api.Ranges{{2, 2}}})
	require.NoError(t, w.Close())
	content, err := os.ReadFile(filepath.Join(folder, servicelog.FileName))
	require.NoError(t, err)
	source := application()
	source.files["master"][servicelog.FileName] = string(content)
	return source
}

func collect(t *testing.T, source Source, selection Selection, ended bool) *List {
	list, err := Collect(t.Context(), source, selection, ended)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, list.Close()) })
	return list
}

func states(list *List) (lines []string, err error) {
	err = list.Each(func(task *Task) error {
		lines = append(lines, fmt.Sprintf("%d %s %s", task.Task, task.Input, task.State))
		return nil
	})
	return lines, err
}

func outputs(t *testing.T, list *List) (lines []string, err error) {
	err = list.EachOutput(t.Context(), func(task *Task, output *Output, _ int) error {
		if output == nil {
			return nil
		}
		text, err := io.ReadAll(io.MultiReader(output.Stdout, output.Stderr))
		lines = append(lines, fmt.Sprintf("%d %s x%d %q", task.Task, task.State, task.Runs, text))
		return err
	})
	return lines, err
}

func TestEachTaskHasOneResultAndItsOwnOutput(t *testing.T) {
	for _, source := range []*memory{application(), recorded(t)} {
		list := collect(t, source, Selection{}, false)
		source.copies = 0
		lines, err := outputs(t, list)
		require.NoError(t, err)
		assert.Equal(t, []string{
			`0 succeeded x2 "zero"`, `1 succeeded x2 "one\n"`, `2 failed x1 "two\noops\n"`, `3 interrupted x1 "part"`, `4 running x1 "so far"`,
		}, lines)
		assert.Equal(t, 4, source.copies, "each log is read once")
	}
}

func TestOutputThatIsCutShortIsNamedAndTheRestGoesOn(t *testing.T) {
	source := application()
	source.files["ended"]["stdout"] = "zero\nbad\ntw"
	lines, err := outputs(t, collect(t, source, Selection{Ranges: []Range{{2, 2}, {4, 4}}}, false))
	assert.Equal(t, []string{`4 running x1 "so far"`}, lines)
	assert.ErrorContains(t, err, "the output of these tasks is missing: s 2\n")
	assert.ErrorContains(t, err, "cut short")
}

func TestWithoutARecordAnUnreadableContainerIsAlwaysReported(t *testing.T) {
	source := application()
	source.files["live"] = nil
	lines, err := outputs(t, collect(t, source, Selection{Ranges: []Range{{0, 0}}}, false))
	require.ErrorIs(t, err, records.ErrUnavailable)
	assert.Len(t, lines, 1)
}

func TestTasksThatNeverStartedAreListed(t *testing.T) {
	lines, err := states(collect(t, recorded(t), Selection{Ranges: []Range{{4, 9}}}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"4 e running", "5 f waiting"}, lines)

	lines, err = states(collect(t, recorded(t), Selection{Failed: true}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"2 c failed", "3 d interrupted"}, lines)

	lines, err = states(collect(t, recorded(t), Selection{Failed: true}, true))
	require.NoError(t, err)
	assert.Equal(t, []string{"2 c failed", "3 d interrupted", "4 e interrupted", "5 f unstarted"}, lines)
}

func TestARunThatIsNotSavedIsNoSuccess(t *testing.T) {
	source := application()
	source.files["master"][servicelog.FileName] = `{"version":1,"tasks":{"s":{"count":2,"saved":true}}}` + "\n"
	lines, err := states(collect(t, source, Selection{}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"0 a interrupted", "1 b running"}, lines[:2])

	source.files["master"][servicelog.FileName] += `{"service":"s","succeeded":[[0,1]]}` + "\n"
	lines, err = states(collect(t, source, Selection{}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"0 a succeeded", "1 b succeeded"}, lines[:2])
}

func TestALostWorkersTasksAreListedAndTheirOutputIsNamedAsMissing(t *testing.T) {
	source := recorded(t)
	source.files["live"] = nil
	list := collect(t, source, Selection{}, true)
	lines, err := states(list)
	assert.Equal(t, []string{"0 a succeeded", "1 b succeeded", "2 c failed", "3 d interrupted", "4 e unfinished", "5 f unfinished"}, lines)
	assert.ErrorContains(t, err, "their logs are gone: s 1\n")
	assert.ErrorIs(t, err, records.ErrUnavailable)

	lines, err = outputs(t, collect(t, source, Selection{Ranges: []Range{{0, 1}}}, true))
	assert.Equal(t, []string{`0 succeeded x1 "zero"`}, lines, "the failed run of task 1 does not stand for the lost one")
	assert.ErrorContains(t, err, "the output of these tasks is missing: s 1\n")

	_, err = outputs(t, collect(t, source, Selection{Ranges: []Range{{0, 0}}}, true))
	assert.NoError(t, err, "this output is whole")
}

func TestAnEarlierMastersInputsStandInForOnesThatWereCutOff(t *testing.T) {
	source := recorded(t)
	whole := source.files["master"][servicelog.FileName]
	source.files["master 2"] = map[string]string{servicelog.FileName: whole[:strings.Index(whole, "\n")+9]}
	last := Selection{Ranges: []Range{{5, 5}}}
	lines, err := states(collect(t, source, last, true))
	require.NoError(t, err)
	assert.Equal(t, []string{"5 f unstarted"}, lines)

	delete(source.files, "master")
	_, err = states(collect(t, source, last, true))
	assert.EqualError(t, err, "the inputs of these tasks are missing from the master's logs: s 5")
}

func TestAnEmptyListDoesNotPassForAnAnswer(t *testing.T) {
	for want, test := range map[string]struct {
		source    *memory
		selection Selection
	}{
		"no task 6-9":          {recorded(t), Selection{Ranges: []Range{{6, 9}}}},
		"no task 5":            {application(), Selection{Ranges: []Range{{5, 5}}}},
		`a service "t"`:        {recorded(t), Selection{Service: "t"}},
		"no master has listed": {&memory{}, Selection{Failed: true}},
		"it has version 3": {&memory{files: map[string]map[string]string{
			"master": {servicelog.FileName: `{"version":3}` + "\n"},
		}}, Selection{}},
	} {
		_, err := Collect(t.Context(), test.source, test.selection, true)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheTemporaryFileHasNoName(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	require.NoError(t, collect(t, application(), Selection{}, true).EachOutput(t.Context(), func(*Task, *Output, int) error {
		entries, err := os.ReadDir(folder)
		assert.Empty(t, entries)
		return err
	}))
}

func TestNamesStayShort(t *testing.T) {
	var names Names
	require.NoError(t, names.Err("bad"))
	for task := range 100 {
		if task%3 != 2 {
			names.Add(&Task{Service: "s", Run: index.Run{Task: task}})
		}
	}
	assert.Regexp(t, `^bad: s 0-1, 3-4, .*, 57-58 and 27 more$`, names.Err("bad"))
}

// queue has two masters' records of an open queue. It was shipped with the input "a", which an earlier
// application had run, and then given "b" and "c" under the first master and "d" under the second.
func queue() *memory {
	return &memory{files: map[string]map[string]string{
		"master": {servicelog.FileName: `{"version":2,"tasks":{"s":{"count":1,"open":true,"fromFile":true,"resumed":[[0,0]]}},"inputBytes":32}
{"service":"s","inputs":"YQo="}
{"service":"s","first":1,"inputs":"YgpjCg=="}
`},
		"master 2": {servicelog.FileName: `{"version":2,"tasks":{"s":{"count":3,"open":true,"fromFile":true,"resumed":[[0,0]]}},"inputBytes":36}
{"service":"s","inputs":"YQpiCmMK"}
{"service":"s","first":3,"inputs":"ZAo="}
{"service":"s","succeeded":[[1,1]]}
`},
		"ended": {"stdout": "one\n", index.FileName: `{"version":1,"service":"s"}
{"task":1,"input":"b","started":"2026-01-31T12:00:00Z"}
{"task":1,"exit":0,"stdout":{"length":4}}
`},
	}}
}

func TestEnqueuedAndResumedTasksAreListed(t *testing.T) {
	lines, err := states(collect(t, queue(), Selection{}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"0 a resumed", "1 b succeeded", "2 c waiting", "3 d waiting"}, lines)

	lines, err = states(collect(t, queue(), Selection{Failed: true}, true))
	require.NoError(t, err)
	assert.Equal(t, []string{"2 c unstarted", "3 d unstarted"}, lines)

	lines, err = outputs(t, collect(t, queue(), Selection{Ranges: []Range{{0, 1}}}, true))
	require.NoError(t, err)
	assert.Equal(t, []string{`1 succeeded x1 "one\n"`}, lines)
}

func TestAnOpenQueuesListIsInDoubtWithoutEveryMastersRecord(t *testing.T) {
	source := queue()
	source.files["master 2"] = nil
	lines, err := states(collect(t, source, Selection{Failed: true}, false))
	assert.Empty(t, lines)
	assert.ErrorIs(t, err, records.ErrUnavailable)
}

func TestTasksThatArriveDuringTheListingAreNoGap(t *testing.T) {
	source := queue()
	source.files["ended"][index.FileName] += `{"task":5,"input":"f","started":"2026-01-31T12:00:01Z"}` + "\n"
	lines, err := states(collect(t, source, Selection{Ranges: []Range{{3, 9}}}, false))
	require.NoError(t, err)
	assert.Equal(t, []string{"3 d waiting", "5 f interrupted"}, lines)
}

func TestARunThatItsCopyOutranIsNoFailure(t *testing.T) {
	source := queue()
	source.files["ended"][index.FileName] += `{"task":2,"input":"c","started":"2026-01-31T12:00:01Z"}
{"task":2,"exit":143,"superseded":true}
`
	lines, err := states(collect(t, source, Selection{Failed: true}, false))
	require.NoError(t, err)
	assert.Empty(t, lines)
}
