package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// mastersPause is how long to wait before asking again for the node of a master.
const mastersPause = 5 * time.Second

// masterNeverRan matches what YARN says of an attempt whose node refused the launch or could not be
// reached, or could not fetch the master's files.
var masterNeverRan = lazyregexp.New(`^Error launching appattempt_|^AM Container for \S+ exited with +exitCode: -1000`)

// A catalog gathers an application's containers from three sources, because no one source has them
// all. The resource manager forgets those that have ended, only Bobbin's masters write a
// container list, and aggregated logs appear only after the application's end.
type catalog struct {
	app        *Application
	containers map[records.ContainerID]*Container
	changed    map[records.ContainerID]*Container
	// lists has the container list of each attempt that got a master, oldest first.
	lists []*listFile
	// mastersAsked is when the resource manager was last asked for the attempts.
	mastersAsked time.Time
	// exits holds the ends of containers that no list has named so far. A master hears of the ends
	// of earlier attempts' containers, but not of their nodes, nor of whether they were launched.
	exits map[records.ContainerID]containerlist.Entry
	// firstAttempt is the oldest that the resource manager remembered when it was first asked.
	firstAttempt int32
	// unlisted says why ended containers cannot be known, if they cannot.
	unlisted error
}

// A listFile is the reading position in one master's container list.
type listFile struct {
	master *Container
	// registered is set if the master is known to have registered, which it does after it has
	// created its list.
	registered bool
	exists     bool
	offset     int64
	// closed is set once the file was read after its master's end.
	closed bool
	// leftNothing is set if the master had no logs to upload, as when it is killed while its files are fetched.
	leftNothing bool
	err         error
	outage      outage
}

func newCatalog(app *Application) *catalog {
	return &catalog{
		app:        app,
		containers: make(map[records.ContainerID]*Container),
		changed:    make(map[records.ContainerID]*Container),
		exits:      make(map[records.ContainerID]containerlist.Entry),
	}
}

// refresh returns the containers that are new or may have changed since it last succeeded, oldest
// first. As long as the master has a container list, it asks the resource manager for containers only
// if thorough is set.
func (c *catalog) refresh(ctx context.Context, report records.ApplicationReport, thorough bool) ([]*Container, error) {
	if err := c.addMasters(ctx, report); err != nil {
		return nil, err
	}
	hasList := false
	for _, file := range c.lists {
		current := file.master.ID.Attempt == report.Attempt
		if current && (report.State == records.ApplicationRunning || report.State == records.ApplicationFinished) {
			file.registered = true
		}
		if !file.closed {
			ended := file.master.Ended
			file.err = c.readList(ctx, report, file)
			file.leftNothing = !file.registered && !file.exists && errors.Is(file.err, errNoneUploaded) && c.app.aggregated.handedInAll(file.master.Node)
			file.closed = ended && file.err == nil
			file.outage.note(file.err)
		}
		hasList = hasList || (current && file.exists)
	}
	// A Bobbin master creates its list before it registers, so a running application without one
	// will never have one.
	if thorough || (!hasList && report.State == records.ApplicationRunning) {
		if err := c.addReported(ctx, report, thorough); err != nil {
			return nil, err
		}
	}
	if c.unlisted = nil; thorough && !c.keepsLists() {
		c.unlisted = c.addAggregated(ctx, report)
		if report.Attempt.IsZero() {
			c.addForgottenMasters(ctx, report)
		}
	}
	defer clear(c.changed)
	return slices.SortedFunc(maps.Values(c.changed), func(a, b *Container) int { return a.ID.Compare(b.ID) }), ctx.Err()
}

// keepsLists reports whether the application's master is known to be one that writes a list. An
// attempt that has none then died before it registered, and launched nothing.
func (c *catalog) keepsLists() bool {
	return slices.ContainsFunc(c.lists, func(file *listFile) bool { return file.exists })
}

// gaps says why the catalog may lack containers.
func (c *catalog) gaps() (errs []error) {
	for _, file := range c.lists {
		// A master that has only just been granted has no logs yet.
		early := !file.master.Ended && !file.registered && !file.exists && errors.Is(file.err, records.ErrNotFound)
		if file.err != nil && !early && !file.leftNothing && file.master.launch != notLaunched {
			errs = append(errs, fmt.Errorf("%w: the list kept by %s cannot be read: %w", ErrIncomplete, file.master, file.err))
		}
	}
	// With an attempt window, a cluster forgets old attempts, and with them where their lists are.
	if c.firstAttempt > 1 {
		errs = append(errs, fmt.Errorf("%w: the cluster has forgotten the attempts before number %d", ErrIncomplete, c.firstAttempt))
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
	}
	node, address := cmp.Or(known.Node, grant.Node), cmp.Or(known.NodeAddress, grant.NodeAddress)
	if known.Resource.IsZero() && !grant.Resource.IsZero() {
		known.Container = grant
	}
	known.Node, known.NodeAddress = node, address
	c.changed[grant.ID] = known
	return known
}

func (c *catalog) addMasters(ctx context.Context, report records.ApplicationReport) error {
	current := len(c.lists) > 0 && c.lists[len(c.lists)-1].master.ID.Attempt == report.Attempt
	// YARN may fail to name an ended master's node for a while, as during a failover.
	unplaced := slices.ContainsFunc(c.lists, func(file *listFile) bool { return file.master.NodeAddress == "" })
	// The last attempt's diagnostics may say that its master never ran.
	unexplained := current && report.State == records.ApplicationFailed && !c.lists[len(c.lists)-1].exists
	again := unexplained || (unplaced && time.Since(c.mastersAsked) >= mastersPause)
	if (current && !again) || report.Unmanaged || report.Attempt.IsZero() {
		return nil
	}
	c.mastersAsked = time.Now()
	attempts, err := c.app.cluster.RM.Attempts(ctx, report.ID)
	if err != nil {
		return err
	}
	for i, attempt := range attempts {
		c.firstAttempt = cmp.Or(c.firstAttempt, attempt.ID.Number)
		if attempt.Master.ID.IsZero() {
			continue
		}
		master := c.note(attempt.Master)
		if !master.Master {
			master.Name, master.Master, master.launch, master.Started = MasterName, true, maybeLaunched, attempt.Started
			c.lists = append(c.lists, &listFile{master: master})
		}
		if masterNeverRan().MatchString(attempt.Diagnostics) {
			master.launch = notLaunched
		}
		if i < len(attempts)-1 {
			master.Ended, master.Finished = true, attempt.Finished
		}
	}
	return nil
}

// addForgottenMasters is for an application of which only the aggregated logs are left. It knows the masters
// by their lists, which have the other containers' names and exits.
func (c *catalog) addForgottenMasters(ctx context.Context, report records.ApplicationReport) {
	for _, id := range c.app.aggregated.masters() {
		master := c.containers[id]
		if master == nil || master.Master {
			continue
		}
		master.Name, master.Master = MasterName, true
		file := &listFile{master: master, registered: true}
		file.err = c.readList(ctx, report, file)
		file.closed, c.lists = file.err == nil, append(c.lists, file)
	}
}

func (c *catalog) readList(ctx context.Context, report records.ApplicationReport, file *listFile) error {
	files, err := c.app.list(ctx, report, *file.master)
	if err != nil {
		return err
	}
	size, exists := sizeOf(files, containerlist.FileName)
	switch file.exists = file.exists || exists; {
	case size < file.offset || (!exists && (file.exists || (file.registered && c.keepsLists()))):
		return fmt.Errorf("%s no longer has it", file.master.Node)
	case size == file.offset:
		return nil
	}
	var data bytes.Buffer
	_, readErr := c.app.copy(ctx, &data, report, file.master.Container, containerlist.FileName, file.offset)
	entries, used, parseErr := containerlist.Parse(data.Bytes())
	file.offset += int64(used)
	for _, entry := range entries {
		if id := entry.Container.ID; entry.Container.Node == "" && c.containers[id] == nil {
			c.exits[id] = entry
		} else {
			c.addEntry(entry, file.master.ID.Attempt)
		}
	}
	return cmp.Or(readErr, parseErr)
}

// addEntry adds an entry from the list of an attempt. The lists may be read in any order.
func (c *catalog) addEntry(entry containerlist.Entry, attempt records.AttemptID) {
	known := c.note(entry.Container)
	known.Name, known.Started, known.listed = cmp.Or(entry.Name, known.Name), cmp.Or(known.Started, entry.Started), true
	// A launch that fails is given one of these two ends, by the master that sent it.
	failed := entry.ExitStatus != nil && attempt == known.ID.Attempt &&
		(*entry.ExitStatus == records.ExitAborted || *entry.ExitStatus == records.ExitUnknown)
	switch {
	case !entry.Started.IsZero() || known.launch == launchAccepted:
		known.launch = launchAccepted
	case failed:
		known.launch = notLaunched
	default:
		known.launch = max(known.launch, maybeLaunched)
	}
	if late, found := c.exits[known.ID]; found && entry.ExitStatus == nil {
		entry = late
	}
	delete(c.exits, known.ID)
	// A later attempt can hear again of an end, with less detail.
	if entry.ExitStatus != nil && known.Exit == records.ExitUnknown {
		known.Ended, known.Exit, known.Diagnostics, known.Finished = true, *entry.ExitStatus, entry.Diagnostics, entry.Finished
	}
}

// addReported adds what the resource manager knows. A container that it does not list is taken to have
// ended. After its own restart it lists none until their nodes are back, so one may yet reappear.
func (c *catalog) addReported(ctx context.Context, report records.ApplicationReport, thorough bool) error {
	reports, err := c.app.cluster.RM.Containers(ctx, report.ID)
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return err
	}
	live := make(map[records.ContainerID]bool, len(reports))
	for _, reported := range reports {
		known := c.note(reported.Container)
		known.Started = cmp.Or(known.Started, reported.Created)
		if !known.listed && !known.Master && !c.keepsLists() {
			known.launch = max(known.launch, maybeLaunched)
		}
		if reported.State != records.ContainerComplete {
			live[known.ID] = true
			known.Ended = known.Ended && (known.listed || known.Master)
		} else if known.Exit == records.ExitUnknown {
			known.Exit, known.Diagnostics, known.Finished = reported.ExitStatus, reported.Diagnostics, reported.Finished
		}
	}
	for id, known := range c.containers {
		// The end of a listed container is left to its master to tell, for as long as there is one.
		if !known.Ended && !live[id] && (thorough || (!known.listed && !known.Master)) {
			c.note(known.Container).Ended = true
		}
	}
	return nil
}

// addAggregated adds the containers that have aggregated logs. That is the only way to learn of the
// ended containers of a master that writes no list. If they stay unknown, it returns the reason.
func (c *catalog) addAggregated(ctx context.Context, report records.ApplicationReport) error {
	// An application whose master never ran has no containers, and no logs are on their way.
	if !report.Unmanaged && report.State != records.ApplicationFinished &&
		!slices.ContainsFunc(c.lists, func(file *listFile) bool { return file.master.launch != notLaunched }) {
		return nil
	}
	aggregated := c.app.aggregated
	var err error
	if aggregated.enabled(report) && (report.State.Ended() || aggregated.started(ctx, report)) {
		var grants []records.Container
		grants, err = aggregated.containers(ctx, report)
		for _, grant := range grants {
			// The resource manager has just listed those that run.
			ended := report.State.Ended() || c.containers[grant.ID] == nil
			known := c.note(grant)
			known.Ended, known.launch = known.Ended || ended, launchAccepted
		}
		if report.State.Ended() {
			return err
		}
	}
	// A master that has not registered has no containers.
	if report.Host == "" && report.State != records.ApplicationRunning && report.State != records.ApplicationFinished {
		return err
	}
	return cmp.Or(err, errors.New("the master keeps no list of its containers, and the cluster forgets those that have ended"))
}

// sizesOf is for a caller that looks up every file, of which there can be thousands.
func sizesOf(files []records.LogFile) map[string]int64 {
	sizes := make(map[string]int64, len(files))
	for _, file := range files {
		sizes[file.Name] = file.Size
	}
	return sizes
}

func sizeOf(files []records.LogFile, name string) (size int64, exists bool) {
	for _, file := range files {
		if file.Name == name {
			return file.Size, true
		}
	}
	return 0, false
}
