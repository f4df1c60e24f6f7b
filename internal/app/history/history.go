// Package history tells what has become of an application, from the resource manager and the logs. It
// needs no master, so it works for as long as the logs last.
package history

import (
	"cmp"
	"context"
	"errors"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Application is where one application's history is read from.
type Application struct {
	RM   *rmclient.Client
	Logs *logs.Application
}

// Account is what the cluster and the logs tell of an application.
type Account struct {
	Containers Containers
	// Missing says what the account may lack.
	Missing error

	// status is the one that the latest master left, if it has.
	status *api.Status
	// tasks counts, by service, those that have finished. It takes the rest to be waiting.
	tasks map[string]*api.TaskProgress
}

// Read returns the account of the application that a report is about.
func (a Application) Read(ctx context.Context, app records.ApplicationReport) (*Account, error) {
	remembered, missing := a.Logs.Containers(ctx)
	if missing != nil && !errors.Is(missing, logs.ErrIncomplete) {
		return nil, missing
	}
	account := &Account{Containers: Containers{}}
	for _, container := range remembered {
		account.Containers[container.ID] = FromLogs(container)
	}
	// A master whose logs are gone has lost both of its files, and is named once.
	account.Missing = cmp.Or(missing, account.addServiceLogs(ctx, a.Logs, remembered))
	if app.State == records.ApplicationFailed || app.Attempt.Number > 1 {
		attempts, err := a.RM.Attempts(ctx, app.ID)
		account.Containers.addDeadMasters(app, attempts)
		account.Missing = errors.Join(account.Missing, err)
	}
	if app.State.Ended() {
		account.Containers.endWith(app, account.Missing == nil)
	} else if account.status != nil && account.status.Attempt < int(app.Attempt.Number) {
		account.status = nil // The next master has yet to begin its file.
	}
	return account, nil
}

// addServiceLogs adds what the masters of a spec have noted. Each one's file starts with the tasks that
// earlier ones finished, so the last has them all.
func (a *Account) addServiceLogs(ctx context.Context, source *logs.Application, containers []logs.Container) error {
	var current *servicelog.Log
	turnTo := func(log *servicelog.Log) {
		if log != current {
			current, a.status, a.tasks = log, nil, tasksAtStart(log.Header)
		}
	}
	opened, err := servicelog.Read(ctx, source, containers, func(log *servicelog.Log, entry servicelog.Entry) {
		turnTo(log)
		a.Containers.addJudgements(entry)
		a.status = cmp.Or(entry.Status, a.status)
		if tasks := a.tasks[entry.Service]; tasks != nil {
			addResults(tasks, entry)
		}
	})
	if len(opened) > 0 {
		turnTo(opened[len(opened)-1])
	}
	return err
}
