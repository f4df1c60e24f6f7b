package results

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func TestTheFirstSuccessCountsForEveryReader(t *testing.T) {
	bothWays(t, func(w *world) {
		w.mustSubmit(linesJob("a b c"))
		failure := func(task int) Run { return Run{Record: Record{Service: "map", Task: task, Exit: 1}} }
		w.save(failure(0), failure(1))
		w.save(success("map", 0, "first"))
		w.save(success("map", 0, "the second"), failure(0))

		copied, missing := copyOut(w.T, w.claim.Place.ForContainers(), "map")
		assert.Equal(w, "0=first", copied)
		assert.Empty(w, missing)
		assert.Equal(w, "a:succeeded b:failed c:unfinished", states(w.T, w.dir, "map"))
		assert.Equal(w, "0=first", w.outputs("map"))
		assert.Equal(w, "a:succeeded b:failed c:unfinished", states(w.T, w.dir, "map"))
	})
}

func TestALaterGenerationReplacesAnEarlier(t *testing.T) {
	bothWays(t, func(w *world) {
		job := Job{Resume: true, Services: map[string]Service{"gang": {Tasks: 2, Instances: true, Gang: true}}}
		w.mustSubmit(job)
		w.save(success("gang", 0, "old"), success("gang", 1, "old"))
		again := success("gang", 1, "newer")
		again.Generation = 1
		w.save(again)
		assert.Equal(w, "0=old 1=newer", w.outputs("gang"))
		assert.Equal(w, ":succeeded :succeeded", states(w.T, w.dir, "gang"))
		assert.Equal(w, []int{0, 1}, w.mustSubmit(job)["gang"], "members that succeeded in different generations are no result")
	})
}

func TestAContainerMayDieAtAnyPointOfASave(t *testing.T) {
	for _, packed := range []bool{false, true} {
		for calls, saved := 0, false; !saved; calls++ {
			w := newWorld(t, packed)
			w.mustSubmit(linesJob("a"))
			w.fault = crashAfter(calls)
			saved = w.saver().Save(t.Context(), []Run{success("map", 0, "first")}) == nil
			w.fault = nil
			w.save(success("map", 0, "the second"))
			assert.Contains(t, []string{"0=first", "0=the second"}, w.outputs("map"))
			assert.Equal(t, "a:succeeded", states(t, w.dir, "map"), "after %d calls", calls)
		}
	}
}

func TestAWriteThatIsCutOffGoesOnInANewFile(t *testing.T) {
	bothWays(t, func(w *world) {
		w.mustSubmit(linesJob("a b"))
		synctest.Test(w.T, func(t *testing.T) {
			var cutOff bool
			w.fault = func(op, _ string) error {
				if cutOff && op == "sync" && time.Now().Minute() < 5 {
					return filesystem.ErrCutOff
				}
				return nil
			}
			saver := w.saver()
			require.NoError(t, saver.Save(t.Context(), []Run{success("map", 0, "a")}))
			cutOff = true
			require.NoError(t, saver.Save(t.Context(), []Run{success("map", 1, "b")}))
			assert.Equal(t, 5, time.Now().Minute(), "it returned only once the outage was over")
		})
		w.fault = nil
		assert.Equal(w, "0=a 1=b", w.outputs("map"))
	})
}

func TestASaverWhoseTokenHasEndedTakesTheNewest(t *testing.T) {
	bothWays(t, func(w *world) {
		w.mustSubmit(linesJob("a b"))
		place := w.claim.Place
		newest, ended := 1, 0 // These are tokens' numbers. A connection keeps the token that it began with.
		saver, err := newSaver(place, "container", func() (tree, error) {
			token, root := newest, w.tree(place.ForContainers())
			root.files = faultyFS{fault: func(string, string) error {
				if token <= ended {
					return records.ErrDenied
				}
				return nil
			}}
			return root, nil
		})
		require.NoError(w, err)
		defer saver.Close()
		require.NoError(w, saver.Save(w.Context(), []Run{success("map", 0, "a")}))
		newest, ended = 2, 1
		require.NoError(w, saver.Save(w.Context(), []Run{success("map", 1, "b")}))
		assert.Equal(w, "0=a 1=b", w.outputs("map"))
	})
}

func TestAnEarlierApplicationCannotSaveAfterAResume(t *testing.T) {
	bothWays(t, func(w *world) {
		w.mustSubmit(linesJob("a b"))
		leftOver := w.saver()
		w.mustSubmit(linesJob("b a"))
		require.ErrorContains(w, leftOver.Save(w.Context(), []Run{success("map", 0, "a")}), "taken over by a later application")
		assert.Empty(w, w.outputs("map"))
	})
}

// onlyPack returns the path and the content of the one pack that map has.
func (w *world) onlyPack() (string, []byte) {
	packs, err := filepath.Glob(filepath.Join(w.claim.Place.Store, recordsFolder, "map", "*"))
	require.NoError(w, err)
	require.Len(w, packs, 1)
	content, err := os.ReadFile(packs[0])
	require.NoError(w, err)
	return packs[0], content
}

func TestATornPackGivesTheRunsThatAreAllThere(t *testing.T) {
	w := newWorld(t, true)
	w.mustSubmit(linesJob("a b"))
	w.save(success("map", 0, "one\n{}\n"), success("map", 1, "two\n"))
	name, whole := w.onlyPack()
	firstEnd := bytes.LastIndex(whole, []byte(`{"service"`))
	for length := range len(whole) {
		require.NoError(t, os.WriteFile(name, whole[:length], 0o600))
		want := "a:unfinished b:unfinished"
		if length >= firstEnd {
			want = "a:succeeded b:unfinished"
		}
		require.Equal(t, want, states(t, w.dir, "map"), "with %d bytes", length)
	}
	assert.Equal(t, "0=one\n{}\n", w.outputs("map"))
}

func TestDamageInAPackIsNamedAndRunsAgain(t *testing.T) {
	w := newWorld(t, true)
	w.mustSubmit(linesJob("a b c"))
	large := strings.Repeat("x", 3*bufferSize)
	w.save(success("map", 0, large), success("map", 1, "spoiled"), success("map", 2, "c"))
	name, whole := w.onlyPack()
	require.NoError(t, os.WriteFile(name, bytes.Replace(whole, []byte("spoiled"), []byte("SPOILED"), 1), 0o600))

	require.ErrorContains(t, w.fetch(), "task 1 of map: its files do not match their checksum")
	assert.Equal(t, "0="+large+" 2=c", w.outputs("map"))
	assert.Equal(t, "a:succeeded b:incomplete c:succeeded", states(t, w.dir, "map"))
	assert.Equal(t, []int{1}, w.mustSubmit(linesJob("a b c"))["map"])
}

func TestAFetchMayBeCutShortAndRepeatedByTwoAtOnce(t *testing.T) {
	for calls, fetched := 0, false; !fetched; calls++ {
		w := newWorld(t, true)
		w.run("a b!", w.mustSubmit(linesJob("a b!"))["map"])
		w.fault = crashAfter(calls)
		fetched = w.fetch() == nil
		w.fault = nil
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { assert.NoError(t, w.fetch()) })
		}
		both.Wait()
		assert.Equal(t, "0=a", w.outputs("map"))
		assert.Equal(t, "a:succeeded b!:failed", states(t, w.dir, "map"))
		assert.NoDirExists(t, w.claim.Place.Store)
	}
}

func TestAFetchWritesOnlyInTheFolderThatWasClaimed(t *testing.T) {
	w, root := newWorld(t, true), t.TempDir()
	w.shelf = filepath.Join(root, "results")
	w.run("a", w.mustSubmit(linesJob("a"))["map"])
	app := application{}.ID
	require.NoError(t, notePlace(t.Context(), w.tree(w.shelf), app, w.claim.Place))
	cfg := site.Config{Staging: filesystem.LocalURL(root)}

	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(w.dir, moved))
	_, err := Fetch(t.Context(), cfg, nil, app)
	require.ErrorContains(t, err, "--to DIR")
	assert.NoDirExists(t, w.dir)
	reader, err := OpenApplication(t.Context(), cfg, nil, app)
	require.NoError(t, err, "the store can be read from anywhere")
	require.NoError(t, reader.Close())

	other := &world{T: t, dir: w.dir}
	other.mustSubmit(linesJob("z"))
	_, err = Fetch(t.Context(), cfg, nil, app)
	require.ErrorContains(t, err, "another job's")
	assert.Empty(t, other.outputs("map"))

	require.NoError(t, os.RemoveAll(w.dir))
	require.NoError(t, os.Rename(moved, w.dir))
	fetched, err := Fetch(t.Context(), cfg, nil, app)
	require.NoError(t, err)
	assert.Equal(t, Fetched{Folder: w.dir, Successes: 1}, fetched)
}

func TestOldPlacesAreSweptUnlessTheyLeadToAStore(t *testing.T) {
	shelf := tree{files: faultyFS{}, root: t.TempDir()}
	old := time.Now().Add(-placeLifetime - time.Hour)
	for id, name := range map[string]string{"FETCHED": "application_1_0001.json", "WAITING": "application_1_0002.json"} {
		require.NoError(t, writeJSON(t.Context(), shelf, name, notedPlace{version, Place{ID: id}}))
		require.NoError(t, os.Chtimes(shelf.path(name), old, old))
	}
	require.NoError(t, shelf.mkdir(t.Context(), "WAITING"))
	sweepPlaces(t.Context(), shelf)
	assert.NoFileExists(t, shelf.path("application_1_0001.json"))
	assert.FileExists(t, shelf.path("application_1_0002.json"))
}

func TestHadoopsUmaskIsRead(t *testing.T) {
	for text, want := range map[string]fs.FileMode{"022": 0o022, "77": 0o077, "u=rwx,g=rx,o=": 0o027, "a+rx,u+w": 0o022} {
		umask, err := umaskOf(conf.Conf{"fs.permissions.umask-mode": text})
		require.NoError(t, err)
		assert.Equal(t, want, umask, text)
	}
}

// The fixture was written when the format was new, and must stay as it is.
func TestVersion1IsReadAndANewerIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	folder, store := filepath.Join(dir, "folder"), filepath.Join(dir, "store")
	assert.Equal(t, "a:succeeded b:failed c:unfinished", states(t, store, "map"))
	copied, _ := copyOut(t, store, "map")
	assert.Equal(t, "0=one\n", copied)

	// The folder's resume was cut short before it had moved task 0 to 1.
	_, err := Open(t.Context(), site.Config{}, folder)
	require.ErrorContains(t, err, "run it again")
	w := &world{T: t, dir: folder}
	assert.Equal(t, []int{0}, w.mustSubmit(linesJob("b a"))["map"])
	assert.Equal(t, "1=one\n", w.outputs("map"))

	for _, name := range []string{claimFile, filepath.Join(recordsFolder, "map", resumedFile)} {
		name = filepath.Join(folder, claimPath(w.claim.Place.Claim), name)
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(name, bytes.Replace(content, []byte(`"version":1`), []byte(`"version":2`), 1), 0o600))
		require.ErrorContains(t, w.claimer(linesJob("a")).take(t.Context()), "it has version 2")
		require.NoError(t, os.WriteFile(name, content, 0o600))
	}
}
