package server

import (
	"io"
	"net/http"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func (s *server) routeNodeManagers() {
	const root = wire.NodesRoot + "/{node}" + wire.NodeContainers
	s.route(http.MethodPost, root+"/start", s.asNodeClient(startContainers))
	s.route(http.MethodPost, root+"/stop", s.asNodeClient(stopContainers))
	s.route(http.MethodPost, root+"/status", s.asNodeClient(containerStatuses))
	s.route(http.MethodPost, root+"/changes/{change}", s.asNodeClient(changeContainer))
	s.route(http.MethodGet, root+"/{container}/logs", s.asLogReader(s.listLogs))
	s.route(http.MethodGet, root+"/{container}/logs/{file:.+}", s.asLogReader(s.readLog))
}

func results(errs []error) wire.Results {
	all := make([]wire.Result, len(errs))
	for i, err := range errs {
		all[i].Error = httpapi.Refusal(err)
	}
	return wire.Results{Results: all}
}

func startContainers(w http.ResponseWriter, r *http.Request, node rm.NodeSession) error {
	batch, err := readJSON[wire.StartBatch](w, r)
	if err != nil {
		return err
	}
	return web.Reply(w, results(node.Start(batch.Starts)), nil)
}

func stopContainers(w http.ResponseWriter, r *http.Request, node rm.NodeSession) error {
	batch, err := readJSON[wire.IDBatch](w, r)
	if err != nil {
		return err
	}
	return web.Reply(w, results(node.Stop(batch.IDs)), nil)
}

func containerStatuses(w http.ResponseWriter, r *http.Request, node rm.NodeSession) error {
	batch, err := readJSON[wire.IDBatch](w, r)
	if err != nil {
		return err
	}
	statuses, errs := node.Status(batch.IDs)
	answer := results(errs)
	for i := range statuses {
		if errs[i] == nil {
			answer.Results[i].Status = &statuses[i]
		}
	}
	return web.Reply(w, answer, nil)
}

func (s *server) listLogs(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	files, err := s.RM.LogFiles(id)
	return web.Reply(w, wire.LogFiles{Files: files}, err)
}

func (s *server) readLog(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	offset, err := web.QueryInt(r, "offset", 0)
	if err != nil {
		return err
	}
	if offset < 0 {
		return httpapi.BadRequestf("offset cannot be negative")
	}
	file, err := s.RM.OpenLog(id, mux.Vars(r)["file"])
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if offset, err = file.Seek(min(offset, size), io.SeekStart); err != nil {
		return err
	}
	// With the length announced, a client can tell a reply that broke off from a short log.
	w.Header().Set("Content-Length", strconv.FormatInt(size-offset, 10))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if _, err := io.CopyN(w, file, size-offset); err != nil {
		s.Logger.Debug("a log was not sent whole", "container", id, "error", err)
	}
	return nil
}
