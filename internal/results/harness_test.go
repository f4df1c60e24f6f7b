package results

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
)

var errCrash = errors.New("the process has died")

// faultyFS asks fault before each call that changes anything. It leaves files unsynced, which keeps the tests quick.
type faultyFS struct {
	filesystem.Local
	fault func(op, name string) error
}

// crashAfter returns a fault that lets so many calls through, and then no more.
func crashAfter(calls int) func(string, string) error {
	var made atomic.Int64
	return func(string, string) error {
		if made.Add(1) > int64(calls) {
			return errCrash
		}
		return nil
	}
}

func (f faultyFS) unless(op, name string, do func() error) error {
	if f.fault != nil {
		if err := f.fault(op, name); err != nil {
			return err
		}
	}
	return do()
}

func (f faultyFS) Rename(ctx context.Context, from, to string) error {
	return f.unless("rename", to, func() error { return f.Local.Rename(ctx, from, to) })
}

func (f faultyFS) RemoveAll(ctx context.Context, name string) error {
	return f.unless("remove", name, func() error { return f.Local.RemoveAll(ctx, name) })
}

func (f faultyFS) Create(ctx context.Context, name string, mode fs.FileMode) (file filesystem.Writer, err error) {
	err = f.unless("create", name, func() (err error) {
		file, err = f.Local.Create(ctx, name, mode)
		return err
	})
	return faultyFile{file, f, name}, err
}

type faultyFile struct {
	filesystem.Writer
	files faultyFS
	name  string
}

func (f faultyFile) Sync() error { return f.files.unless("sync", f.name, func() error { return nil }) }

// A world is a folder of results, and a staging root if the results are packed.
type world struct {
	*testing.T
	dir, shelf string
	fault      func(op, name string) error
	notes      []string
	claim      claim
}

func newWorld(t *testing.T, packed bool) *world {
	w := &world{T: t, dir: t.TempDir()}
	if packed {
		w.shelf = t.TempDir()
	}
	return w
}

// bothWays runs a test with containers that save directly, and with ones that pack.
func bothWays(t *testing.T, test func(w *world)) {
	t.Run("direct", func(t *testing.T) { test(newWorld(t, false)) })
	t.Run("packed", func(t *testing.T) { test(newWorld(t, true)) })
}

func (w *world) tree(dir string) tree {
	return tree{files: faultyFS{fault: w.fault}, root: dir, local: true}
}

// linesJob is a job with one service, map, that has a task for each word.
func linesJob(words string) Job {
	job := Job{Resume: true, Services: map[string]Service{}, Inputs: map[string]*io.SectionReader{}}
	lines := strings.Join(strings.Fields(words), "\n") + "\n"
	job.Services["map"] = Service{Tasks: strings.Count(lines, "\n"), HasInputs: true}
	job.Inputs["map"] = io.NewSectionReader(strings.NewReader(lines), 0, int64(len(lines)))
	return job
}

func (w *world) claimer(job Job) *claimer {
	job.Notify = func(note string) { w.notes = append(w.notes, note) }
	c := &claimer{job: job, folder: w.tree(w.dir), checkOver: func(context.Context, claim) error { return nil }}
	c.claim = claim{Version: version, Place: Place{Folder: w.dir, ID: rand.Text()}, Services: job.Services}
	if w.shelf != "" {
		c.claim.Place.Store = filepath.Join(w.shelf, c.claim.Place.ID)
	}
	c.fetch = func(ctx context.Context, earlier claim) error {
		waiting, err := earlier.awaitsFetch(ctx, c.folder)
		if waiting {
			_, err = fetch(ctx, earlier, w.tree(earlier.Place.Store), c.folder)
		}
		return err
	}
	return c
}

// submit returns, by service, the tasks that are left to run.
func (w *world) submit(job Job) (map[string][]int, error) {
	c := w.claimer(job)
	err := c.take(w.Context())
	if err == nil && w.shelf != "" {
		err = c.fillStore(w.Context(), w.tree(c.claim.Place.Store))
	}
	if err == nil {
		err = writeJSON(w.Context(), c.claim.in(c.folder), applicationFile, application{Version: version})
	}
	if err != nil {
		return nil, err
	}
	w.claim, w.notes = c.claim, nil
	c.report()
	left := map[string][]int{}
	for name, service := range job.Services {
		for task := range service.Tasks {
			if p := c.plans[name]; p == nil || p.source[task] == none {
				left[name] = append(left[name], task)
			}
		}
	}
	return left, nil
}

func (w *world) mustSubmit(job Job) map[string][]int {
	w.Helper()
	left, err := w.submit(job)
	require.NoError(w, err)
	return left
}

func (w *world) saver() *Saver {
	place := w.claim.Place
	saver, err := newSaver(place, rand.Text(), func() (tree, error) { return w.tree(place.ForContainers()), nil })
	require.NoError(w, err)
	w.Cleanup(func() { saver.Close() })
	return saver
}

// success is a run that has printed text.
func success(service string, task int, text string) Run {
	return Run{Record: Record{Service: service, Task: task}, Stdout: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))}
}

func (w *world) save(runs ...Run) {
	w.Helper()
	require.NoError(w, w.saver().Save(w.Context(), runs))
}

// run has each of map's tasks print its word, except that a word with an exclamation mark fails.
func (w *world) run(words string, tasks []int) {
	w.Helper()
	var runs []Run
	for _, task := range tasks {
		word := strings.Fields(words)[task]
		run := success("map", task, word)
		if strings.Contains(word, "!") {
			run.Exit = 3
		}
		runs = append(runs, run)
	}
	w.save(runs...)
}

func (w *world) fetch() error {
	if w.shelf == "" {
		return nil
	}
	_, err := fetch(w.Context(), w.claim, w.tree(w.claim.Place.Store), w.tree(w.dir))
	return err
}

// outputs returns what each task of a service printed, as "TASK=TEXT", once that is in the folder.
func (w *world) outputs(service string) string {
	w.Helper()
	require.NoError(w, w.fetch())
	return outputsIn(w.T, filepath.Join(w.dir, service))
}

func outputsIn(t *testing.T, folder string) string {
	entries, err := os.ReadDir(folder)
	require.NoError(t, unless(err, fs.ErrNotExist))
	var found []string
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(folder, entry.Name(), stdoutName))
		found = append(found, entry.Name()+"="+string(text))
	}
	return strings.Join(found, " ")
}

// states returns the record of a service, as "INPUT:STATE".
func states(t *testing.T, location, service string) string {
	t.Helper()
	reader, err := Open(t.Context(), site.Config{}, location)
	require.NoError(t, err)
	defer reader.Close()
	var found []string
	require.NoError(t, reader.Tasks(t.Context(), service, func(task Task) error {
		found = append(found, fmt.Sprintf("%s:%s", task.Input, task.State))
		return nil
	}))
	return strings.Join(found, " ")
}

// copyOut copies a service's results to a new folder, and returns their outputs and what was missing.
func copyOut(t *testing.T, location, service string) (outputs string, missing []string) {
	t.Helper()
	reader, err := Open(t.Context(), site.Config{}, location)
	require.NoError(t, err)
	defer reader.Close()
	dir := t.TempDir()
	require.NoError(t, reader.CopyTo(t.Context(), dir, []string{service}, func(task Task) error {
		if task.State == Incomplete {
			missing = append(missing, task.Missing)
		}
		return nil
	}))
	return outputsIn(t, filepath.Join(dir, service)), missing
}
