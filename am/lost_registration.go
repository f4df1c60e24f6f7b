package am

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// rebuildRegistration stands in for a reply that never came. A resource manager counts a master as
// registered even if the reply is lost, or if it fails half-way because it cannot resolve a node's
// name, and it refuses a second try. The reply would have listed the containers that earlier
// attempts left, which would leak, so they are taken from the resource manager's reports.
func (m *Master) rebuildRegistration(ctx context.Context, rm *rmclient.Client) (registration records.Registration, err error) {
	attempt := m.ledger.attempt
	if attempt.Number == 1 {
		return registration, nil
	}
	var reports []records.ContainerReport
	if err := m.callWithRetries(ctx, func(ctx context.Context) (err error) {
		reports, err = rm.Containers(ctx, attempt.Application)
		return err
	}); err != nil {
		return registration, fmt.Errorf("%w, but with no reply, and the containers of earlier attempts cannot be listed: %w", records.ErrAlreadyRegistered, err)
	}
	for _, report := range reports {
		if report.Container.ID.Attempt != attempt && report.State != records.ContainerComplete {
			registration.Previous = append(registration.Previous, report.Container)
		}
	}
	m.mayLackNodeTokens = len(registration.Previous) > 0
	m.log.Warn("the registration had no reply; going on from the resource manager's reports", "adopted", len(registration.Previous))
	return registration, nil
}

// failIfTokenWasLost ends the attempt if a node refuses a launch and its token may have been in the
// lost reply. The resource manager sends each token once an attempt, so only the next attempt can
// use that node.
func (m *Master) failIfTokenWasLost(launchErr error) {
	if m.mayLackNodeTokens && errors.Is(launchErr, records.ErrDenied) {
		m.fail(fmt.Errorf("a node's token was lost with the reply to the registration: %w", launchErr))
	}
}
