package history

import (
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
)

func tasksAtStart(header servicelog.Header) map[string]*api.TaskProgress {
	all := map[string]*api.TaskProgress{}
	for service, tasks := range header.Tasks {
		resumed := sizeOf(tasks.Resumed)
		all[service] = &api.TaskProgress{Total: tasks.Count, Waiting: tasks.Count - resumed, Succeeded: resumed, Resumed: resumed}
	}
	return all
}

func addResults(tasks *api.TaskProgress, entry servicelog.Entry) {
	tasks.Total = max(tasks.Total, entry.Count())
	tasks.Succeeded += sizeOf(entry.Succeeded)
	tasks.Failed += sizeOf(entry.Failed)
	tasks.Waiting = tasks.Total - tasks.Succeeded - tasks.Failed
	for _, span := range entry.Failed {
		for task := span[0]; task <= min(span[1], span[0]+api.KeptFailures); task++ {
			tasks.FirstFailed = append(tasks.FirstFailed, task)
		}
	}
	slices.Sort(tasks.FirstFailed)
	tasks.FirstFailed = tasks.FirstFailed[:min(len(tasks.FirstFailed), api.KeptFailures)]
}

func sizeOf(tasks api.Ranges) (size int) {
	for _, span := range tasks {
		size += span[1] - span[0] + 1
	}
	return size
}
