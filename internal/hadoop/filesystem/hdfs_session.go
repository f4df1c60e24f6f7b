package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// ioTimeout bounds one exchange with a name node or a data node.
const ioTimeout = time.Minute

// sessions provides calls with a working client of the HDFS library. After a network fault, a
// client avoids that name node for several seconds. So it is retired, and the next call makes a new
// one.
type sessions struct {
	options   Options
	authority string
	addresses []string

	connecting sync.Mutex // held while a client is made, so that concurrent calls share it
	mu         sync.Mutex
	current    *session
	closed     bool
}

// session is one client, which lives until it is retired and its last call or file has ended.
type session struct {
	owner    *sessions
	client   *hdfs.Client
	defaults hdfs.ServerDefaults
	opening  sync.Mutex
	holders  int // guarded by owner.mu; being current counts as one
}

func (p *sessions) acquire() (*session, error) {
	p.connecting.Lock()
	defer p.connecting.Unlock()
	p.mu.Lock()
	s, closed := p.current, p.closed
	if s != nil {
		s.holders++
	}
	p.mu.Unlock()
	if closed {
		return nil, fs.ErrClosed
	} else if s != nil {
		return s, nil
	}
	client, defaults, err := p.connect()
	if err != nil {
		return nil, err
	}
	s = &session{owner: p, client: client, defaults: defaults, holders: 1}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.current = s
		s.holders++
	}
	return s, nil
}

func (s *session) hold() *session {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	s.holders++
	return s
}

func (s *session) release() {
	s.owner.mu.Lock()
	s.holders--
	last := s.holders == 0
	s.owner.mu.Unlock()
	if last {
		s.client.Close()
	}
}

func (s *session) retire() {
	s.owner.mu.Lock()
	wasCurrent := s.owner.current == s
	if wasCurrent {
		s.owner.current = nil
	}
	s.owner.mu.Unlock()
	if wasCurrent {
		s.release()
	}
}

// Close lets open files finish, and refuses new calls.
func (p *sessions) Close() error {
	p.mu.Lock()
	s := p.current
	p.closed = true
	p.mu.Unlock()
	if s != nil {
		s.retire()
	}
	return nil
}

func (p *sessions) do(ctx context.Context, op func(*hdfs.Client) error) error {
	_, err := call(ctx, p, func(s *session) (struct{}, error) { return struct{}{}, op(s.client) })
	return err
}

// call repeats op while the name node restarts or fails over, for up to Options.RetryFor.
func call[T any](ctx context.Context, p *sessions, op func(*session) (T, error)) (T, error) {
	var value T
	policy := retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, For: cmp.Or(p.options.RetryFor, -1), While: isTransient}
	err := policy.Do(ctx, func() (err error) {
		value, err = try(ctx, p, op)
		return err
	})
	switch {
	case !isTransient(err):
		return value, explain(err)
	case ctx.Err() != nil:
		return value, context.Cause(ctx)
	}
	return value, fmt.Errorf("HDFS at %s is %w: %w", strings.Join(p.addresses, ", "), records.ErrUnavailable, explain(err))
}

// try runs op once. The library takes no context, so an abandoned op runs on to its own time-out,
// and any file that it then opens is closed.
func try[T any](ctx context.Context, p *sessions, op func(*session) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var zero T
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	done := make(chan result)
	go func() {
		var r result
		var s *session
		if s, r.err = p.acquire(); r.err == nil {
			if r.value, r.err = op(s); isTransient(r.err) {
				s.retire()
			}
			s.release()
		}
		select {
		case done <- r:
		case <-ctx.Done():
			if file, ok := any(r.value).(io.Closer); ok {
				file.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// isTransient reports whether a later try might succeed. The library turns network errors into
// plain text, so every error counts that is not known to be a definite answer.
func isTransient(err error) bool {
	if remote, ok := errors.AsType[hdfsError](err); ok {
		class := remote.Exception()
		return strings.HasSuffix(class, ".RetriableException") || strings.HasSuffix(class, ".SafeModeException")
	}
	for _, answer := range []error{nil, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, fs.ErrClosed, syscall.ENOTEMPTY, records.ErrDenied} {
		if errors.Is(err, answer) {
			return false
		}
	}
	return true
}

type hdfsError interface {
	error
	hdfs.Error
}

// explain adds the name node's own reason, which the library leaves out of the text.
func explain(err error) error {
	if remote, ok := errors.AsType[hdfsError](err); ok {
		reason, _, _ := strings.Cut(remote.Message(), "\n")
		return fmt.Errorf("%w: %s", err, reason)
	}
	return err
}
