package master

import (
	"slices"

	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/rmclient"
)

// namesProgram matches a script or an argument that names our program.
var namesProgram = lazyregexp.New(`(^|[^\w.-])(bobbin|skein)(\s|$)`)

func callsProgram(script string, command ...string) bool {
	return namesProgram().MatchString(script) || slices.ContainsFunc(command, namesProgram().MatchString)
}

// copiesOf counts how many of our program may run at once in a service's container.
func copiesOf(service *spec.Service) (copies int) {
	uses := []bool{service.Tasks != nil || service.HasAgent(), callsProgram(service.Script, service.Command...)}
	var checks int
	for _, check := range service.Checks() {
		if callsProgram(check.Script, check.Command...) {
			checks++
		}
	}
	// The two checks may run together, but have ceased when the stop script runs.
	uses = append(uses, checks > 0 || service.Stop != nil && callsProgram(service.Stop.Script), checks > 1)
	for _, runs := range uses {
		if runs {
			copies++
		}
	}
	return copies
}

// withRoom returns the memory that leaves room for copies of our program. That
// is more only where nodes limit virtual memory, of which each maps over a gigabyte.
func withRoom(memory spec.Memory, copies int, cluster rmclient.Options) spec.Memory {
	if copies == 0 {
		return memory
	}
	return spec.Memory(staging.FitGoProgram(cluster, int64(memory)) + int64(copies-1)*staging.FitGoProgram(cluster, 0))
}

// resolveSpec returns the spec as the reconciler needs it: with room for our program in the services
// that run it, with the number of tasks where they come from a file, and with what has succeeded earlier.
func resolveSpec(config Config, taskInputs map[string]*inputs.File) *spec.Spec {
	resolved, cluster := *config.Spec, rmclient.Options(config.Manifest.Site())
	resolved.Services = make(map[string]*spec.Service, len(config.Spec.Services))
	for _, name := range config.Spec.ServiceNames() {
		service := *config.Spec.Services[name]
		skein.Resolve(config.Spec, &service)
		if savesResults(config.Spec, &service) {
			service.Results = &spec.ServiceResults{Succeeded: config.results.Succeeded[name]}
		}
		written := service.Resources.Memory
		if service.Resources.Memory = withRoom(written, copiesOf(&service), cluster); service.Resources.Memory != written {
			config.Logger.Warn("asking for more memory, since these containers run bobbin and the nodes limit virtual memory",
				"service", name, "written", written, "asking", service.Resources.Memory)
		}
		if lines := taskInputs[name]; lines != nil {
			service.Tasks = new(*service.Tasks)
			service.Tasks.Count = lines.Len()
		}
		resolved.Services[name] = &service
	}
	return &resolved
}
