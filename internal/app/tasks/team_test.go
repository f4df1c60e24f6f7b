package tasks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
)

// A team plays workers in virtual time. One whose turn is deferred calls again only when a Review
// wakes it, so a wake-up that is lost shows as a team that never finishes.
type team struct {
	*testing.T
	q       *Queue
	saved   journal.Entries
	now     time.Time
	members []*member
	// behave gives the length and exit code of a run.
	behave func(m *member, task int) (time.Duration, int)
	// more is how many tasks the members ask for beyond one, and saveTime how long a result takes to save.
	more     int
	saveTime time.Duration
	// ungranted is how many more workers the service asks for in vain.
	ungranted int

	reviewDue time.Time
	runs      map[int]int
	replaced  []string
	joined    int
}

type member struct {
	name    string
	turn    api.Turn
	savedAt int
	waiting bool
	batch   []api.Task
	// current is the run of the batch's first task, and saving are those whose results are not durable yet.
	current playedRun
	saving  []playedRun
	unsent  []api.Result
}

type playedRun struct {
	api.Result
	due time.Time
}

func newTeam(t *testing.T, rules spec.Tasks, workers int, behave func(m *member, task int) (time.Duration, int)) *team {
	q, err := NewQueue("crunch", rules, nil, nil)
	require.NoError(t, err)
	tm := &team{T: t, q: q, saved: journal.Entries{}, now: start, behave: behave, runs: map[int]int{}}
	q.Review(workers, start)
	for range workers {
		tm.join()
	}
	return tm
}

func (tm *team) join() {
	m := &member{name: fmt.Sprint("w", tm.joined), turn: api.Turn{Number: 1}}
	tm.members, tm.joined = append(tm.members, m), tm.joined+1
	tm.call(m)
}

func (tm *team) leave(m *member, exit int) {
	tm.q.ContainerEnded(m.name, exit, tm.now)
	tm.members = slices.DeleteFunc(tm.members, func(other *member) bool { return other == m })
}

func (tm *team) call(m *member) {
	m.turn, m.unsent = m.turn.With(m.savedAt, m.unsent...), nil
	for _, run := range m.saving {
		m.turn.Saving = append(m.turn.Saving, run.Task)
	}
	m.turn.More = tm.more
	tm.repeat(m)
}

func (tm *team) repeat(m *member) {
	answer, err := tm.q.TakeTurn(m.name, m.turn, tm.now)
	require.NoError(tm, err)
	if m.waiting, m.savedAt = answer.Deferred, answer.Saved; !answer.Early && !answer.Deferred {
		save(tm.q, tm.saved)
	}
	if m.batch = answer.Tasks(); len(m.batch) > 0 {
		tm.begin(m)
	} else if !answer.Wait {
		tm.leave(m, 0)
	}
}

func (tm *team) begin(m *member) {
	task := m.batch[0].Task
	tm.runs[task]++
	took, exit := tm.behave(m, task)
	m.current = playedRun{api.Result{Task: task, Exit: exit, Milliseconds: took.Milliseconds()}, tm.now.Add(took)}
}

// review takes the master's steps until they wake nobody.
func (tm *team) review() {
	for {
		review := tm.q.Review(len(tm.members)+tm.ungranted, tm.now)
		if tm.reviewDue = review.Next; len(review.Woken)+len(review.Unfit) == 0 {
			return
		}
		save(tm.q, tm.saved)
		for _, m := range slices.Clone(tm.members) {
			_, superseded := tm.q.Superseded(m.name)
			switch woken := slices.Contains(review.Woken, m.name); {
			case slices.Contains(review.Unfit, m.name):
				tm.replaced = append(tm.replaced, m.name)
				tm.leave(m, 0)
				tm.join()
			case woken && m.waiting:
				tm.repeat(m)
			case woken && superseded:
				tm.call(m)
			}
		}
	}
}

// advance goes to the next event, and reports whether there is one.
func (tm *team) advance() bool {
	tm.review()
	next := Review{Next: tm.reviewDue}
	for _, m := range tm.members {
		if len(m.batch) > 0 {
			next.dueBy(m.current.due)
		}
		if len(m.saving) > 0 {
			next.dueBy(m.saving[0].due)
		}
	}
	if next.Next.IsZero() {
		return false
	}
	tm.now = next.Next
	for _, m := range slices.Clone(tm.members) {
		moved := len(m.batch) > 0 && !m.current.due.After(tm.now)
		if moved {
			m.saving = append(m.saving, playedRun{m.current.Result, tm.now.Add(tm.saveTime)})
			if m.batch = m.batch[1:]; len(m.batch) > 0 {
				tm.begin(m)
			}
		}
		for ; len(m.saving) > 0 && !m.saving[0].due.After(tm.now); m.saving = m.saving[1:] {
			m.unsent, moved = append(m.unsent, m.saving[0].Result), true
		}
		if moved && len(m.batch) == 0 {
			tm.call(m)
		}
	}
	return true
}

// finish plays until every worker has left, and returns the time since the start.
func (tm *team) finish() time.Duration {
	for tm.advance() {
	}
	require.Empty(tm, tm.members, "workers wait for ever")
	return tm.now.Sub(start)
}

// crash replaces the master by one that knows only the journal. Members that run take their turns later.
func (tm *team) crash() {
	tm.q = restored(tm.T, tm.q, tm.saved)
	for _, name := range tm.q.Workers() {
		if !slices.ContainsFunc(tm.members, func(m *member) bool { return m.name == name }) {
			tm.q.ContainerEnded(name, 0, tm.now)
		}
	}
	tm.q.Review(len(tm.members), tm.now)
	for _, m := range slices.Clone(tm.members) {
		if m.waiting {
			tm.repeat(m)
		}
	}
}

func (tm *team) enqueue(count int, closing bool) api.Enqueued {
	added, err := tm.q.Enqueue(api.Enqueue{Inputs: slices.Repeat([]string{"x"}, count), Close: closing}, "")
	require.NoError(tm, err)
	tm.review()
	save(tm.q, tm.saved)
	return added
}

func taking(took time.Duration) func(*member, int) (time.Duration, int) {
	return func(*member, int) (time.Duration, int) { return took, 0 }
}

func TestBatchesAndBackgroundSavingRunNoTaskAgainAfterACrash(t *testing.T) {
	const total = 400
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		var tm *team
		tm = newTeam(t, spec.Tasks{Open: true, Idle: spec.Duration{Duration: time.Hour}, Retries: 1}, 3, func(_ *member, task int) (time.Duration, int) {
			return time.Duration(1+r.IntN(5)) * time.Millisecond, max(0, task%50-47-tm.runs[task]+1)
		})
		tm.more, tm.saveTime = r.IntN(20), time.Duration(r.IntN(20))*time.Millisecond
		for added := 0; !tm.q.IsDrained(); {
			switch roll := r.IntN(20); {
			case added < total && (roll == 0 || tm.q.Unfinished() == 0):
				require.Equal(t, added, tm.enqueue(total/10, added == total*9/10).First)
				added += total / 10
			case roll == 1:
				tm.crash()
			case roll == 2:
				save(tm.q, tm.saved)
			default:
				require.True(t, tm.advance(), "seed %d is stuck", seed)
			}
		}
		tm.finish()
		for task := range total {
			require.Equal(t, 1+min(max(task%50-47, 0), 1), tm.runs[task], "seed %d, task %d", seed, task)
		}
		assert.Equal(t, counts{succeeded: total * 49 / 50, failed: total / 50}, tm.q.counts)
	}
}

func TestBatchesShrinkSoThatWorkersFinishTogether(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 1000}, 0, taking(time.Millisecond))
	tm.more = api.MaxMoreTasks
	tm.q.Review(4, start)
	for range 4 {
		tm.join()
	}
	assert.Len(t, tm.members[0].batch, 1+api.MaxMoreTasks)
	assert.Equal(t, 4, tm.q.Progress().Running)
	assert.LessOrEqual(t, tm.finish(), 251*time.Millisecond)
}

func TestATaskThatKillsItsContainerIsFoundAmongItsBatch(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 100}, 0, taking(time.Millisecond))
	tm.more = 9
	tm.join()
	for !tm.q.IsDrained() {
		if m := tm.members[0]; m.current.Task == 5 {
			tm.leave(m, 137)
			tm.join()
		} else {
			tm.advance()
		}
	}
	assert.Equal(t, "1 of 100 tasks failed: 5", tm.q.Summary())
	assert.Equal(t, 137, tm.q.FailedExit)
}

func slowOn(name string) func(*member, int) (time.Duration, int) {
	return func(m *member, _ int) (time.Duration, int) {
		if m.name == name {
			return time.Hour, 0
		}
		return time.Second, 0
	}
}

func TestAStragglerGetsOneCopyAndIsStopped(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 4, Speculate: true}, 4, slowOn("w1"))
	tm.advance()
	tm.review()
	assert.Len(t, tm.members, 2, "one idle worker is enough for one copy")
	assert.Equal(t, (slowFactor+1)*time.Second, tm.finish())
	assert.Equal(t, map[int]int{0: 1, 1: 2, 2: 1, 3: 1}, tm.runs)
	assert.Equal(t, []int{1, 0}, []int{tm.q.Progress().Copies, tm.q.Progress().Copying})
}

func TestNoCopyIsMadeUnlessAskedForOrWhileTasksWait(t *testing.T) {
	assert.Equal(t, time.Hour, newTeam(t, spec.Tasks{Count: 4}, 4, slowOn("w1")).finish())
	assert.Equal(t, 20*time.Second, newTeam(t, spec.Tasks{Count: 20, Speculate: true}, 2, slowOn("w1")).finish())
}

func TestANewMasterStillKnowsWhatIsSlow(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 2, Speculate: true}, 2, slowOn("w1"))
	tm.advance()
	report := tm.members[1].turn.With(0)
	report.Running = new(1)
	_, err := tm.q.TakeTurn("w1", report, tm.now)
	require.NoError(t, err)
	save(tm.q, tm.saved)
	tm.crash()
	assert.Equal(t, (slowFactor+1)*time.Second, tm.finish())
}

func TestACopyThatFailsLeavesTheLastWordToTheOriginal(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 2, Speculate: true}, 2, func(m *member, task int) (time.Duration, int) {
		if m.name == "w1" {
			return time.Hour, 0
		}
		return time.Second, task
	})
	assert.Equal(t, time.Hour, tm.finish())
	assert.Equal(t, counts{succeeded: 2}, tm.q.counts)
	assert.Equal(t, 2, tm.runs[1])
}

func TestBrokenWorkersCostNoTaskAndAreReplaced(t *testing.T) {
	for _, broken := range [][]string{{"w0"}, {"w0", "w1"}} {
		tm := newTeam(t, spec.Tasks{Count: 200, Retries: 2}, 4, func(m *member, _ int) (time.Duration, int) {
			if slices.Contains(broken, m.name) {
				return time.Millisecond, 1
			}
			return time.Minute, 0
		})
		tm.finish()
		assert.Equal(t, counts{succeeded: 200}, tm.q.counts)
		assert.ElementsMatch(t, broken, tm.replaced)
	}
}

func TestWorkersAreNotBlamedForBadTasks(t *testing.T) {
	for name, fails := range map[string]func(task int) bool{
		"all": func(int) bool { return true }, "a stretch": func(task int) bool { return task/10 == 5 }, "odd": func(task int) bool { return task%2 == 1 },
	} {
		runs := 0
		tm := newTeam(t, spec.Tasks{Count: 200, Retries: 2}, 4, func(_ *member, task int) (time.Duration, int) {
			if runs++; fails(task) {
				return time.Second, 1
			}
			return time.Second, 0
		})
		took := tm.finish()
		assert.Empty(t, tm.replaced, name)
		assert.LessOrEqual(t, took, time.Duration(runs)*time.Second/4*11/10+2*time.Second, name)
	}
}

func TestWorkersThatNeverComeAreWaitedForOnce(t *testing.T) {
	runs := 0
	tm := newTeam(t, spec.Tasks{Count: 200, Retries: 2}, 1, func(_ *member, task int) (time.Duration, int) {
		runs++
		return time.Millisecond, min(task%5, 1)
	})
	tm.ungranted = 7
	took := tm.finish()
	assert.InDelta(t, briefPause, took, float64(time.Duration(runs)*time.Millisecond))
	assert.Equal(t, counts{succeeded: 40, failed: 160}, tm.q.counts)
}

func TestAnOpenQueueKeepsItsBusiestWorkerAndGivesBackTheRest(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Open: true, Idle: spec.Duration{Duration: time.Minute}}, 3, taking(time.Second))
	for range 100 {
		tm.enqueue(1, false)
		require.Equal(t, 1, tm.q.Progress().Running, "an idle worker is woken")
		for tm.q.Unfinished() > 0 {
			tm.advance()
		}
	}
	assert.Len(t, tm.members, 1)
	assert.Equal(t, 160*time.Second, tm.finish())
	assert.False(t, tm.q.IsDrained())
}

func TestATaskIsNotHandedOutBeforeItIsDurable(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Open: true, Idle: spec.Duration{Duration: time.Minute}}, 1, taking(time.Second))
	_, err := tm.q.Enqueue(api.Enqueue{Inputs: []string{"x"}}, "")
	require.NoError(t, err)
	tm.q.TakeChanges()
	answer, err := tm.q.TakeTurn("w0", tm.members[0].turn, start)
	require.NoError(t, err)
	assert.True(t, answer.Deferred && answer.Urgent)
	tm.q.Committed()
	tm.repeat(tm.members[0])
	assert.Equal(t, 1, tm.runs[0])
}

func TestOnlyItsOwnTasksAddToAClosedQueue(t *testing.T) {
	tm, one := newTeam(t, spec.Tasks{Open: true, Idle: spec.Duration{Duration: time.Minute}}, 1, taking(time.Second)), api.Enqueue{Inputs: []string{"x"}}
	tm.enqueue(1, true)
	tm.enqueue(0, true)
	_, err := tm.q.Enqueue(one, "stranger")
	assert.ErrorContains(t, err, "is closed")
	_, err = tm.q.Enqueue(one, "w0")
	require.NoError(t, err)
	save(tm.q, tm.saved)
	assert.Equal(t, 2*time.Second, tm.finish())

	_, err = newQueue(t, 1, 0, nil).Enqueue(one, "")
	assert.ErrorContains(t, err, "open: true")
}

func TestResumedTasksAreNotRunOrReported(t *testing.T) {
	q, err := NewQueue("crunch", spec.Tasks{Count: 5}, api.Ranges{{0, 1}, {3, 3}}, nil)
	require.NoError(t, err)
	var ran, reported []int
	drain(q, "a", func(task int) int { ran = append(ran, task); return 0 })
	var reader ResultReader
	for _, change := range q.TakeChanges() {
		reader.Read(change.Key, change.Value, func(_ string, task int, _ bool) { reported = append(reported, task) })
	}
	assert.Equal(t, []int{2, 4}, ran)
	assert.Equal(t, ran, reported)
	assert.Equal(t, api.TaskProgress{Total: 5, Succeeded: 5, Resumed: 3, Started: start}, q.Progress())
	states, err := q.States(1, 3)
	require.NoError(t, err)
	assert.Equal(t, api.TaskStates{Resumed: api.Ranges{{1, 1}, {3, 3}}, Succeeded: api.Ranges{{2, 2}}}, states)
}
