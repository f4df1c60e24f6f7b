package runs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// A script is a Source whose stream is a function, and whose master has the given services.jsonl.
type script struct {
	services string
	play     func(logs.Options)
}

func (s script) Stream(_ context.Context, options logs.Options) error {
	s.play(options)
	return nil
}

func (script) Containers(context.Context) ([]logs.Container, error) {
	return []logs.Container{{Name: "master", Master: true, Ended: true}}, nil
}

func (s script) Files(context.Context, logs.Container) ([]records.LogFile, error) {
	return []records.LogFile{{Name: logs.ServicesFile, Size: int64(len(s.services))}}, nil
}

func (s script) Copy(_ context.Context, w io.Writer, _ logs.Container, _ string, offset int64) error {
	_, err := io.WriteString(w, s.services[offset:])
	return err
}

// A fakeWorker writes the files that a real one would, and delivers what is new in them on request.
type fakeWorker struct {
	logs.Container
	t             testing.TB
	options       logs.Options
	index, stdout strings.Builder
	writer        index.Writer
	size, start   int64
}

func startWorker(t testing.TB, options logs.Options, name string, sequence int64) *fakeWorker {
	w := &fakeWorker{t: t, options: options, Container: logs.Container{Name: name}}
	w.ID = records.NewContainerID(records.AttemptID{}, 0, sequence)
	var err error
	w.writer, err = index.NewWriter(&w.index, w.Service())
	require.NoError(t, err)
	w.sendIndex()
	return w
}

func (w *fakeWorker) begin(task int, output string) {
	w.start = w.size
	require.NoError(w.t, w.writer.Add(index.Run{Task: task, Stdout: index.Span{Offset: w.start}}))
	w.print(output)
}

func (w *fakeWorker) print(output string) {
	w.stdout.WriteString(output)
	w.size += int64(len(output))
}

func (w *fakeWorker) run(task int, output string, exit int) {
	w.begin(task, output)
	if output != "" && !strings.HasSuffix(output, "\n") {
		w.print("\n")
	}
	require.NoError(w.t, w.writer.Add(index.Run{Task: task, Exit: &exit, Stdout: index.Span{Length: int64(len(output))}}))
}

func (w *fakeWorker) send(file, data string) {
	if data != "" {
		require.NoError(w.t, w.options.Write(logs.Chunk{Container: w.Container, File: file, Data: []byte(data)}))
	}
}

func (w *fakeWorker) sendIndex() {
	w.send(logs.TaskIndexFile, w.index.String())
	w.index.Reset()
}

func (w *fakeWorker) sendStdout() {
	w.send(logs.Stdout, w.stdout.String())
	w.stdout.Reset()
}

func (w *fakeWorker) end() {
	w.sendIndex()
	w.sendStdout()
	w.Ended = true
	require.NoError(w.t, w.options.Done(w.Container, true))
}

// record returns what was shown, set aside and missed, in order. Chunks that belong together are joined.
func record(t *testing.T, s script) (events []string) {
	more := false
	add := func(chunk logs.Chunk, note string) error {
		if !more {
			events = append(events, note+": ")
		}
		events[len(events)-1] += string(chunk.Data)
		more = chunk.More
		return nil
	}
	require.NoError(t, Stream(t.Context(), s, logs.Options{
		Write:   func(chunk logs.Chunk) error { return add(chunk, chunk.File) },
		Missing: func(err error) { events = append(events, "missing: "+err.Error()) },
	}, add))
	return events
}

func TestStdoutHasOneSuccessfulRunOfEachTask(t *testing.T) {
	assert.Equal(t, []string{
		"stderr: at once\n",
		"task 0, failed: half",
		"stdout: one\ntwo",
		"stdout: zero\n",
		"task 1, repeated: again\n",
		"outside any task: stray\n",
		"task 2, unfinished: begun\n",
		"stdout: another service's\n",
	}, record(t, script{play: func(options logs.Options) {
		a, b := startWorker(t, options, "main_0", 2), startWorker(t, options, "main_1", 3)
		a.run(0, "half", 1)
		b.run(1, "one\ntwo", 0)
		a.sendStdout() // before its index
		b.sendIndex()  // before its output
		b.send(logs.Stderr, "at once\n")
		a.sendIndex()
		b.run(0, "zero", 0)
		b.run(3, "", 0)
		b.end()
		a.run(1, "again\n", 0)
		a.print("stray\n")
		a.begin(2, "begun\n")
		a.end()
		other := startWorker(t, options, "other_0", 4)
		other.run(0, "another service's\n", 0)
		other.end()
	}}))
}

func TestALargeRunIsShownWholeAndUnchanged(t *testing.T) {
	large := strings.Repeat("\x00\xff\n.", 5<<20)
	events := record(t, script{play: func(options logs.Options) {
		w := startWorker(t, options, "main_0", 2)
		w.run(0, large, 0)
		w.sendStdout()
		w.end()
	}})
	assert.True(t, len(events) == 1 && events[0] == "stdout: "+large)
}

func TestAContainerWithAFileOfItsOwnByTheIndexsNameIsNoWorker(t *testing.T) {
	assert.Equal(t, []string{"stdout: plain\n"}, record(t, script{play: func(options logs.Options) {
		w := &fakeWorker{t: t, options: options}
		w.send(logs.TaskIndexFile, "{\"mine\":1}\nnot JSON\n")
		w.print("plain\n")
		w.end()
	}}))
}

func TestOutputThatTheIndexCannotVouchForIsMissing(t *testing.T) {
	events := record(t, script{play: func(options logs.Options) {
		short, damaged := startWorker(t, options, "main_0", 2), startWorker(t, options, "main_1", 3)
		short.run(0, "one\ntwo\n", 0)
		short.stdout.Reset()
		short.stdout.WriteString("one\n")
		short.end()
		damaged.index.WriteString("garbage\n")
		damaged.run(1, "unknown\n", 0)
		damaged.end()
	}})
	require.Len(t, events, 4)
	assert.Regexp(t, `^missing: stdout of main_0 .* is cut short in task 0`, events[0])
	assert.Equal(t, "task 0, cut short: one\n", events[1])
	assert.Regexp(t, `^missing: the tasks of main_1 .* are missing`, events[2])
	assert.Equal(t, "outside any task: unknown\n", events[3])
}

func TestALostWorkerMattersUntilEveryTaskIsAccountedFor(t *testing.T) {
	const services = `{"version":1,"tasks":{"main":{"count":5}}}
{"service":"main","succeeded":[[0,3]],"failed":[[4,4]]}
`
	lost := logs.Container{Name: "main_1"}
	assert.Equal(t, []string{"missing: the node is gone", "missing: the output lacks these tasks, which succeeded: main 0, 2-3"},
		record(t, script{services, func(options logs.Options) {
			w := startWorker(t, options, "main_0", 2)
			w.run(1, "", 0)
			w.end()
			assert.False(t, options.Superseded(t.Context(), lost))
			options.Missing(errors.New("the node is gone"))
		}}))
	assert.Empty(t, record(t, script{services, func(options logs.Options) {
		w := startWorker(t, options, "main_0", 2)
		for task := range 4 {
			assert.False(t, options.Superseded(t.Context(), lost))
			w.run(task, "", 0)
			w.sendIndex()
		}
		assert.True(t, options.Superseded(t.Context(), lost))
		assert.False(t, options.Superseded(t.Context(), logs.Container{Name: "web_0"}))
	}}))
}

func TestALostWorkerMayHaveRunTasksThatWereEnqueued(t *testing.T) {
	// Task 0 was resumed, and tasks 2 and 3 were enqueued.
	const services = `{"version":2,"tasks":{"main":{"count":2,"open":true,"resumed":[[0,0]]}}}
{"service":"main","first":2,"inputs":"YgpjCg=="}
{"service":"main","succeeded":[[1,3]]}
`
	assert.Empty(t, record(t, script{services, func(options logs.Options) {
		w := startWorker(t, options, "main_0", 2)
		for task := 1; task <= 3; task++ {
			assert.False(t, options.Superseded(t.Context(), logs.Container{Name: "main_1"}))
			w.run(task, "", 0)
			w.sendIndex()
		}
		assert.True(t, options.Superseded(t.Context(), logs.Container{Name: "main_1"}))
	}}))
}

func TestARunThatWasCutShortSaysWhy(t *testing.T) {
	assert.Equal(t, []string{"task 0, timed out: a\n", "task 1, outrun by a copy: b\n"}, record(t, script{play: func(options logs.Options) {
		w := startWorker(t, options, "main_0", 2)
		w.begin(0, "a\n")
		require.NoError(t, w.writer.Add(index.Run{Task: 0, Exit: new(124), TimedOut: true, Stdout: index.Span{Length: 2}}))
		w.begin(1, "b\n")
		require.NoError(t, w.writer.Add(index.Run{Task: 1, Exit: new(143), Superseded: true, Stdout: index.Span{Length: 2}}))
		w.end()
	}}))
}

// BenchmarkBacklog reads a whole index before any of the output, as after a pause of the reader. With
// -benchtime 10000000x it shows the memory that the most tasks take.
func BenchmarkBacklog(b *testing.B) {
	var peak uint64
	const batch = 1000
	measure := func() {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.HeapInuse)
	}
	require.NoError(b, Stream(b.Context(), script{play: func(options logs.Options) {
		w := startWorker(b, options, "main_0", 2)
		for task := range b.N {
			if w.run(task, "a row\n", 0); task%batch == 0 {
				w.sendIndex()
				w.stdout.Reset()
				measure()
			}
		}
		w.sendIndex()
		for left := b.N; left > 0; left -= batch {
			w.send(logs.Stdout, strings.Repeat("a row\n", min(left, batch)))
			measure()
		}
	}}, logs.Options{Write: func(logs.Chunk) error { return nil }}, func(_ logs.Chunk, note string) error { return fmt.Errorf("set aside: %s", note) }))
	b.ReportMetric(float64(peak)/(1<<20), "MiB-heap")
}
