// Package logs lists an application's containers and reads their output, for commands such as
// `bobbin logs`. It reads from the nodes while they have the files. After an application has ended,
// YARN's nodes can move its logs to a shared filesystem, which YARN calls log aggregation, and the
// package then reads them from there.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// ErrIncomplete means that some containers may be missing from a listing.
var ErrIncomplete = errors.New("some containers may be missing")

// RM is the part of a resource manager's client that this package uses.
type RM interface {
	Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error)
	AwaitChange(ctx context.Context, known records.ApplicationReport) (records.ApplicationReport, error)
	Attempts(ctx context.Context, id records.ApplicationID) ([]records.Attempt, error)
	Containers(ctx context.Context, id records.ApplicationID) ([]records.ContainerReport, error)
}

// NM is the part of a node managers' client that this package uses.
type NM interface {
	LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error)
	ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error)
}

// Cluster is where an application runs. Site must be resolved.
type Cluster struct {
	Site site.Config
	RM   RM
	NM   NM
	// Subfolders is set if nodes neither list nor serve what is in the subfolders of a log folder.
	Subfolders SubfolderFinder
}

// MasterName is what each attempt's own container is called.
const MasterName = "master"

// Container is what is known of one of an application's containers.
type Container struct {
	records.Container
	// Name is the launch's. A master has MasterName.
	Name   string
	Master bool
	Ended  bool
	// Exit is records.ExitUnknown until the container ends, and stays so if
	// nobody recorded its end.
	Exit              records.ExitStatus
	Diagnostics       string
	Started, Finished time.Time

	launch launchState
	// listed means that a master's container list has it, so that Bobbin launched it.
	listed bool
}

// String names the container for a message.
func (c Container) String() string {
	if c.Name == "" {
		return c.ID.String()
	}
	return fmt.Sprintf("%s (%s)", c.Name, c.ID)
}

// Service returns the part of a name such as web_0 that is its service's, or "" if there is none.
func (c Container) Service() string { return c.Name[:max(0, strings.LastIndex(c.Name, "_"))] }

// Application reads one application's logs. It is safe for concurrent use.
type Application struct {
	cluster    Cluster
	id         records.ApplicationID
	aggregated *aggregated
	// ownNM is set if OpenOn made the client of the nodes.
	ownNM *nmclient.Client

	mu sync.Mutex
	// silent holds the nodes that lately failed to answer, by address, so that
	// a dead node costs one time-out and not one for each of its containers.
	silent map[string]silence
	// views is kept only where logs are aggregated.
	views map[records.ContainerID]view
}

// Open makes no call until the result is used.
func Open(cluster Cluster, id records.ApplicationID) *Application {
	return &Application{
		cluster: cluster, id: id, aggregated: newAggregated(cluster, id),
		silent: make(map[string]silence), views: make(map[records.ContainerID]view),
	}
}

// OpenOn is Open for a client's cluster, as that client's user.
func OpenOn(rm *rmclient.Client, id records.ApplicationID) *Application {
	config, nm := site.Config(rm.Options()), nmclient.New(rm, nmclient.Options{})
	a := Open(Cluster{Site: config, RM: rm, NM: nm, Subfolders: NewSubfolderFinder(config)}, id)
	a.ownNM = nm
	return a
}

// Close releases the filesystem that aggregated logs were read from, and the connections that OpenOn made.
func (a *Application) Close() error {
	if a.ownNM != nil {
		defer a.ownNM.Close()
	}
	return a.aggregated.close()
}

// Containers lists the application's containers, running and ended, oldest
// first. With an error that wraps ErrIncomplete, it returns those it found.
func (a *Application) Containers(ctx context.Context) ([]Container, error) {
	known, _, err := a.loadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	containers := make([]Container, 0, len(known.containers))
	for _, id := range slices.SortedFunc(maps.Keys(known.containers), records.ContainerID.Compare) {
		containers = append(containers, *known.containers[id])
	}
	return containers, errors.Join(known.gaps()...)
}

// Files lists a container's log files. If they may be incomplete, it returns them with an error. Like
// Copy, it is for containers whose logs are not rotated, such as masters and task workers.
func (a *Application) Files(ctx context.Context, container Container) ([]records.LogFile, error) {
	report, err := a.Report(ctx)
	if err != nil {
		return nil, err
	}
	files, err := a.list(ctx, report, container)
	return files, cmp.Or(err, a.doubt(&container))
}

// Copy writes one of a container's log files to w, from offset to its present end.
func (a *Application) Copy(ctx context.Context, w io.Writer, container Container, file string, offset int64) error {
	report, err := a.Report(ctx)
	if err != nil {
		return err
	}
	// Only a listing shows which parts come before the node's file.
	if _, listed := a.viewOf(container.ID); !listed && a.aggregated.enabled(report) {
		if _, err := a.list(ctx, report, container); err != nil {
			return err
		}
	}
	_, err = a.copy(ctx, w, report, container.Container, file, offset)
	return err
}

func (a *Application) loadCatalog(ctx context.Context) (*catalog, records.ApplicationReport, error) {
	report, err := a.Report(ctx)
	if err != nil {
		return nil, report, err
	}
	known := newCatalog(a)
	_, err = known.refresh(ctx, report, true)
	return known, report, err
}

// Report returns the resource manager's report on the application. If the resource manager has
// forgotten one of the user's applications whose aggregated logs still exist, it makes a report up
// from those.
func (a *Application) Report(ctx context.Context) (records.ApplicationReport, error) {
	report, err := a.cluster.RM.Application(ctx, a.id)
	if errors.Is(err, records.ErrNotFound) {
		return a.aggregated.reportFromLogs(ctx, err)
	}
	return report, err
}
