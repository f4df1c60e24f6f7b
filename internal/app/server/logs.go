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
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/skein"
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
	found, err := s.listLogs(r.Context(), mux.Vars(r)["container"])
	found.listing.Close()
	return web.Reply(w, found.LogList, err)
}

// containerLogs is what a node has listed of one container.
type containerLogs struct {
	api.LogList
	container logs.Container
	// listing must be closed. It is nil for a container that has not been launched.
	listing *logs.Listing
}

// listLogs finds a container, and asks its node for its files.
func (s *Server) listLogs(ctx context.Context, name string) (containerLogs, error) {
	found := containerLogs{LogList: api.LogList{Files: []records.LogFile{}}}
	view, err := s.container(ctx, name)
	if err != nil {
		return found, err
	}
	if found.container, err = client.LogsOf(view); err != nil || view.State == api.ContainerHeld {
		return found, err
	}
	if found.listing, err = s.Logs.List(ctx, found.container); err != nil {
		return found, nodeRefusal(found.container, err)
	}
	found.Files, found.Complete = append(found.Files, found.listing.Files...), found.listing.Complete
	return found, nil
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
	skip, err := boolInQuery(r, "skip")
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
	for refused := false; ; pause = min(2*pause, longest) {
		found, err := s.listLogs(r.Context(), name)
		if err != nil {
			return err
		}
		if service := found.container.Service(); file == logs.Stdout && service != "" {
			file = skein.OutputFile(s.Spec, service)
		}
		length, err := unread(found.container, found.LogList, file, offset)
		if err == nil && (length > 0 || found.Complete || waiting.Err() != nil) {
			defer found.listing.Close()
			return s.sendLog(r.Context(), w, found, logPart{file, offset, offset + length, skip})
		}
		found.listing.Close()
		// A listing that is made just as a log is rotated can lack its end, but the next has it.
		if err != nil && (refused || found.Complete) {
			return err
		}
		refused, name = err != nil, found.container.ID.String() // Its name may pass to another container.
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

// A logPart is what a reply is to carry of a file.
type logPart struct {
	file         string
	offset, size int64
	// skip means that the caller goes by the reply's offset, and so may be moved past what has been rotated away.
	skip bool
}

func (s *Server) sendLog(ctx context.Context, w http.ResponseWriter, found containerLogs, part logPart) error {
	header, begun := w.Header(), false
	begin := func(end int64) io.Writer {
		begun = true
		header.Set("Content-Type", "application/octet-stream")
		header.Set("X-Content-Type-Options", "nosniff")
		// With the length announced, a caller can tell a reply that broke off from a short log.
		header.Set("Content-Length", strconv.FormatInt(end-part.offset, 10))
		header.Set(api.LogCompleteHeader, strconv.FormatBool(found.Complete && end == part.size))
		header.Set(api.LogOffsetHeader, strconv.FormatInt(part.offset, 10))
		header.Set(api.LogSizeHeader, strconv.FormatInt(part.size, 10))
		return w
	}
	for part.offset < part.size {
		err := found.listing.Send(ctx, part.file, part.offset, begin)
		gap, rotated := errors.AsType[*logs.Gap](err)
		switch {
		case begun:
			if err != nil {
				s.Logger.Debug("a log was not sent whole", "container", found.container.ID, "error", err)
			}
			return nil
		case !rotated:
			return nodeRefusal(found.container, err)
		case !part.skip:
			header.Set(api.LogOffsetHeader, strconv.FormatInt(gap.To, 10))
			return httpapi.Errorf(http.StatusGone, api.LogRotated, "%s of %s goes on at offset %d: %v", part.file, found.container, gap.To, gap)
		}
		part.offset, part.size = gap.To, max(part.size, gap.To)
	}
	begin(part.size)
	return nil
}
