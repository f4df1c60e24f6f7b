package master

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
)

// serviceLog keeps the attempt's services.jsonl. It takes tasks' results from what the journal holds,
// so it never tells of one that the next attempt would not know. A nil serviceLog does nothing.
type serviceLog struct {
	file    *servicelog.Writer
	results tasks.ResultReader
	// status is that of the latest step.
	status  *api.Status
	logger  hclog.Logger
	failing bool
}

// openServiceLog starts the file with the results of earlier attempts, whose own logs may be lost. It
// returns nil outside a container, where there is no log folder.
func (a *attempt) openServiceLog(resolved *spec.Spec, taskInputs map[string]*inputs.File, saved journal.Entries) (*serviceLog, error) {
	folder := containerlist.LogFolder()
	if folder == "" {
		return nil, nil
	}
	header := servicelog.Header{
		Tasks: map[string]servicelog.Tasks{}, ScriptRunsOnce: a.Spec.Master.Script != "" && a.Spec.MaxAttempts == 1,
	}
	for name, service := range resolved.Services {
		if service.Tasks != nil {
			header.Tasks[name] = describeTasks(service, taskInputs[name])
		}
	}
	file, err := servicelog.Create(folder, header, taskInputs)
	if err != nil {
		return nil, err
	}
	l := &serviceLog{file: file, logger: a.Logger}
	for key, value := range saved {
		l.noteResults(key, value)
	}
	l.check(file.Flush())
	return l, nil
}

func describeTasks(service *spec.Service, lines *inputs.File) servicelog.Tasks {
	described := servicelog.Tasks{Count: service.Tasks.Count, Open: service.Tasks.Open, Table: service.Tasks.Table != ""}
	if lines != nil {
		described.Count, described.FromFile = lines.Len(), true
	}
	if service.Results != nil {
		described.Saved, described.Resumed = true, service.Results.Succeeded
	}
	return described
}

// path returns the file's path, or "" if there is none.
func (l *serviceLog) path() string {
	if l == nil {
		return ""
	}
	return l.file.Path()
}

// noteStep takes a step whose changes are durable. It costs no sync.
func (l *serviceLog) noteStep(step *state.Step) {
	if l == nil {
		return
	}
	l.status = new(step.Status)
	for _, change := range step.Changes {
		l.noteResults(change.Key, change.Value)
	}
	if stopped := slices.Concat(step.Stops, step.Releases); len(stopped) > 0 {
		l.file.Add(servicelog.Entry{Stopped: stopped})
	}
	l.check(l.file.Flush())
}

func (l *serviceLog) noteResults(key string, value json.RawMessage) {
	var entry servicelog.Entry
	l.results.Read(key, value, func(service string, task int, succeeded bool) {
		if entry.Service = service; succeeded {
			entry.Succeeded.Add(task)
		} else {
			entry.Failed.Add(task)
		}
	})
	if entry.Service != "" {
		l.file.Add(entry)
	}
}

// close adds the status, and the containers as the master shows them. Those that run are in the container list.
func (l *serviceLog) close(s *state.State) {
	if l == nil {
		return
	}
	if l.status != nil {
		l.file.Add(servicelog.Entry{Status: l.status})
	}
	var containers []api.Container
	s.Update(func(r *reconcile.Reconciler, _ time.Time) {
		containers, _ = r.Containers("", true) // It fails only for an unknown service.
	})
	for _, container := range containers {
		if container.State != api.ContainerRunning {
			l.file.Add(servicelog.Entry{Container: &container})
			l.check(l.file.Flush())
		}
	}
	l.check(l.file.Close())
}

// check logs only the first of a run of failures, since every step tries again.
func (l *serviceLog) check(err error) {
	if err != nil && !l.failing {
		l.logger.Warn("cannot write "+servicelog.FileName, "error", err)
	}
	l.failing = err != nil
}
