package enqueued

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/staging"
)

// application is what outlasts a master: a staging folder, and the journal's content.
type application struct {
	t       *testing.T
	folder  *staging.Folder
	path    string
	journal journal.Entries
	shipped *inputs.File
	attempt int
	// refusals is how many more files cannot be made.
	refusals int
}

func newApplication(t *testing.T) *application {
	a := &application{t: t, path: t.TempDir(), journal: journal.Entries{}}
	var err error
	a.folder, err = (&staging.Manifest{Cluster: "http://127.0.0.1:1", Folder: filesystem.Local{}.URL(a.path)}).OpenFolder()
	require.NoError(t, err)
	return a
}

type refusingFolder struct {
	*staging.Folder
	refusals *int
}

func (f refusingFolder) Create(ctx context.Context, name string) (staging.Writer, error) {
	if *f.refusals > 0 {
		*f.refusals--
		return nil, filesystem.ErrCutOff
	}
	return f.Folder.Create(ctx, name)
}

func (a *application) open() (*Store, error) {
	a.attempt++
	s, err := Open(a.t.Context(), Options{
		Folder: refusingFolder{a.folder, &a.refusals}, Attempt: a.attempt, Local: a.t.TempDir(), MaxBatches: 3,
		Queues: map[string]*inputs.File{"a": a.shipped, "b": nil}, Logger: hclog.NewNullLogger(),
	}, a.journal)
	if err == nil {
		a.t.Cleanup(s.Close)
	}
	return s, err
}

func (a *application) nextAttempt() *Store {
	s, err := a.open()
	require.NoError(a.t, err)
	return s
}

func (a *application) step(s *Store, batches ...Batch) {
	changes, err := s.Changes(a.t.Context(), batches...)
	require.NoError(a.t, err)
	for _, change := range changes {
		a.journal.Apply(journal.Entries{change.Key: change.Value})
	}
	require.NoError(a.t, s.Append(a.t.Context(), batches...))
}

func linesOf(t *testing.T, s *Store, service string) (lines []string) {
	file := s.Inputs()[service]
	for task := range file.Len() {
		line, err := file.Line(task)
		require.NoError(t, err)
		lines = append(lines, string(line))
	}
	return lines
}

func TestEachAttemptHasTheShippedInputsAndAllThatWereAdded(t *testing.T) {
	a := newApplication(t)
	var err error
	a.shipped, err = inputs.Create(t.TempDir())
	require.NoError(t, err)
	defer a.shipped.Close()
	require.NoError(t, a.shipped.Append([]byte("caf\xe9\n")))
	wantA, wantB := []string{"caf\xe9"}, []string(nil)
	s := a.nextAttempt()
	for i := range 20 {
		batches := []Batch{{"a", len(wantA), []string{fmt.Sprint("<a> ", i), " é "}}}
		if wantA = append(wantA, batches[0].Inputs...); i%3 == 0 {
			batches, wantB = append(batches, Batch{"b", len(wantB), []string{fmt.Sprint(i)}}), append(wantB, fmt.Sprint(i))
		}
		if a.step(s, batches...); i%2 == 0 {
			require.NoError(t, a.folder.RemoveUnneeded(t.Context(), &staging.Manifest{}, nil, 9))
			s = a.nextAttempt()
		}
		require.Equal(t, wantA, linesOf(t, s, "a"))
		require.Equal(t, wantB, linesOf(t, s, "b"))
	}
}

func TestLargeInputsNeverEnterTheJournal(t *testing.T) {
	a := newApplication(t)
	s, long := a.nextAttempt(), strings.Repeat("x", 64<<10)
	a.step(s, Batch{"a", 0, []string{"short"}})
	a.step(s, Batch{"a", 1, strings.Fields(strings.Repeat(long+" ", 16))})
	assert.Equal(t, journal.Entries{"enqueued/0000000000": []byte(`{"file":"enqueued-000001-000001.jsonl","batches":2}`)}, a.journal)
	assert.Len(t, linesOf(t, a.nextAttempt(), "a"), 17)
}

func TestAFullStagingFolderIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApplication(t)
		a.refusals = 5
		a.step(a.nextAttempt(), Batch{"a", 0, []string{"0"}}, Batch{"a", 1, []string{"1"}}, Batch{"a", 2, []string{"2"}})
		assert.Zero(t, a.refusals)
		assert.Equal(t, []string{"0", "1", "2"}, linesOf(t, a.nextAttempt(), "a"))
	})
}

func TestTheStoredFormIsReadAndDamageIsRefused(t *testing.T) {
	const whole = `{"version":1}
{"service":"a","inputs":["zero","one"]}
{"service":"a","first":2,"inputs":["two"]}
`
	a := newApplication(t)
	a.journal["enqueued/0000000000"] = []byte(`{"file":"enqueued-000001-000001.jsonl","batches":2}`)
	a.journal["enqueued/0000000002"] = []byte(`{"service":"a","first":3,"inputs":["three"]}`)
	store := func(content string) {
		require.NoError(t, os.WriteFile(filepath.Join(a.path, "enqueued-000001-000001.jsonl"), []byte(content), 0o600))
	}
	store(whole)
	assert.Equal(t, []string{"zero", "one", "two", "three"}, linesOf(t, a.nextAttempt(), "a"))

	for content, want := range map[string]string{
		strings.Replace(whole, ":1}", ":2}", 1): "enqueued-000001-000001.jsonl: it has version 2",
		whole[:len(whole)-5]:                    "it has 1 of its 2 lines",
		strings.Replace(whole, `,"one"`, "", 1): "do not follow",
	} {
		store(content)
		_, err := a.open()
		assert.ErrorContains(t, err, want)
	}
}
