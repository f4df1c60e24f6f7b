package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// remoteFS is HDFS.
type remoteFS struct {
	authority string
	*sessions
}

func newHDFS(options Options, authority string) (*remoteFS, error) {
	if authority == "" {
		return nil, errors.New("an hdfs:// URL needs a name node, since fs.defaultFS is not on HDFS")
	}
	addresses, err := options.Login.Conf.NameNodes(authority)
	if err != nil {
		return nil, err
	}
	p := &sessions{options: options, authority: authority, addresses: addresses}
	p.server = retry.Server{
		Name:      "HDFS at " + strings.Join(addresses, " or "),
		Policy:    retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, For: cmp.Or(options.RetryFor, -1), While: isTransient},
		OutageFor: options.Login.RetryOutageFor, IsOutage: p.isOutage, Logger: options.Login.Logger,
	}
	return &remoteFS{authority, p}, nil
}

func (r *remoteFS) URL(name string) string {
	return (&url.URL{Scheme: "hdfs", Host: r.authority, Path: name}).String()
}

func (r *remoteFS) Open(ctx context.Context, name string) (Reader, error) {
	return call(ctx, r.sessions, func(s *session) (Reader, error) { return s.open(ctx, name) })
}

func (r *remoteFS) Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error) {
	var repeat atomic.Bool
	file, err := call(ctx, r.sessions, func(s *session) (Writer, error) {
		replication := int(r.options.Login.Conf.Int("dfs.replication", int64(s.defaults.Replication)))
		file, err := s.client.CreateFile(name, replication, s.defaults.BlockSize, mode)
		if err != nil {
			repeat.CompareAndSwap(false, isTransient(err))
			return nil, err
		}
		return &remoteWriter{file: file, session: s.hold()}, nil
	})
	if repeat.Load() && errors.Is(err, fs.ErrExist) {
		// The try whose reply was lost may have made the file, which nobody can write to now.
		return nil, fmt.Errorf("%w: %w", ErrCutOff, err)
	}
	return file, err
}

func (r *remoteFS) Stat(ctx context.Context, name string) (fs.FileInfo, error) {
	return call(ctx, r.sessions, func(s *session) (fs.FileInfo, error) { return s.client.Stat(name) })
}

func (r *remoteFS) List(ctx context.Context, name string) ([]fs.FileInfo, error) {
	return call(ctx, r.sessions, func(s *session) ([]fs.FileInfo, error) { return s.client.ReadDir(name) })
}

func (r *remoteFS) MkdirAll(ctx context.Context, name string) error {
	return r.do(ctx, func(c *hdfs.Client) error { return c.MkdirAll(name, 0o700) })
}

func (r *remoteFS) Rename(ctx context.Context, from, to string) error {
	repeat := false
	return r.do(ctx, func(c *hdfs.Client) error {
		err := c.Rename(from, to)
		if repeat && errors.Is(err, fs.ErrNotExist) {
			_, err = c.Stat(to) // the try whose reply was lost may have done it
		}
		repeat = true
		return err
	})
}

func (r *remoteFS) RemoveAll(ctx context.Context, name string) error {
	return r.do(ctx, func(c *hdfs.Client) error { return c.RemoveAll(name) })
}

func (r *remoteFS) Touch(ctx context.Context, name string, modified time.Time) error {
	return r.do(ctx, func(c *hdfs.Client) error { return c.Chtimes(name, modified, modified) })
}

// recoveryTime is how long Seal waits for HDFS to take a file from its writer, which HDFS calls
// lease recovery. That takes one or two heartbeats of a data node, and asking again any sooner
// would start it afresh.
const recoveryTime = 8 * time.Second

func (r *remoteFS) Seal(ctx context.Context, name string) error {
	for began := time.Now(); time.Since(began) < max(r.options.RetryFor, ioTimeout); {
		before, err := r.Stat(ctx, name)
		if err != nil {
			return err
		}
		closed, err := call(ctx, r.sessions, func(s *session) (bool, error) { return s.client.RecoverLease(name) })
		if closed || err != nil {
			return err
		}
		if err := r.awaitClose(ctx, name, before.ModTime()); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s cannot close %s, so its data nodes seem %w", r.server.Name, name, records.ErrUnavailable)
}

// awaitClose waits until the file is closed, which shows as a new modification time, or until
// recoveryTime has passed.
func (r *remoteFS) awaitClose(ctx context.Context, name string, before time.Time) error {
	const interval = 100 * time.Millisecond
	stillOpen := errors.New("the file is still open")
	err := retry.Policy{First: interval, Longest: interval, For: recoveryTime, While: retry.Is(stillOpen)}.Do(ctx, func() error {
		info, err := r.Stat(ctx, name)
		if err == nil && info.ModTime().Equal(before) {
			return stillOpen
		}
		return err
	})
	if errors.Is(err, stillOpen) {
		return context.Cause(ctx) // If that is nil, the time ran out and the caller starts another recovery.
	}
	return err
}
