package metrics

import (
	"context"
	"net/http"

	"github.com/bobbin/bobbin/internal/app/api"
)

var (
	masterInfo     = gauge("bobbin_master_info", "Always 1; the labels name the application.", "application", "name")
	masterAttempt  = gauge("bobbin_master_attempt", "The number of this attempt, from 1.")
	masterProgress = gauge("bobbin_master_progress_ratio", "Progress as reported to the resource manager, from 0 to 1.")
	blacklisted    = gauge("bobbin_master_blacklisted_nodes", "Nodes that the application avoids.")
	requested      = gauge("bobbin_request_containers", "Containers asked for outside any service, by state.", "state")
	serviceScale   = gauge("bobbin_service_scale", "Instances that a service should have.", "service")
	instances      = gauge("bobbin_service_instances", "A service's instances by state.", "service", "state")
	readyInstances = gauge("bobbin_service_ready_instances", "Running instances that passed their check, or have none.", "service")
	restarts       = counter("bobbin_service_restarts_total", "Replacements of containers that failed by their own fault.", "service")
	tasks          = gauge("bobbin_service_tasks", "A service's tasks by state.", "service", "state")
)

// Master returns the metrics route of the master whose status is given.
func Master(status func(context.Context) (api.Status, error)) http.Handler {
	return scrape(func(ctx context.Context, out samples) error {
		now, err := status(ctx)
		if err != nil {
			return err
		}
		out.add(masterInfo, 1, now.ID, now.Name)
		out.add(masterAttempt, float64(now.Attempt))
		out.add(masterProgress, now.Progress)
		out.add(blacklisted, float64(len(now.Blacklisted)))
		for state, n := range byState(now.Requests) {
			out.add(requested, float64(n), state)
		}
		for _, service := range now.Services {
			addService(out, service)
		}
		return nil
	}).handler()
}

func addService(out samples, service api.ServiceStatus) {
	out.add(serviceScale, float64(service.Instances), service.Name)
	out.add(readyInstances, float64(service.Ready), service.Name)
	out.add(restarts, float64(service.Restarts), service.Name)
	for state, n := range byState(service.Counts) {
		out.add(instances, float64(n), service.Name, state)
	}
	if progress := service.Tasks; progress != nil {
		out.add(tasks, float64(progress.Waiting), service.Name, "waiting")
		out.add(tasks, float64(progress.Running), service.Name, "running")
		out.add(tasks, float64(progress.Succeeded), service.Name, "succeeded")
		out.add(tasks, float64(progress.Failed), service.Name, "failed")
	}
}

func byState(c api.Counts) map[string]int {
	return map[string]int{
		"waiting": c.Waiting, "pending": c.Pending, "held": c.Held, "starting": c.Starting,
		"running": c.Running, "succeeded": c.Succeeded, "failed": c.Failed,
	}
}
