package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

var errStalled = fmt.Errorf("%w: it sent nothing for %s", records.ErrUnavailable, callTimeout)

// LogFiles lists a container's log files.
func (c *Client) LogFiles(ctx context.Context, container string) (api.LogList, error) {
	return fetch[api.LogList](ctx, c, http.MethodGet, containerPath(container)+"/logs", nil)
}

// Log is a place in one of a container's log files.
type Log struct {
	// Container is an id or a name.
	Container, File string
	Offset          int64
	// Skipped, if set, is told of each stretch that has been rotated away, and the copy goes on after
	// it. Otherwise such a stretch fails the copy.
	Skipped func(from, to int64)

	// firstSize is the size in the first reply, which is as far as a copy goes unless it follows.
	firstSize int64
}

// CopyLog writes a log file to w, up to its present end or, with follow, until the container will
// write no more. A transfer that breaks off goes on from the same byte.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, log Log, follow bool) error {
	// A name can pass to another container between two calls.
	container, err := c.Container(ctx, log.Container)
	if err != nil {
		return err
	}
	log.Container = container.ID
	return c.copyLogByID(ctx, w, log, follow)
}

func (c *Client) copyLogByID(ctx context.Context, w io.Writer, log Log, follow bool) (err error) {
	for done := false; err == nil && !done; {
		err = c.withMaster(ctx, func(conn *connection) error {
			before := log.Offset
			complete, err := conn.copyLog(ctx, w, &log, follow)
			done = err == nil && (complete || (!follow && log.Offset >= log.firstSize))
			if log.Offset > before && errors.Is(err, records.ErrUnavailable) {
				return nil // There has been progress, so the client's patience starts again.
			}
			return err
		})
	}
	return err
}

// copyLog makes one call, and moves the offset past what it has written.
func (conn *connection) copyLog(ctx context.Context, w io.Writer, log *Log, wait bool) (complete bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(callTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	query := waitQuery(wait)
	query.Set("offset", strconv.FormatInt(log.Offset, 10))
	if log.Skipped != nil {
		query.Set("skip", "true")
	}
	path := containerPath(log.Container) + "/logs/" + url.PathEscape(log.File) + "?" + query.Encode()
	reply, err := conn.http.Stream(ctx, conn.addressed(httpapi.Call{Method: http.MethodGet}, path))
	if err != nil {
		return false, causeOr(ctx, err)
	}
	defer reply.Body.Close()
	// An earlier release's master sends neither header, and rotates nothing.
	start, _ := strconv.ParseInt(reply.Header.Get(api.LogOffsetHeader), 10, 64)
	size, _ := strconv.ParseInt(reply.Header.Get(api.LogSizeHeader), 10, 64)
	if start > log.Offset && log.Skipped != nil {
		log.Skipped(log.Offset, start)
		log.Offset = start
	}
	log.firstSize = cmp.Or(log.firstSize, size)
	for buffer := make([]byte, 32<<10); ; watchdog.Reset(callTimeout) {
		n, broke := reply.Body.Read(buffer)
		watchdog.Stop() // The time that a slow reader of w takes does not count against the master.
		if _, err := w.Write(buffer[:n]); err != nil {
			return false, err
		}
		if log.Offset += int64(n); broke == io.EOF {
			return reply.Header.Get(api.LogCompleteHeader) == "true", nil
		} else if broke != nil {
			return false, causeOr(ctx, fmt.Errorf("%w: the log broke off: %w", records.ErrUnavailable, broke))
		}
	}
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
