package master

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/app/tasks/enqueued"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/journal"
)

// openShipped opens, by service, the files of task inputs that were shipped with the master.
func (a *attempt) openShipped() (map[string]*inputs.File, error) {
	files := map[string]*inputs.File{}
	for name, service := range a.Spec.Services {
		if !service.Tasks.IsShipped() {
			continue
		}
		file, err := inputs.Open(inputs.ShippedName(name))
		if err != nil {
			return nil, fmt.Errorf("the tasks of service %s: %w", name, err)
		}
		context.AfterFunc(a.ctx, func() { file.Close() })
		files[name] = file
	}
	return files, nil
}

// openEnqueued restores the inputs of the open queues. Their local copies can take gigabytes, so they go
// in the container's working folder, and not among the node's temporary files.
func (a *attempt) openEnqueued(shipped map[string]*inputs.File, saved journal.Entries) (*enqueued.Store, error) {
	queues := map[string]*inputs.File{}
	for name, service := range a.Spec.Services {
		if service.Tasks != nil && service.Tasks.Open {
			queues[name] = shipped[name]
		}
	}
	return enqueued.Open(a.ctx, enqueued.Options{
		Folder: a.JournalFolder, Attempt: int(a.Container.Attempt.Number), Local: ".", Queues: queues,
		MaxBatches: a.MaxJournalledBatches, Logger: a.Logger,
	}, saved)
}

// save makes a step's changes durable, together with the inputs of the tasks that it adds. Those can be
// read once it returns.
func (a *attempt) save(step *state.Step) error {
	batches := make([]enqueued.Batch, len(step.Enqueued))
	for i, added := range step.Enqueued {
		batches[i] = enqueued.Batch(added)
	}
	changes, err := a.enqueued.Changes(a.ctx, batches...)
	if err != nil {
		return err
	}
	if err := a.journal.Write(a.ctx, append(changes, step.Changes...)...); err != nil {
		return err
	}
	return a.enqueued.Append(a.ctx, batches...)
}
