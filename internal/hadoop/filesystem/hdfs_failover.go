package filesystem

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
)

// stallTime is how long a call may take before its name node is suspected of being frozen.
const stallTime = 2 * time.Second

// findActive returns the index of the active name node. The library would ask one after another,
// and so wait a minute for one that is frozen.
func (p *sessions) findActive(ctx context.Context) (int, error) {
	if len(p.addresses) == 1 {
		return 0, nil
	}
	index, _, err := retry.FirstAnswer(ctx, len(p.addresses), 0, isTransient, func(ctx context.Context, index int) (struct{}, error) {
		s, err := p.connect(ctx, p.addresses[index:index+1])
		if err != nil {
			return struct{}{}, fmt.Errorf("%s: %w", p.addresses[index], err)
		}
		s.release()
		return struct{}{}, nil
	})
	return index, err
}

// watch guards one call until stop. If the call stalls and another name node turns out to be
// active, it drops the session's connection, so that the call fails or moves on.
func (s *session) watch() (stop func()) {
	p := s.owner
	if len(p.addresses) == 1 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stalled := time.AfterFunc(stallTime, func() {
		if active, err := p.findActive(ctx); err == nil {
			s.line.dropUnless(p.addresses[active])
		}
	})
	return func() {
		stalled.Stop()
		cancel()
	}
}

// line lets a session end its connection to a name node, which the library keeps to itself.
type line struct {
	life  context.Context
	close context.CancelFunc

	mu      sync.Mutex
	address string
	drop    context.CancelFunc
}

func newLine(ctx context.Context) *line {
	l := &line{drop: func() {}}
	l.life, l.close = context.WithCancel(ctx)
	return l
}

// open returns the lifetime of a new connection, and ends that of the last.
func (l *line) open(address string) (life context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop()
	life, l.drop = context.WithCancel(l.life)
	l.address = address
	return life
}

func (l *line) dropUnless(address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.address != address {
		l.drop()
	}
}
