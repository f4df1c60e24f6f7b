package page

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/web/layout"
)

// Master is what the page reads of a master. A [client.Client] is one.
type Master interface {
	Status(ctx context.Context) (api.Status, error)
	Containers(ctx context.Context, service string, ended bool) ([]api.Container, error)
	Why(ctx context.Context) ([]api.Wait, error)
	Endpoints(ctx context.Context) ([]api.Endpoint, error)
}

// A snapshot is the state that the page shows. Requests share it, so it must not be changed.
type snapshot struct {
	api.Status
	Now time.Time
	// Live means that a master has told all this of the present. Otherwise it is what was left behind.
	Live bool
	// Ended means that the application has. Finished is when, unless the cluster has forgotten that.
	Ended    bool
	Finished time.Time
	Linked   []pages.Page

	waits      []api.Wait
	endpoints  []api.Endpoint
	containers []api.Container

	// The rest is known only to `bobbin ui`, and is as private as the logs are.

	// HasNoMaster means that the application waits for one, and Absence is what is known of why.
	HasNoMaster bool
	Absence     []string
	Attempts    []history.FailedAttempt
	// Missing says what the snapshot may lack.
	Missing string
	// masters has each attempt's own container, oldest first.
	masters []api.Container
}

// askMaster returns a snapshot of what a master knows.
func askMaster(ctx context.Context, master Master) (_ *snapshot, err error) {
	s := &snapshot{Live: true}
	if s.Status, err = master.Status(ctx); err != nil {
		return nil, err
	}
	containers, err := master.Containers(ctx, "", true)
	if err != nil {
		return nil, err
	}
	if s.waits, err = master.Why(ctx); err != nil {
		return nil, err
	}
	if s.endpoints, err = master.Endpoints(ctx); err != nil {
		return nil, err
	}
	if s.Linked, err = linkedPages(ctx, master); err != nil {
		return nil, err
	}
	s.Now, s.containers = time.Now(), byInstance(containers)
	return s, nil
}

// byInstance puts each instance's containers together, the newest first.
func byInstance(containers []api.Container) []api.Container {
	return slices.SortedFunc(slices.Values(containers), func(a, b api.Container) int {
		return cmp.Or(strings.Compare(a.Service, b.Service), cmp.Compare(a.Request, b.Request),
			cmp.Compare(a.Index, b.Index), b.Granted.Compare(a.Granted))
	})
}

// end makes a snapshot that of an application which has ended. The cluster stops what still ran then.
func (s *snapshot) end(finished time.Time) {
	s.Live, s.Ended, s.Finished, s.waits, s.endpoints, s.Linked = false, true, finished, nil, nil, nil
	for i := range s.containers {
		if c := &s.containers[i]; c.State.Active() {
			c.State, c.Ready, c.Preempting, c.Ended = api.ContainerStopped, false, false, finished
		}
	}
}

// masterAt returns the id of the master's container that ran at a given time, or of the latest if the time is zero.
func (s *snapshot) masterAt(when time.Time) (id string) {
	for _, master := range s.masters {
		if id == "" || when.IsZero() || !master.Started.After(when) {
			id = master.ID
		}
	}
	return id
}

// lastMoment is the present, or the latest that is known of an application that has ended.
func (s *snapshot) lastMoment() time.Time {
	if !s.Ended {
		return s.Now
	}
	last := s.Finished
	for _, c := range s.containers {
		if known := cmp.Or(c.Ended, c.Granted); known.After(last) {
			last = known
		}
	}
	return last
}

// When says how long ago something was. After the application's end it gives the time itself, since the
// page may then stay as it is.
func (s *snapshot) When(happened time.Time) string {
	if s.Ended {
		return layout.Moment(happened)
	}
	return layout.Elapsed(happened, s.Now) + " ago"
}

// failedByItself reports whether the application has failed, and its diagnostics blame no service. The cause
// is then in the output of the master, or of its script.
func (s *snapshot) failedByItself() bool {
	return s.Ended && s.Outcome.Status == api.Failed && !slices.ContainsFunc(s.Services, func(service api.ServiceStatus) bool {
		return strings.HasPrefix(s.Outcome.Diagnostics, "Service "+service.Name+" failed")
	})
}
