package am

import (
	"context"

	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// TreatAsManaged makes a test's unmanaged master end as one from Connect would.
func TreatAsManaged(m *Master) { m.hooks.unmanaged = false }

// StartUnmanaged is Unmanaged for an application that has been submitted already.
func StartUnmanaged(ctx context.Context, rm *rmclient.Client, attempt records.AttemptID, token records.Token, options Options) (*Master, error) {
	return start(ctx, rm, attempt, token, options, hooks{unmanaged: true})
}
