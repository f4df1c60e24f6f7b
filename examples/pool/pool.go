package main

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// pool is one attempt's state. The callbacks and the loop in run share it under the lock.
type pool struct {
	settings
	sync.Mutex
	master *am.Master
	// serving holds the workers that count, oldest first. Live counts those that are leaving too.
	serving                 []*am.Container
	wanted, requested, live int
	// result is set once the application is to end, and drained is closed when it can.
	result  *records.FinishRequest
	drained chan struct{}
}

// run is one attempt of the master.
func run(ctx context.Context, s settings) error {
	p := &pool{settings: s, drained: make(chan struct{})}
	drained := p.drained
	if err := p.connect(ctx); err != nil {
		return err
	}
	defer p.master.Close()
	for {
		if length, err := p.queueLength(ctx); err != nil {
			slog.Warn("cannot read the queue's length, so the pool keeps its size", "error", err)
		} else {
			p.update(func() { p.wanted = min((max(length, 0)+p.perWorker-1)/p.perWorker, p.maxWorkers) })
		}
		select {
		case <-time.After(p.interval):
		case <-drained:
			return p.master.Finish(ctx, p.result.Status, p.result.Diagnostics)
		case <-p.master.Done():
			return p.master.Err()
		}
	}
}

// connect holds the lock, so that no callback runs before the pool knows what it has inherited.
func (p *pool) connect(ctx context.Context) (err error) {
	p.Lock()
	defer p.Unlock()
	p.master, err = am.Connect(ctx, am.Options{Callbacks: am.Callbacks{
		Allocated:         func(c *am.Container) { p.update(func() { p.launch(c) }) },
		Completed:         func(exit callbacks.Exit) { p.update(func() { p.completed(ctx, exit) }) },
		Preemption:        func(c *am.Container, _ bool) { p.update(func() { p.retire(c) }) },
		ShutdownRequested: func(result records.FinishRequest) { p.update(func() { p.end(result.Status, result.Diagnostics) }) },
		Rejected: func(_ records.Request, err error) {
			p.update(func() { p.requested--; p.end(records.Failed, err.Error()) })
		},
	}})
	if err == nil {
		p.serving = p.master.Adopted()
		p.wanted, p.live = len(p.serving), len(p.serving)
		p.checkFailures()
	}
	return err
}

// update makes a change, and then brings the pool to the size that is wanted.
func (p *pool) update(change func()) {
	p.Lock()
	defer p.Unlock()
	if change(); p.result != nil {
		p.wanted = 0
	}
	for ; len(p.serving)+p.requested < p.wanted; p.requested++ {
		p.master.Request(records.Request{Resource: records.Resource{MemoryMiB: 256}, Tag: "worker"})
	}
	p.requested -= p.master.Cancel(len(p.serving) + p.requested - p.wanted)
	for len(p.serving) > p.wanted {
		p.retire(p.serving[len(p.serving)-1])
	}
	if p.result != nil && p.live+p.requested == 0 && p.drained != nil {
		close(p.drained)
		p.drained = nil
	}
}

func (p *pool) launch(c *am.Container) {
	p.requested--
	p.live++
	p.serving = append(p.serving, c)
	c.Launch(records.Launch{Name: "worker", Command: p.command})
}

// retire lets a worker finish its job. It stops counting at once, so a replacement need not wait.
func (p *pool) retire(c *am.Container) {
	p.forget(c.ID)
	c.StopWithin(p.grace)
}

func (p *pool) forget(id records.ContainerID) {
	p.serving = slices.DeleteFunc(p.serving, func(c *am.Container) bool { return c.ID == id })
}

// completed stores a failure under its container's id, so that an exit which the next attempt hears
// again is not counted twice.
func (p *pool) completed(ctx context.Context, exit callbacks.Exit) {
	p.forget(exit.Container.ID)
	p.live--
	if exit.Fault != callbacks.ApplicationFault {
		return
	}
	slog.Warn("a worker failed", "error", exit.Err())
	if err := p.master.Store().Put(ctx, "failed/"+exit.Container.ID.String(), []byte(exit.Err().Error())); err != nil {
		slog.Error("cannot store the failure", "error", err) // The master is ending.
	}
	p.checkFailures()
}

func (p *pool) checkFailures() {
	if failed := p.master.Store().Keys("failed/"); len(failed) >= max(p.maxFailures, 1) {
		last, _ := p.master.Store().Get(failed[len(failed)-1])
		p.end(records.Failed, "too many workers failed, such as "+string(last))
	}
}

// end starts to drain the pool. The first result stands.
func (p *pool) end(status records.FinalStatus, diagnostics string) {
	p.result = cmp.Or(p.result, &records.FinishRequest{Status: status, Diagnostics: diagnostics})
}
