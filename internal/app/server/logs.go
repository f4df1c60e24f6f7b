package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// maxLogReaders bounds the calls for logs that are served at once. Each takes buffers and a connection,
// and one that waits keeps polling a node.
const maxLogReaders = 256

// readsLogs guards a route that calls a node.
func (s *Server) readsLogs(next web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		defer s.logReaders.Add(-1)
		if s.logReaders.Add(1) > maxLogReaders {
			w.Header().Set("Retry-After", "1")
			return records.Refusal(records.ErrUnavailable, "the master is serving %d calls for logs, which is its limit; try again", maxLogReaders)
		}
		return next(w, r)
	}
}

func (s *Server) getLogFiles(w http.ResponseWriter, r *http.Request) error {
	_, list, err := s.listLogs(r.Context(), mux.Vars(r)["container"])
	return web.Reply(w, list, err)
}

// listLogs finds a container, and asks its node for its files.
func (s *Server) listLogs(ctx context.Context, name string) (logs.Container, api.LogList, error) {
	list := api.LogList{Files: []records.LogFile{}}
	view, err := s.container(ctx, name)
	if err != nil {
		return logs.Container{}, list, err
	}
	id, err := records.ParseContainerID(view.ID)
	container := logs.Container{
		Container: records.Container{ID: id, Node: records.NodeID(view.Node), NodeAddress: view.NodeAddress},
		Name:      view.Name, Exit: records.ExitUnknown, Started: view.Started, Finished: view.Ended,
	}
	if err != nil || view.State == api.ContainerHeld {
		return container, list, err
	}
	if view.ExitStatus != nil {
		container.Ended, container.Exit = true, records.ExitStatus(*view.ExitStatus)
	}
	files, complete, err := s.Logs.List(ctx, container)
	list.Files, list.Complete = append(list.Files, files...), complete
	return container, list, nodeRefusal(container, err)
}

// nodeRefusal keeps a node's error from being taken for the master's, which would have the caller
// doubt its own credential, or look for another master.
func nodeRefusal(container logs.Container, err error) error {
	switch {
	case errors.Is(err, records.ErrDenied):
		return httpapi.Errorf(http.StatusForbidden, api.NodeDenied,
			"the master may not read logs from %s; with your own login, run \"bobbin logs %s %s\". "+
				"Under Kerberos, a master can read them only if its application was submitted with --keytab. (On the master's node: %v)",
			container.Node, container.ID.Attempt.Application, container.ID, err)
	case err != nil && !errors.Is(err, records.ErrNotFound):
		return httpapi.Errorf(http.StatusBadGateway, api.NodeUnavailable, "cannot read the logs of %s from %s: %v", container, container.Node, err)
	}
	return err
}

// getLog sends a file from an offset to its present end. With wait, it first polls the node until
// there is something to send, or never will be.
func (s *Server) getLog(w http.ResponseWriter, r *http.Request) error {
	offset, err := web.QueryInt(r, "offset", 0)
	if err != nil {
		return err
	}
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	name, file := mux.Vars(r)["container"], mux.Vars(r)["file"]
	pause, longest := s.Logs.Pauses()
	if offset > 0 {
		// A follower of a busy container would otherwise poll its node as fast as that can answer.
		_ = clock.Sleep(waiting, pause)
	}
	for ; ; pause = min(2*pause, longest) {
		container, list, err := s.listLogs(r.Context(), name)
		if err != nil {
			return err
		}
		length, err := unread(container, list, file, offset)
		if err != nil {
			return err
		}
		if length > 0 || list.Complete || waiting.Err() != nil {
			return s.sendLog(r.Context(), w, logPart{container, file, offset, length, list.Complete})
		}
		name = container.ID.String() // Its name may pass to another container.
		_ = clock.Sleep(waiting, pause)
	}
}

// unread returns how many bytes a file has after offset. A file that may yet be made has none, and so
// has the output of a container that never ran its command.
func unread(container logs.Container, list api.LogList, file string, offset int64) (int64, error) {
	var size int64
	if i := slices.IndexFunc(list.Files, func(listed records.LogFile) bool { return listed.Name == file }); i >= 0 {
		size = list.Files[i].Size
	} else if list.Complete && file != logs.Stdout && file != logs.Stderr {
		return 0, records.Refusal(records.ErrNotFound, "%s has ended with no log file %.200q", container, file)
	}
	switch {
	case offset < 0:
		return 0, records.Refusal(records.ErrInvalid, "offset cannot be negative")
	case offset > size:
		return 0, records.Refusal(records.ErrInvalid,
			"%.200q of %s has %d bytes, so there is no offset %d; if it had more, it has been truncated or removed", file, container, size, offset)
	}
	return size - offset, nil
}

// A logPart is the bytes of a file that one reply carries.
type logPart struct {
	container      logs.Container
	file           string
	offset, length int64
	complete       bool
}

func (s *Server) sendLog(ctx context.Context, w http.ResponseWriter, part logPart) error {
	begun := false
	send := func(content io.Reader) error {
		begun = true
		header := w.Header()
		header.Set("Content-Type", "application/octet-stream")
		header.Set("X-Content-Type-Options", "nosniff")
		// With the length announced, a caller can tell a reply that broke off from a short log.
		header.Set("Content-Length", strconv.FormatInt(part.length, 10))
		header.Set(api.LogCompleteHeader, strconv.FormatBool(part.complete))
		_, err := io.CopyN(w, content, part.length)
		return err
	}
	if part.length == 0 {
		return send(http.NoBody)
	}
	err := s.Logs.Read(ctx, part.container, part.file, part.offset, send)
	if !begun {
		return nodeRefusal(part.container, err)
	}
	if err != nil {
		s.Logger.Debug("a log was not sent whole", "container", part.container.ID, "error", err)
	}
	return nil
}
