package nm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/records"
)

const (
	memoryInterval = 500 * time.Millisecond
	mebibyte       = 1 << 20
)

// A memoryWatch stops containers that hold more resident memory than they
// were granted. It acts on Linux only.
type memoryWatch struct {
	logger hclog.Logger
	done   chan struct{}
	loop   sync.WaitGroup
	close  func()

	mu      sync.Mutex
	watched map[*memoryLimit]struct{}
}

type memoryLimit struct {
	supervisor int
	mebibytes  *atomic.Int64
	stop       context.CancelCauseFunc
	wasOver    bool // at the last sample; only the loop uses it
}

func newMemoryWatch(logger hclog.Logger) *memoryWatch {
	w := &memoryWatch{logger: logger, done: make(chan struct{}), watched: make(map[*memoryLimit]struct{})}
	w.close = sync.OnceFunc(func() {
		close(w.done)
		w.loop.Wait()
	})
	if runtime.GOOS == "linux" {
		w.loop.Go(w.run)
	}
	return w
}

// watch limits the processes below a supervisor until forget is called.
func (w *memoryWatch) watch(supervisor int, mebibytes *atomic.Int64, stop context.CancelCauseFunc) (forget func()) {
	limit := &memoryLimit{supervisor: supervisor, mebibytes: mebibytes, stop: stop}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watched[limit] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.watched, limit)
	}
}

func (w *memoryWatch) run() {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-w.done:
			return
		case <-ticker.C:
		}
		if err := w.sample(); err != nil {
			w.logger.Warn("memory limits were not checked", "error", err)
		}
	}
}

func (w *memoryWatch) sample() error {
	w.mu.Lock()
	limits := slices.Collect(maps.Keys(w.watched))
	w.mu.Unlock()
	if len(limits) == 0 {
		return nil
	}
	tree, err := proctree.Read()
	if err != nil {
		return err
	}
	for _, limit := range limits {
		allowed := limit.mebibytes.Load()
		used := residentMebibytes(tree.Descendants(limit.supervisor), allowed)
		if limit.exceeded(used, allowed) {
			limit.stop(&stopCause{outcome{
				exit:        records.ExitPhysicalMemory,
				diagnostics: fmt.Sprintf("used %d MiB of memory, over its limit of %d MiB", used, allowed),
			}})
		}
	}
	return nil
}

// exceeded records a sample, and reports whether the container must be stopped. As on YARN, a
// single sample may be up to twice the limit, because a child that has forked and not yet
// called exec counts its parent's memory a second time.
func (l *memoryLimit) exceeded(used, allowed int64) bool {
	wasOver := l.wasOver
	l.wasOver = used > allowed
	return l.wasOver && (wasOver || used > 2*allowed)
}

// residentMebibytes adds up the processes' memory. It starts with the figure that is quick to
// read, which counts a shared page once for each process that has it. Only if that is over the
// limit does it read the slow, exact one.
func residentMebibytes(processes []proctree.Process, limit int64) int64 {
	var quick, exact int64
	for _, process := range processes {
		quick += process.Resident
	}
	if quick/mebibyte <= limit {
		return quick / mebibyte
	}
	for _, process := range processes {
		share, err := process.Proportional()
		if errors.Is(err, fs.ErrPermission) { // any other error means that it has ended
			share = process.Resident
		}
		exact += share
	}
	return exact / mebibyte
}
