package am

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

const simulationSteps = 450

func simulate(t *testing.T, seed uint64, overYARN bool, tamper func(*records.AllocateRequest)) (trace []string, failure error) {
	synctest.Test(t, func(t *testing.T) {
		s, err := newSimulation(seed, overYARN)
		require.NoError(t, err)
		s.tamper = tamper
		failure = s.run(simulationSteps)
		if trace = s.trace; overYARN {
			assert.NoError(t, s.polled.stop())
		}
	})
	return trace, failure
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]uint64{"direct": 300, "yarn": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ForSeeds(t, count, func(seed uint64) {
				_, err := simulate(t, seed, name == "yarn", nil)
				assert.NoError(t, err)
			})
		})
	}
}

// Over YARN, only the seeds that update no container are sure to. Two new tokens for one node reach
// it in one call or in two, as the goroutines happen to run.
func TestASeedReplaysExactly(t *testing.T) {
	ForSeeds(t, 10, func(seed uint64) {
		overYARN := seed%3 == 0
		first, _ := simulate(t, seed, overYARN, nil)
		second, _ := simulate(t, seed, overYARN, nil)
		require.Greater(t, len(first), 50)
		assert.Equal(t, first, second)
	})
}

func TestTheSimulationCatchesDefects(t *testing.T) {
	for complaint, tamper := range map[string]func(*records.AllocateRequest){
		"the resource manager holds": func(r *records.AllocateRequest) { r.Release = nil },
		"the resource manager wants": func(r *records.AllocateRequest) {
			r.Asks = slices.DeleteFunc(r.Asks, func(ask records.Ask) bool { return ask.Count == 0 })
		},
		"waits to grow at the resource manager: false": func(r *records.AllocateRequest) {
			r.Updates = slices.DeleteFunc(r.Updates, func(update records.ContainerUpdate) bool { return update.Type == records.Increase })
		},
		"lacks the attribute": func(r *records.AllocateRequest) {
			for i := range r.Asks {
				if len(r.Asks[i].Constraints) > 0 {
					r.Asks[i].Constraints = []records.Constraint{records.AttributeIsNot("disk", "ssd")}
				}
			}
		},
		"is too small for": func(r *records.AllocateRequest) {
			for i := range r.Asks {
				r.Asks[i].Resource.MemoryMiB = 1
			}
		},
	} {
		var errs []error
		for seed := range uint64(20) {
			_, err := simulate(t, seed, false, tamper)
			errs = append(errs, err)
		}
		assert.ErrorContains(t, errors.Join(errs...), complaint)
	}
}

func TestTheSimulationCatchesDefectsOverYARN(t *testing.T) {
	_, err := simulate(t, 3, true, func(r *records.AllocateRequest) { r.Release = nil })
	assert.ErrorContains(t, err, "the resource manager holds")
}

// watch is what a program that uses the master would know: what its futures and callbacks have said
// so far.
type watch struct {
	requests   []*watchedRequest
	containers map[records.ContainerID]*Container
	// stages holds each container's latest callback, numbered in their due order.
	stages   map[records.ContainerID]int
	problems []error

	// changes holds those that have yet to settle.
	changes                      []watchedChange
	changesMade, changesReported int
	// inDoubt holds the containers whose nodes could not be given a token.
	inDoubt map[records.ContainerID]bool
}

type watchedRequest struct {
	request   records.Request
	pending   *Pending
	settled   bool
	container *Container
	err       error
}

const stageAllocated, stageStarted, stageStopped, stageCompleted = 1, 2, 3, 4

func (w *watch) expect(holds bool, format string, args ...any) {
	if !holds {
		w.problems = append(w.problems, fmt.Errorf(format, args...))
	}
}

func (w *watch) handler(trace *[]string) notifier {
	w.containers, w.stages = map[records.ContainerID]*Container{}, map[records.ContainerID]int{}
	reach := func(stage int) func(*Container) {
		return func(c *Container) {
			before := w.stages[c.ID]
			w.expect(before < stage && (before > 0 || stage == stageAllocated), "%s had callback %d after %d", c.ID, stage, before)
			w.stages[c.ID] = stage
			*trace = append(*trace, fmt.Sprint(stage, c.ID, c.Node))
		}
	}
	handler := recordTo(trace)
	w.inDoubt = map[records.ContainerID]bool{}
	handler.Changed = func(c *Container, change Change, err error) {
		w.changesReported++
		*trace = append(*trace, fmt.Sprint(change, c.ID, err))
	}
	handler.Allocated, handler.Started, handler.Stopped = reach(stageAllocated), reach(stageStarted), reach(stageStopped)
	handler.Completed = func(exit *callbacks.Exit) { reach(stageCompleted)(&Container{Container: exit.Container}) }
	handler.Adopted = func(c *Container) { w.expect(false, "adopted %s, which is this attempt's", c.ID) }
	return handler
}

func (w *watch) check() error {
	w.checkChanges()
	for _, watched := range w.requests {
		c, err := peek(&watched.pending.Future)
		switch {
		case watched.settled:
			if c != watched.container || !errors.Is(err, watched.err) {
				w.expect(false, "a future changed from %v to %v", watched.err, err)
			}
		case !errors.Is(err, errPending):
			watched.settled, watched.container, watched.err = true, c, err
			if err == nil {
				w.checkGrant(watched.request, c)
			}
		}
	}
	w.expect(len(w.containers) == len(w.stages), "%d futures have containers, and %d had callbacks", len(w.containers), len(w.stages))
	for id, c := range w.containers {
		exit, err := peek(&c.exit)
		if reported := w.stages[id] == stageCompleted; reported != (err == nil) {
			w.expect(false, "%s: its exit future says %v, and its callbacks %t", id, err, reported)
		} else if reported {
			w.checkExit(c, exit)
			delete(w.containers, id)
			delete(w.stages, id)
		}
	}
	return errors.Join(w.problems...)
}

func (w *watch) checkGrant(request records.Request, c *Container) {
	w.expect(w.containers[c.ID] == nil, "%s went to two requests", c.ID)
	w.containers[c.ID] = c
	w.expect(request.Resource.FitsIn(c.Resource), "%s is too small for %s", c.Resource, request.Resource)
	w.expect(c.Priority == int(request.Priority) && c.Tag == request.Tag, "%+v does not match %+v", c.Container, request)
	w.checkPlacement(request, c)
	inPlace := func(node rm.NodeSpec) bool {
		return node.Name == c.Node.Host() && (slices.Contains(request.Hosts, node.Name) || slices.Contains(request.Racks, node.Rack))
	}
	w.expect(!request.Strict || slices.ContainsFunc(simulatedNodes, inPlace), "%s is not where %+v must be", c.Node, request)
}

func (w *watch) checkExit(c *Container, exit callbacks.Exit) {
	w.expect(errOf(&c.stopped) == nil, "%s ended, and a stop would not settle", c.ID)
	w.expect(!c.launchAsked || !errors.Is(errOf(&c.launched), errPending), "%s ended with its launch unsettled", c.ID)
	want := callbacks.NoFault
	switch asked := c.stopAsked || c.releaseAsked; {
	case exit.Status == 1 && !asked || exit.Status == records.ExitUnknown:
		want = callbacks.ApplicationFault
	case exit.Status != 0 && !asked:
		want = callbacks.ClusterFault
	}
	w.expect(exit.Fault == want, "%s is the fault of %s, not %s", exit.Status, want, exit.Fault)
}

func (w *watch) checkAllSettled() error {
	for _, watched := range w.requests {
		w.expect(!errors.Is(errOf(&watched.pending.Future), errPending), "a request outlived Close")
	}
	for _, watched := range w.changes {
		w.expect(errors.Is(errOf(watched.future), ErrClosed), "a change outlived Close")
	}
	for id, c := range w.containers {
		w.expect(errors.Is(errOf(&c.exit), ErrClosed), "the exit of %s outlived Close", id)
	}
	return errors.Join(w.problems...)
}

// checkCounts counts afresh what the ledger keeps running totals of.
func (l *ledger) checkCounts() error {
	var w watch
	recount := func(queue *requestQueue) int {
		live := len(slices.DeleteFunc(slices.Clone(queue.requests), func(p *Pending) bool { return p.group == nil }))
		w.expect(live == queue.live, "a queue counts %d, and has %d", queue.live, live)
		return live
	}
	inGroups, inQueues, leaving := 0, 0, 0
	for _, s := range l.groupsByID {
		inGroups += recount(&s.queue)
	}
	for _, queue := range l.byPriority {
		inQueues += recount(queue)
	}
	for _, queue := range l.byTag {
		recount(queue)
	}
	for _, c := range l.held {
		if c.stopAsked || c.releaseAsked {
			leaving++
		}
	}
	w.expect(inGroups == l.pending && inQueues == l.pending, "%d are pending, %d in groups and %d in queues by priority", l.pending, inGroups, inQueues)
	for id, b := range l.placements.batches {
		w.expect(l.groupsByID[b.group.id] == b.group, "the batch %d has outlived its group", id)
	}
	w.expect(leaving == l.leaving, "%d are leaving, not %d", leaving, l.leaving)
	return errors.Join(w.problems...)
}

// compareWith checks that the ledger agrees with the resource manager. Call it only when no message
// is in flight.
func (l *ledger) compareWith(holdings rm.Holdings) error {
	var w watch
	ours, theirs := map[int64]int{}, map[int64]int{}
	for id, s := range l.groupsByID {
		ours[id] = s.queue.live
	}
	for _, ask := range holdings.Asks {
		if b := l.placements.batches[ask.RequestID]; b != nil {
			theirs[b.group.id] += ask.Count
		} else if ask.Location == records.AnyLocation {
			theirs[ask.RequestID] = ask.Count
		}
	}
	for g := range l.unsent.oversized { // The resource manager refuses to hear their counts.
		delete(ours, g.id)
		delete(theirs, g.id)
	}
	w.expect(maps.Equal(ours, theirs), "the resource manager wants %v, and the master %v", theirs, ours)
	for _, report := range holdings.Containers {
		c := l.held[report.Container.ID]
		w.expect(c != nil && !c.stopAsked && !c.releaseAsked, "the resource manager holds %s, which the master gave up", report.Container.ID)
	}
	w.expect(len(l.held) <= len(holdings.Containers), "the master holds %d containers, and the resource manager %d", len(l.held), len(holdings.Containers))
	return errors.Join(w.problems...)
}
