package results

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAResumeMatchesByInputAndRenumbers(t *testing.T) {
	bothWays(t, func(w *world) {
		const before, after = "a b! twice gone twice c", "c twice new b a twice twice"
		w.run(before, w.mustSubmit(linesJob(before))["map"])
		left := w.mustSubmit(linesJob(after))["map"]
		assert.Equal(w, []int{2, 3, 6}, left)
		aside := w.claim.setAsideIn(w.tree(w.dir))
		assert.Equal(w, []string{"Resuming: 4 of 7 tasks of map have succeeded.", "Set aside 1 of the earlier results, in " + aside.String()}, w.notes)
		w.run(after, left)
		assert.Equal(w, "0=c 1=twice 2=new 3=b 4=a 5=twice 6=twice", w.outputs("map"))
		assert.Equal(w, "3=gone", outputsIn(w.T, aside.path("map")))
		assert.FileExists(w, aside.path(".inputs/map"))
		assert.Empty(w, w.mustSubmit(linesJob(after)))
	})
}

func TestAResumeMayDieAtAnyStep(t *testing.T) {
	const before, during, after = "a b c gone", "b c a", "c a new b"
	for calls, finished := 0, false; !finished; calls++ {
		w := newWorld(t, false)
		w.run(before, w.mustSubmit(linesJob(before))["map"])
		w.fault = crashAfter(calls)
		_, err := w.submit(linesJob(during))
		finished, w.fault = err == nil, nil

		left := w.mustSubmit(linesJob(after))["map"]
		require.Equal(t, []int{2}, left, "after %d calls", calls)
		w.run(after, left)
		require.Equal(t, "0=c 1=a 2=new 3=b", w.outputs("map"), "after %d calls", calls)
		aside, err := filepath.Glob(filepath.Join(w.dir, ownFolder, setAsideFolder, "*", "map", "3", stdoutName))
		require.NoError(t, err)
		require.Len(t, aside, 1, "after %d calls", calls)
	}
}

func TestWhatIsNotWholeOrHasNoRecordRunsAgain(t *testing.T) {
	w := newWorld(t, false)
	w.mustSubmit(linesJob("a b c d"))
	w.run("a b c d", []int{0, 1, 2})
	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, "map/0")))
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "map/1/stdout"), nil, 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(w.dir, "map/3"), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(w.dir, "map/notes"), 0o700))

	copied, missing := copyOut(t, w.dir, "map")
	assert.Equal(t, "2=c", copied)
	assert.Equal(t, []string{w.dir + "/map/0/stdout is gone", w.dir + "/map/1/stdout has 0 bytes, and was saved with 1"}, missing)
	assert.Equal(t, []int{0, 1, 3}, w.mustSubmit(linesJob("a b c d"))["map"])
	assert.Equal(t, "2=c notes=", w.outputs("map"))
}

func stagesJob(words string) Job {
	job := linesJob(words)
	job.Services["reduce"] = Service{Tasks: 2, After: []string{"map"}}
	job.Services["publish"] = Service{Tasks: 1, Instances: true, After: []string{"reduce"}}
	job.Services["other"] = Service{Tasks: 1}
	return job
}

func TestALaterStageRunsAgainWhenAnEarlierChanges(t *testing.T) {
	for words, wanted := range map[string]map[string][]int{
		"a b":   {},
		"a b c": {"map": {2}, "reduce": {0, 1}, "publish": {0}},
		"a":     {"reduce": {0, 1}, "publish": {0}},
		"b a":   {"reduce": {0, 1}, "publish": {0}},
	} {
		w := newWorld(t, false)
		for service, tasks := range w.mustSubmit(stagesJob("a b")) {
			for _, task := range tasks {
				w.save(success(service, task, "done"))
			}
		}
		assert.Equal(t, wanted, w.mustSubmit(stagesJob(words)), words)
		assert.Equal(t, len(wanted) > 0, w.outputs("publish") == "", words)
	}
}

func TestTheClusterIsSentTheKeptResultsThatALaterStageNeeds(t *testing.T) {
	w := newWorld(t, true)
	w.run("a b", w.mustSubmit(stagesJob("a b"))["map"])
	w.save(success("reduce", 0, "r"), success("reduce", 1, "r"))
	w.save(success("other", 0, "o"))
	assert.Equal(t, map[string][]int{"publish": {0}}, w.mustSubmit(stagesJob("a b")))

	copied, _ := copyOut(t, w.claim.Place.Store, "map")
	assert.Equal(t, "0=a 1=b", copied)
	copied, missing := copyOut(t, w.claim.Place.Store, "other")
	assert.Empty(t, copied)
	assert.Contains(t, fmt.Sprint(missing), `only the results that "after" calls for`)
}

func TestAGangIsKeptOnlyAsAWhole(t *testing.T) {
	w := newWorld(t, false)
	job := func(size int, gang bool) Job {
		return Job{Resume: true, Services: map[string]Service{"s": {Tasks: size, Instances: true, Gang: gang}}}
	}
	w.mustSubmit(job(2, true))
	w.save(success("s", 1, "x"))
	assert.Equal(t, []int{0}, w.mustSubmit(job(2, false))["s"])
	assert.Equal(t, []int{0, 1}, w.mustSubmit(job(2, true))["s"])
	w.save(success("s", 0, "x"), success("s", 1, "x"))
	assert.Empty(t, w.mustSubmit(job(2, true)))
	assert.Equal(t, []int{0}, w.mustSubmit(job(1, true))["s"])
}

func TestEachDifferenceIsNamed(t *testing.T) {
	w := newWorld(t, false)
	w.mustSubmit(Job{Services: map[string]Service{"dropped": {Tasks: 1}, "queue": {Open: true}, "s": {
		Tasks: 1, Command: []string{"old"}, Env: map[string]string{"A": "1", "B": "1"}, Files: map[string]string{"code": "1", "removed": "1"},
	}}})
	for _, service := range []string{"dropped", "queue", "s"} {
		w.save(success(service, 0, "x"))
	}
	job := Job{Services: map[string]Service{"added": {Tasks: 1}, "queue": {Open: true}, "s": {
		Tasks: 1, Script: "1", Env: map[string]string{"A": "2", "C": "1"}, Collect: []string{"*"}, Files: map[string]string{"code": "2", "new": "1"},
	}}}
	_, err := w.submit(job)
	require.ErrorContains(t, err, "add --resume")

	job.Resume = true
	_, err = w.submit(job)
	require.ErrorAs(t, err, &Refusal{})
	require.ErrorContains(t, err, `:
  the service added is new
  the service dropped is gone
  queue: the tasks of an open queue arrive while it runs, so they cannot be matched, and its results would be set aside
  s: the command was ["old"], and is now []
  s: the script has changed
  s: the variable A has changed
  s: the variable B is gone
  s: the variable C is new
  s: collect was [], and is now ["*"]
  s: the content of code has changed
Add --force`)

	job.Force = true
	assert.Equal(t, map[string][]int{"added": {0}}, w.mustSubmit(job))
	assert.Equal(t, "0=x", w.outputs("s"))
	assert.Empty(t, w.outputs("queue"))
	assert.NoDirExists(t, filepath.Join(w.dir, "dropped"))
}

func TestOneOfRacingSubmitsWins(t *testing.T) {
	w := newWorld(t, false)
	for _, words := range []string{"a b", "b a"} {
		// All have seen the same claim before any makes the next.
		const racers = 4
		var seen, done sync.WaitGroup
		seen.Add(racers)
		errs, claims := make([]error, racers), make([]claim, racers)
		for i := range racers {
			arrive := sync.OnceFunc(func() { seen.Done(); seen.Wait() })
			racer := &world{T: t, dir: w.dir, fault: func(string, string) error { arrive(); return nil }}
			done.Go(func() {
				_, errs[i] = racer.submit(linesJob(words))
				claims[i] = racer.claim
			})
		}
		done.Wait()
		winners := 0
		for i, err := range errs {
			if !errors.Is(err, ErrInUse) {
				require.NoError(t, err)
				winners, w.claim = winners+1, claims[i]
			}
		}
		require.Equal(t, 1, winners)
		w.run(words, []int{0, 1})
	}
	assert.Equal(t, "0=b 1=a", w.outputs("map"))
}
