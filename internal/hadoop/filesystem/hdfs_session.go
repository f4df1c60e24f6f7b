package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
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
	server    retry.Server

	connecting sync.Mutex // held while a client is made, so that concurrent calls share it
	mu         sync.Mutex
	current    *session
	closed     bool
}

// session is one client, which lives until it is retired and its last call or file has ended.
type session struct {
	owner    *sessions
	client   *hdfs.Client
	line     *line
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
	active, err := p.findActive(context.Background())
	if err != nil {
		return nil, err
	}
	// The library tries its name nodes in order, and moves on by itself when one fails.
	if s, err = p.connect(context.Background(), slices.Concat(p.addresses[active:], p.addresses[:active])); err != nil {
		return nil, err
	}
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
		s.line.close() // Otherwise the client waits for a frozen name node to answer its last call.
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

// call repeats op while HDFS restarts or fails over.
func call[T any](ctx context.Context, p *sessions, op func(*session) (T, error)) (value T, err error) {
	err = p.server.Do(ctx, func() (err error) {
		value, err = try(ctx, p, op)
		return err
	})
	if isTransient(err) && ctx.Err() != nil {
		return value, context.Cause(ctx)
	}
	return value, p.explain(err)
}

// isOutage reports whether an HDFS that has never answered is worth waiting for. It is if a name
// node has given a reason, or if it is the cluster's own, whose address is then no slip of the user's.
func (p *sessions) isOutage(_ context.Context, err error) bool {
	if _, gaveReason := errors.AsType[hdfsError](err); gaveReason {
		return true
	}
	return p.options.Login.Conf.NamesHDFS(p.authority)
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
			stop := s.watch()
			r.value, r.err = op(s)
			if stop(); isTransient(r.err) {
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

var passingExceptions = []string{"RetriableException", "SafeModeException", "NotReplicatedYetException", "RecoveryInProgressException"}

// isTransient reports whether a later try might succeed. The library turns network errors into
// plain text, so every error counts that is not known to be a definite answer.
func isTransient(err error) bool {
	if remote, ok := errors.AsType[hdfsError](err); ok {
		class := remote.Exception()
		// The lack of a data node to write to has no class of its own.
		return slices.Contains(passingExceptions, class[strings.LastIndex(class, ".")+1:]) || strings.Contains(remote.Message(), "could only be ")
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

// explain makes a fault that may pass match records.ErrUnavailable, and nothing else: a broken
// connection's io.EOF must not pass for the end of a file.
func (p *sessions) explain(err error) error {
	if isTransient(err) {
		return fmt.Errorf("%s is %w: %s", p.server.Name, records.ErrUnavailable, withReason(err).Error())
	}
	return withReason(err)
}

// withReason adds the name node's own reason, which the library leaves out of the text.
func withReason(err error) error {
	if remote, ok := errors.AsType[hdfsError](err); ok {
		reason, _, _ := strings.Cut(remote.Message(), "\n")
		return fmt.Errorf("%w: %s", err, reason)
	}
	return err
}
