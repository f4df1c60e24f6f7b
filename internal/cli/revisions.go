package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
)

// listedInstances is how many instances status lists one by one.
const listedInstances = 40

// instanceRevision gives the revision of one instance or, with Through, of a range of them.
type instanceRevision struct {
	Name         string `json:"name"`
	Through      string `json:"through,omitempty"`
	Service      string `json:"service"`
	SpecRevision int    `json:"specRevision"`
}

// instanceRevisions lists the services' containers in order. If they are many, it joins neighbours of one revision.
func instanceRevisions(containers []api.Container) (list []instanceRevision) {
	// Requests have no revision, and nor has any container of an older release's master.
	containers = slices.DeleteFunc(slices.Clone(containers), func(c api.Container) bool { return c.Service == "" || c.SpecRevision == 0 })
	slices.SortFunc(containers, func(a, b api.Container) int {
		return cmp.Or(strings.Compare(a.Service, b.Service), cmp.Compare(a.Index, b.Index), a.Granted.Compare(b.Granted))
	})
	var last api.Container
	for _, c := range containers {
		if len(containers) > listedInstances && c.Service == last.Service && c.SpecRevision == last.SpecRevision && c.Index == last.Index+1 {
			list[len(list)-1].Through = c.Name
		} else {
			list = append(list, instanceRevision{Name: c.Name, Service: c.Service, SpecRevision: c.SpecRevision})
		}
		last = c
	}
	return list
}

func printRevisions(w io.Writer, instances []instanceRevision) {
	if len(instances) > 0 {
		fmt.Fprintln(w)
		row(w, "INSTANCE", "REVISION")
	}
	for _, instance := range instances {
		name := instance.Name
		if instance.Through != "" {
			name += ".." + instance.Through
		}
		row(w, name, instance.SpecRevision)
	}
}
