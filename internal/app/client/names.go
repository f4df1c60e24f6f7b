package client

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// ActiveStates are those of an application that has not ended.
var ActiveStates = []records.ApplicationState{
	records.ApplicationNew, records.ApplicationNewSaving, records.ApplicationSubmitted,
	records.ApplicationAccepted, records.ApplicationRunning,
}

// Named returns the applications that a name may mean, newest first: those of a user's that have it
// and have not ended or, if there are none, those that have ended.
func Named(ctx context.Context, rm *rmclient.Client, user, name string) (apps []records.ApplicationReport, err error) {
	// The first list is much the shorter. The second has every state, so that none slips between the two.
	for _, states := range [][]records.ApplicationState{ActiveStates, nil} {
		apps, err = rm.Applications(ctx, records.ApplicationFilter{User: user, States: states})
		apps = slices.DeleteFunc(apps, func(app records.ApplicationReport) bool { return app.Name != name })
		if err != nil || len(apps) > 0 {
			break
		}
	}
	slices.SortFunc(apps, func(a, b records.ApplicationReport) int { return b.ID.Compare(a.ID) })
	return apps, err
}
