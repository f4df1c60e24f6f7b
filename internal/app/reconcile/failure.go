package reconcile

import (
	"fmt"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// A failure is what programs are told of why an application has failed.
type failure struct {
	cause api.Cause
	exit  *int
}

func (r *Reconciler) fail(why failure, format string, args ...any) {
	r.End(api.Outcome{Status: api.Failed, Diagnostics: fmt.Sprintf(format, args...), Cause: why.cause, ExitStatus: why.exit})
}

// failureOf takes the exit status of a container or a task that has failed by its own fault.
func failureOf(exit int) failure {
	if status := records.ExitStatus(exit); status == records.ExitPhysicalMemory || status == records.ExitVirtualMemory {
		return failure{api.CauseMemory, &exit}
	}
	return failure{api.CauseCommand, &exit}
}

func (g *group) failureOf(view api.Container) failure {
	switch {
	case view.State == api.ContainerLost, g.spec.Results != nil && view.ExitStatus != nil && *view.ExitStatus == api.ExitUnsaved:
		return failure{api.CauseCluster, view.ExitStatus}
	case view.ExitStatus == nil || *view.ExitStatus == 0: // It failed a check, and was stopped.
		return failure{cause: api.CauseCommand}
	}
	return failureOf(*view.ExitStatus)
}
