package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/tempfile"
	"github.com/bobbin/bobbin/records"
)

// ErrNodeDenied means that a node will not give the master a container's logs.
var ErrNodeDenied = errors.New("its node will not let the master read them")

// TaskLogs reads the logs that tell of tasks through the master. It is for a container, which has no
// credential for the resource manager or the nodes. It knows only the workers that the master still
// lists, and is not safe for concurrent use. Close it after use.
type TaskLogs struct {
	client *Client
	// record is a copy of the master's services.jsonl. It is fetched whole, since the next attempt's
	// has other offsets.
	record *os.File
}

// TaskLogs makes no call until the result is used.
func (c *Client) TaskLogs() *TaskLogs { return &TaskLogs{client: c} }

// Close frees the temporary file.
func (l *TaskLogs) Close() {
	if l.record != nil {
		_ = l.record.Close() // It is only a copy.
	}
}

// Containers lists the master, and the services' containers that have been launched.
func (l *TaskLogs) Containers(ctx context.Context) ([]logs.Container, error) {
	listed, err := l.client.Containers(ctx, "", true)
	containers := []logs.Container{{Name: logs.MasterName, Master: true}}
	for _, view := range listed {
		if view.Service == "" || view.State == api.ContainerHeld {
			continue
		}
		container, err := LogsOf(view)
		if err != nil {
			return nil, err
		}
		containers = append(containers, container)
	}
	return containers, err
}

// Files lists a worker's log files. Of the master's, it has only services.jsonl.
func (l *TaskLogs) Files(ctx context.Context, container logs.Container) ([]records.LogFile, error) {
	if container.Master {
		size, err := l.fetchRecord(ctx)
		return []records.LogFile{{Name: logs.ServicesFile, Size: size}}, err
	}
	var list api.LogList
	call := httpapi.Call{Method: http.MethodGet, Out: &list, Timeout: callTimeout}
	err := l.client.withMaster(ctx, func(conn *connection) error {
		err := conn.http.Do(ctx, conn.addressed(call, containerPath(container.ID.String())+"/logs"))
		switch refusal, refused := errors.AsType[*httpapi.Error](err); {
		case refused && refusal.Exception == api.NodeDenied:
			return ErrNodeDenied
		case refused && refusal.Exception == api.NodeUnavailable:
			// The node is not waited for, since it may be gone for good and the tasks may have run elsewhere.
			return errors.New(refusal.Message)
		}
		return err
	})
	return list.Files, err
}

// Copy writes a file that Files has listed, from offset on.
func (l *TaskLogs) Copy(ctx context.Context, w io.Writer, container logs.Container, file string, offset int64) error {
	if !container.Master {
		return l.client.copyLogByID(ctx, w, Log{Container: container.ID.String(), File: file, Offset: offset}, false)
	}
	_, err := io.Copy(w, io.NewSectionReader(l.record, offset, math.MaxInt64-offset))
	return err
}

func (l *TaskLogs) fetchRecord(ctx context.Context) (size int64, err error) {
	err = l.client.withMaster(ctx, func(conn *connection) (err error) {
		l.Close()
		if l.record, err = tempfile.New(); err != nil {
			return err
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		watchdog := time.AfterFunc(callTimeout, func() { cancel(errStalled) })
		defer watchdog.Stop()
		reply, err := conn.http.Stream(ctx, conn.addressed(httpapi.Call{Method: http.MethodGet}, "/tasks"))
		if err != nil {
			return causeOr(ctx, err)
		}
		defer reply.Body.Close()
		for size = 0; err == nil; watchdog.Reset(callTimeout) {
			var n int64
			n, err = io.CopyN(l.record, reply.Body, 1<<20)
			size += n
		}
		if _, unwritable := errors.AsType[*os.PathError](err); unwritable {
			return err
		} else if !errors.Is(err, io.EOF) {
			return causeOr(ctx, fmt.Errorf("%w: the record of the tasks broke off: %w", records.ErrUnavailable, err))
		}
		return nil
	})
	return size, err
}

// LogsOf describes one of the master's containers as package logs does.
func LogsOf(view api.Container) (logs.Container, error) {
	id, err := records.ParseContainerID(view.ID)
	container := logs.Container{
		Container: records.Container{ID: id, Node: records.NodeID(view.Node), NodeAddress: view.NodeAddress},
		Name:      view.Name, Exit: records.ExitUnknown, Started: view.Started, Finished: view.Ended,
	}
	if view.ExitStatus != nil {
		container.Ended, container.Exit = true, records.ExitStatus(*view.ExitStatus)
	}
	return container, err
}
