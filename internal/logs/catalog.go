package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// A catalog gathers an application's containers from three sources, because no one source has them
// all. YARN's resource manager forgets those that have ended, only Bobbin's masters write a
// container list, and aggregated logs appear only after the application's end.
type catalog struct {
	app        *Application
	containers map[records.ContainerID]*Container
	changed    map[records.ContainerID]*Container
	// lists has the container list of each attempt that got a master, oldest first.
	lists []*listFile
	// unlisted says why ended containers cannot be known, if they cannot.
	unlisted error
}

// A listFile is the reading position in one master's container list.
type listFile struct {
	master *Container
	exists bool
	offset int64
	// closed is set once the file was read after its master's end.
	closed bool
	err    error
}

func newCatalog(app *Application) *catalog {
	return &catalog{
		app:        app,
		containers: make(map[records.ContainerID]*Container),
		changed:    make(map[records.ContainerID]*Container),
	}
}

// refresh returns the containers that are new or may have changed, oldest first. As long as the
// master has a container list, it asks the resource manager for containers only if thorough is set.
func (c *catalog) refresh(ctx context.Context, report records.Application, thorough bool) ([]*Container, error) {
	clear(c.changed)
	if err := c.addMasters(ctx, report); err != nil {
		return nil, err
	}
	for _, file := range c.lists {
		if !file.closed {
			ended := file.master.Ended
			file.err = c.readList(ctx, report, file)
			file.closed = ended && file.err == nil
		}
	}
	hasList := len(c.lists) > 0 && c.lists[len(c.lists)-1].exists
	// A Bobbin master creates its list before it registers, so a running application without one
	// will never have one.
	if thorough || (!hasList && report.State == records.ApplicationRunning) {
		if err := c.addReported(ctx, report); err != nil {
			return nil, err
		}
	}
	if thorough && !hasList && !c.app.cluster.Site.Capabilities().ListsEndedContainers {
		c.unlisted = c.addAggregated(ctx, report)
	}
	return slices.SortedFunc(maps.Values(c.changed), func(a, b *Container) int { return a.ID.Compare(b.ID) }), ctx.Err()
}

// gaps says why the catalog may lack containers.
func (c *catalog) gaps() (errs []error) {
	for _, file := range c.lists {
		// A master that has only just been granted has no logs yet.
		if early := !file.master.Ended && errors.Is(file.err, records.ErrNotFound); file.err != nil && !early {
			errs = append(errs, fmt.Errorf("%w: the list kept by %s cannot be read: %w", ErrIncomplete, file.master, file.err))
		}
	}
	if c.unlisted != nil && len(errs) == 0 {
		errs = append(errs, fmt.Errorf("%w: %w", ErrIncomplete, c.unlisted))
	}
	return errs
}

// note returns the entry for a grant, and marks it as changed.
func (c *catalog) note(grant records.Container) *Container {
	known := c.containers[grant.ID]
	if known == nil {
		known = &Container{Container: grant, Exit: records.ExitUnknown}
		c.containers[grant.ID] = known
	} else if known.Resource.IsZero() && !grant.Resource.IsZero() {
		grant.NodeAddress = cmp.Or(grant.NodeAddress, known.NodeAddress)
		known.Container = grant
	}
	c.changed[grant.ID] = known
	return known
}

func (c *catalog) addMasters(ctx context.Context, report records.Application) error {
	current := len(c.lists) > 0 && c.lists[len(c.lists)-1].master.ID.Attempt == report.Attempt
	if current || report.Unmanaged || report.Attempt.IsZero() {
		return nil
	}
	attempts, err := c.app.cluster.RM.Attempts(ctx, report.ID)
	if err != nil {
		return err
	}
	for i, attempt := range attempts {
		if attempt.Master.ID.IsZero() {
			continue
		}
		master := c.note(attempt.Master)
		if !master.Master {
			master.Name, master.Master, master.launched, master.Started = "master", true, true, attempt.Started
			c.lists = append(c.lists, &listFile{master: master})
		}
		if i < len(attempts)-1 {
			master.Ended, master.Finished = true, attempt.Finished
		}
	}
	return nil
}

func (c *catalog) readList(ctx context.Context, report records.Application, file *listFile) error {
	files, err := c.app.list(ctx, report, *file.master)
	if err != nil {
		return err
	}
	size, exists := sizeOf(files, containerlist.FileName)
	if file.exists = file.exists || exists; size <= file.offset {
		return nil
	}
	var data bytes.Buffer
	_, readErr := c.app.copy(ctx, &data, report, file.master.Container, containerlist.FileName, file.offset)
	entries, used, parseErr := containerlist.Parse(data.Bytes())
	file.offset += int64(used)
	for _, entry := range entries {
		known := c.note(entry.Container)
		known.Name = cmp.Or(entry.Name, known.Name)
		known.Started = cmp.Or(known.Started, entry.Started)
		// An entry with an exit and no start time is a launch that failed, unless an earlier entry
		// saw the container start.
		known.launched = known.launched || !entry.Started.IsZero() || entry.ExitStatus == nil
		if entry.ExitStatus != nil {
			known.Ended, known.Exit, known.Diagnostics, known.Finished = true, *entry.ExitStatus, entry.Diagnostics, entry.Finished
		}
	}
	return cmp.Or(readErr, parseErr)
}

// addReported adds what the resource manager knows. A container that it does
// not list has ended.
func (c *catalog) addReported(ctx context.Context, report records.Application) error {
	reports, err := c.app.cluster.RM.Containers(ctx, report.ID)
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return err
	}
	live := make(map[records.ContainerID]bool, len(reports))
	for _, reported := range reports {
		known := c.note(reported.Container)
		known.Started = cmp.Or(known.Started, reported.Created)
		if reported.State != records.ContainerComplete {
			live[known.ID] = true
		} else if known.Exit == records.ExitUnknown {
			known.Exit, known.Diagnostics, known.Finished = reported.ExitStatus, reported.Diagnostics, reported.Finished
		}
	}
	for id, known := range c.containers {
		if !known.Ended && !live[id] {
			c.note(known.Container).Ended = true
		}
	}
	return nil
}

// addAggregated adds the containers that have aggregated logs. That is the only way to learn of the
// ended containers of a master that writes no list. If they stay unknown, it returns the reason.
func (c *catalog) addAggregated(ctx context.Context, report records.Application) error {
	if !report.State.Ended() || !c.app.aggregated.enabled(report) {
		// A master that has not registered has no containers.
		if report.Host == "" && report.State != records.ApplicationRunning && report.State != records.ApplicationFinished {
			return nil
		}
		return errors.New("the master keeps no list of its containers, and YARN forgets those that have ended")
	}
	grants, err := c.app.aggregated.containers(ctx, report)
	for _, grant := range grants {
		known := c.note(grant)
		known.Ended, known.launched = true, true
	}
	return err
}

func sizeOf(files []records.LogFile, name string) (size int64, exists bool) {
	for _, file := range files {
		if file.Name == name {
			return file.Size, true
		}
	}
	return 0, false
}
