package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/logs"
)

// Status returns the one that the latest master left as it ended. If that master runs, was killed before
// it could leave one, or is not a spec's, the result has only counts, tasks and failures.
func (a *Account) Status() api.Status {
	counted := a.count()
	if a.status == nil {
		return counted
	}
	status := *a.status
	status.Services = slices.Clone(status.Services)
	// An instance can finish between its master's last step and its exit, as the last worker does.
	for _, later := range counted.Services {
		if i := slices.IndexFunc(status.Services, func(s api.ServiceStatus) bool { return s.Name == later.Name }); i >= 0 {
			service := &status.Services[i]
			finished := min(max(later.Succeeded-service.Succeeded, 0), service.Running)
			service.Succeeded, service.Running, service.Ready = service.Succeeded+finished, service.Running-finished, max(service.Ready-finished, 0)
		}
	}
	return status
}

// count takes each instance by its latest container.
func (a *Account) count() (status api.Status) {
	services := map[string]*api.ServiceStatus{"": {}}
	for name, progress := range a.tasks {
		services[name] = &api.ServiceStatus{Name: name, Tasks: progress}
	}
	seen := map[string]bool{}
	for _, c := range slices.Backward(a.Containers.Sorted()) {
		if c.Name == logs.MasterName {
			continue
		}
		if c.State == api.ContainerFailed {
			status.Failures = append(status.Failures, c)
		}
		if services[c.Service] == nil {
			services[c.Service] = &api.ServiceStatus{Name: c.Service}
		}
		if service := services[c.Service]; c.Service == "" || !seen[c.Name] {
			service.Resources, seen[c.Name] = c.Resources, true
			countInstance(&service.Counts, c.State)
		}
	}
	status.Requests = services[""].Counts
	for _, name := range slices.Sorted(maps.Keys(services))[1:] {
		status.Services = append(status.Services, *services[name])
	}
	slices.SortFunc(status.Failures, func(a, b api.Container) int { return cmp.Or(a.Ended.Compare(b.Ended), strings.Compare(a.ID, b.ID)) })
	status.Failures = status.Failures[max(0, len(status.Failures)-api.KeptFailures):]
	return status
}

func countInstance(counts *api.Counts, state api.ContainerState) {
	switch state {
	case api.ContainerSucceeded:
		counts.Succeeded++
	case api.ContainerFailed:
		counts.Failed++
	case api.ContainerRunning:
		counts.Running, counts.Ready = counts.Running+1, counts.Ready+1
	default: // It was stopped or lost. That shows as stopped after the end, and as starting anew before.
		counts.Starting++
	}
}
