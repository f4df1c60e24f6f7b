package master

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

// taskBook is the tasks of one service, in the reconciler's terms. Workers reach
// it without the master's lock, so nothing that the master does delays a task.
type taskBook = *serviceTasks

type serviceTasks struct{ *tasks.Service }

// Failure says which tasks failed.
func (b *serviceTasks) Failure() string { return b.Summary() }

// ContainerEnded takes back the task of a worker, at no charge if it is
// blameless. It reports whether a task was charged.
func (b *serviceTasks) ContainerEnded(id records.ContainerID, blameless bool) bool {
	return b.Service.ContainerEnded(id.String(), !blameless)
}

// taskFiles returns what the submitter ships for the services' tasks.
func taskFiles(s *spec.Spec) ([]am.File, error) {
	var files []am.File
	for _, name := range s.ServiceNames() {
		if wanted := s.Services[name].Tasks; wanted != nil && wanted.File != "" {
			inputs, err := tasks.ReadInputs(wanted.File)
			if err != nil {
				return nil, yamlfile.Problems{{Key: "services." + name + ".tasks", Message: err.Error()}}
			}
			files = append(files, am.File{Name: tasks.InputsFile(name), Content: inputs})
		}
	}
	return files, nil
}

// openTasks fills m.books from the spec and the journal.
func (m *master) openTasks(saved journal.Entries) error {
	m.books = map[string]taskBook{}
	for name, service := range m.Spec.Services {
		if service.Tasks == nil {
			continue
		}
		book, err := m.openBook(name, *service.Tasks, saved)
		if err != nil {
			return fmt.Errorf("the tasks of service %s: %w", name, err)
		}
		m.books[name] = &serviceTasks{book}
		m.background.Go(func() { m.abort(book.Record(m.ctx, m.record, m.wake)) })
	}
	return nil
}

func (m *master) openBook(name string, wanted spec.Tasks, saved journal.Entries) (book *tasks.Service, err error) {
	options := tasks.Options{Name: name, Count: wanted.Count, Retries: wanted.Retries, Saved: saved}
	if wanted.File != "" {
		if options.Inputs, err = tasks.OpenInputs(tasks.InputsFile(name)); err != nil {
			return nil, err
		}
		context.AfterFunc(m.ctx, func() { options.Inputs.Close() })
	}
	if book, err = tasks.NewService(options); err != nil {
		return nil, err
	}
	// The last attempt may have recorded a worker's end but not yet freed its task.
	for _, worker := range book.Workers() {
		if id, err := records.ParseContainerID(worker); err != nil || m.core.ServiceOf(id) != name {
			book.ContainerEnded(worker, false)
		}
	}
	return book, nil
}

func (m *master) record(ctx context.Context, changes []journal.Change) error {
	return m.journal.Write(changes...).Wait(ctx)
}

// mountTasks adds the workers' route to the control API.
func (m *master) mountTasks(router *mux.Router) {
	services := map[string]*tasks.Service{}
	for name, book := range m.books {
		services[name] = book.Service
	}
	router.Handle(api.Prefix+tasks.Route, tasks.Handler(services)).Methods(http.MethodPut)
}

// workerCommand returns what the containers of a service with tasks run.
func workerCommand(launch reconcile.Launch) []string {
	return append([]string{program, "worker", "--"}, launch.Spec.Argv()...)
}
