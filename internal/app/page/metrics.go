package page

import (
	"context"
	"net/http"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/web/metrics"
)

var (
	masterInfo     = metrics.Gauge("bobbin_master_info", "Always 1; the labels name the application.", "application", "name")
	masterAttempt  = metrics.Gauge("bobbin_master_attempt", "The number of this attempt, from 1.")
	masterProgress = metrics.Gauge("bobbin_master_progress_ratio", "Progress as reported to the resource manager, from 0 to 1.")
	specRevision   = metrics.Gauge("bobbin_master_spec_revision", "The revision of the spec that is wanted, from 1.")
	rolloutInfo    = metrics.Gauge("bobbin_master_rollout", "The number of the latest rollout; the labels say how it stands.", "kind", "state")
	blacklisted    = metrics.Gauge("bobbin_master_blacklisted_nodes", "Nodes that the application avoids.")
	requested      = metrics.Gauge("bobbin_request_containers", "Containers asked for outside any service, by state.", "state")
	serviceScale   = metrics.Gauge("bobbin_service_scale", "Instances that a service should have.", "service")
	instances      = metrics.Gauge("bobbin_service_instances", "A service's instances by state.", "service", "state")
	readyInstances = metrics.Gauge("bobbin_service_ready_instances", "Running instances that passed their check, or have none.", "service")
	restarts       = metrics.Counter("bobbin_service_restarts_total", "Replacements of containers that failed by their own fault.", "service")
	outdated       = metrics.Gauge("bobbin_service_outdated_instances", "Containers that a rollout has yet to replace.", "service")
	generation     = metrics.Gauge("bobbin_service_generation", "The generation of a gang that restarts together, from 0.", "service")
	tasks          = metrics.Gauge("bobbin_service_tasks", "A service's tasks by state.", "service", "state")
)

// metricsHandler serves the metrics of the master whose status is given.
func metricsHandler(status func(context.Context) (api.Status, error)) http.Handler {
	return metrics.Handler(func(ctx context.Context, out metrics.Samples) error {
		now, err := status(ctx)
		if err != nil {
			return err
		}
		out.Add(masterInfo, 1, now.ID, now.Name)
		out.Add(masterAttempt, float64(now.Attempt))
		out.Add(masterProgress, now.Progress)
		out.Add(specRevision, float64(now.SpecRevision))
		if rollout := now.Rollout; rollout != nil {
			out.Add(rolloutInfo, float64(rollout.Number), string(rollout.Kind), string(rollout.State))
		}
		out.Add(blacklisted, float64(len(now.Blacklisted)))
		for state, n := range byState(now.Requests) {
			out.Add(requested, float64(n), state)
		}
		for _, service := range now.Services {
			addService(out, service)
		}
		return nil
	})
}

func addService(out metrics.Samples, service api.ServiceStatus) {
	out.Add(serviceScale, float64(service.Instances), service.Name)
	out.Add(readyInstances, float64(service.Ready), service.Name)
	out.Add(restarts, float64(service.Restarts), service.Name)
	out.Add(outdated, float64(service.Outdated), service.Name)
	if service.Generation != nil {
		out.Add(generation, float64(*service.Generation), service.Name)
	}
	for state, n := range byState(service.Counts) {
		out.Add(instances, float64(n), service.Name, state)
	}
	if progress := service.Tasks; progress != nil {
		out.Add(tasks, float64(progress.Waiting), service.Name, "waiting")
		out.Add(tasks, float64(progress.Running), service.Name, "running")
		out.Add(tasks, float64(progress.Succeeded), service.Name, "succeeded")
		out.Add(tasks, float64(progress.Failed), service.Name, "failed")
	}
}

func byState(c api.Counts) map[string]int {
	return map[string]int{
		"waiting": c.Waiting, "pending": c.Pending, "held": c.Held, "starting": c.Starting,
		"running": c.Running, "succeeded": c.Succeeded, "failed": c.Failed,
	}
}
