package page

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/web/layout"
)

const (
	// longestRead ends a read that waits out a fault of the cluster, so that the page can name the fault.
	longestRead = 2 * time.Minute
	// An answer is kept at least leastKept, and restsPerRead times as long as it took, so that an open page
	// keeps the cluster busy for only a part of the time.
	leastKept    = time.Second
	restsPerRead = 4
	// keptForGood is for an answer that will not change. It is read again in the end, since logs are deleted.
	keptForGood   = 5 * time.Minute
	parallelReads = 4
)

var errStillReading = errors.New("the logs are still being read")

// slowReads keeps the answers of reads that may take longer than a browser should wait. A read goes on
// after its caller has given up, and the page's next update finds the answer.
type slowReads[Key comparable, Answer any] struct {
	// ctx ends all reads.
	ctx context.Context
	// isFinal, if set, reports whether an answer will not change.
	isFinal func(Answer) bool
	// isPassing, if set, reports whether an answer tells of a fault, and so should be kept no longer than an error.
	isPassing func(Answer) bool

	mu    sync.Mutex
	reads map[Key]*slowRead[Answer]
}

// The fields of a slowRead may be used once done is closed.
type slowRead[Answer any] struct {
	done    chan struct{}
	answer  Answer
	err     error
	expires time.Time
}

func (r *slowRead[Answer]) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// get returns the answer for a key, or errStillReading if patience ends first.
func (s *slowReads[Key, Answer]) get(patience context.Context, key Key, read func(context.Context) (Answer, error)) (answer Answer, _ error) {
	r := s.begin(key, read)
	if r == nil {
		return answer, errStillReading
	}
	select {
	case <-r.done:
	case <-patience.Done():
	}
	if !r.isDone() {
		return answer, errStillReading
	}
	return r.answer, r.err
}

// begin returns the read for a key, which may be a new one. It returns nil if too many are under way.
func (s *slowReads[Key, Answer]) begin(key Key, read func(context.Context) (Answer, error)) *slowRead[Answer] {
	s.mu.Lock()
	defer s.mu.Unlock()
	underWay := 0
	maps.DeleteFunc(s.reads, func(_ Key, r *slowRead[Answer]) bool {
		if !r.isDone() {
			underWay++
			return false
		}
		return !time.Now().Before(r.expires)
	})
	if r := s.reads[key]; r != nil || underWay >= parallelReads {
		return r
	}
	r := &slowRead[Answer]{done: make(chan struct{})}
	if s.reads == nil {
		s.reads = map[Key]*slowRead[Answer]{}
	}
	s.reads[key] = r
	go func() {
		defer close(r.done)
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.ctx, longestRead)
		defer cancel()
		r.answer, r.err = read(ctx)
		r.expires = time.Now().Add(s.lifeOf(r, time.Since(began)))
	}()
	return r
}

func (s *slowReads[Key, Answer]) lifeOf(r *slowRead[Answer], took time.Duration) time.Duration {
	switch {
	case r.err != nil || s.isPassing != nil && s.isPassing(r.answer):
		// The page's next update must find it, and the end of the fault should show soon after.
		return min(max(leastKept, took), 2*layout.UpdateInterval)
	case s.isFinal != nil && s.isFinal(r.answer):
		return keptForGood
	}
	return max(leastKept, restsPerRead*took)
}
