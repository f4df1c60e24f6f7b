package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
)

const askingRole = "asking master"

// askWhetherSucceeded runs a command, and ends the application with what its node says of it.
func askWhetherSucceeded(ctx context.Context, m *am.Master) error {
	container, err := m.Request(small).Wait(ctx)
	if err != nil {
		return err
	}
	container.Launch(records.Launch{Command: []string{"true"}})
	if _, err := container.Exit().Wait(ctx); err != nil {
		return err
	}
	succeeded, err := m.SucceededAnyway(ctx, container.Container)
	if err != nil && !errors.Is(err, records.ErrDenied) {
		return err
	}
	return m.Finish(ctx, records.Succeeded, fmt.Sprintf("succeeded: %t, denied: %t", succeeded, err != nil))
}
