package master

import (
	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// setLongRunning asks the cluster for what a spec needs in order to run for long, or for no longer than
// it should, and sets the type by which later commands know a spec's master. The cluster takes these
// only at submission.
func setLongRunning(app *am.Application, s *spec.Spec) {
	app.AttemptWindow, app.Lifetime = s.AttemptWindow.Duration, s.Deadline.Duration
	app.Type = ending.TypeSpec
	if s.Master.Script != "" {
		app.Type = ending.TypeScript
	}
	for _, service := range s.Services {
		app.RollingAggregation = app.RollingAggregation || service.Logs != nil
	}
}
