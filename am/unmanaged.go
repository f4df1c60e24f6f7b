package am

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Application describes what to submit.
type Application struct {
	Name  string
	Queue string
	Tags  []string
	Label string
}

// Unmanaged submits an application whose master is the calling process.
// Close the master before the client.
func Unmanaged(ctx context.Context, rm *rmclient.Client, app Application, options Options) (*Master, error) {
	id, _, err := rm.NewApplication(ctx)
	if err != nil {
		return nil, err
	}
	err = rm.Submit(ctx, records.Submission{ID: id, Name: app.Name, Queue: app.Queue, Tags: app.Tags, Label: app.Label, Unmanaged: true})
	if err != nil {
		return nil, fmt.Errorf("submit %s: %w", id, err)
	}
	var m *Master
	attempt, token, err := rm.MasterToken(ctx, id)
	if err == nil {
		m, err = start(ctx, rm, attempt, token, options, hooks{unmanaged: true})
	}
	if err != nil {
		// Otherwise it would wait for a master until it expired.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		return nil, errors.Join(err, rm.Kill(ctx, id, "its master could not register"))
	}
	return m, nil
}
