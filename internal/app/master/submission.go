package master

import (
	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// setLongRunning asks the cluster for what a spec needs in order to run for long, or for no longer than
// it should. The cluster takes these only at submission.
func setLongRunning(app *am.Application, s *spec.Spec) {
	app.AttemptWindow, app.Lifetime = s.AttemptWindow.Duration, s.Deadline.Duration
	for _, service := range s.Services {
		app.RollingAggregation = app.RollingAggregation || service.Logs != nil
	}
}
