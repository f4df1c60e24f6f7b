package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

const (
	enabledKey     = "yarn.log-aggregation-enable"
	keptUploadsKey = "yarn.nodemanager.log-aggregation.num-log-files-per-app"
	// defaultKeptUploads is Hadoop's default for keptUploadsKey.
	defaultKeptUploads = 30
)

// aggregated finds the logs that YARN's nodes have uploaded.
type aggregated struct {
	cluster Cluster
	conf    conf.Conf
	id      records.ApplicationID
	// rolling means that nodes are known to have uploaded while the application ran.
	rolling atomic.Bool

	mu       sync.Mutex
	progress progress
	folders  remoteFolders
	uploads  map[records.NodeID]nodeUploads
	logs     map[records.ContainerID]*uploadedLogs
	// awaited has the time at which each temporary upload was first waited for.
	awaited map[string]time.Time
}

// uploadedLogs is what the uploads hold of one container.
type uploadedLogs struct {
	node  records.NodeID
	files containerLogs
	// added has yet to be put in files. That can take reading, so it waits until the container is wanted.
	added []part
	// rotated has the files of rotated logs, which are in neither of those.
	rotated containerLogs
	// hasList means that a container list is among the files, so that the container was a master of Bobbin's.
	hasList bool
}

// containerLogs is a container's aggregated files by name. It is not changed once shared.
type containerLogs map[string]parts

// A query asks for one container's uploads.
type query struct {
	container records.Container
	// after is the number of listings that are too old, since the container's files have changed since.
	after int64
	// nodeErr is the node's answer when asked for the container's files.
	nodeErr error
	// wait says to wait for an upload that is on its way.
	wait bool
	// sentOnce means that the container is Bobbin's, whose files all go in one upload unless they are rotated.
	sentOnce bool
}

// A finding is the answer to a query.
type finding struct {
	logs containerLogs
	// complete means that the node has nothing that it has not uploaded, and final that it will upload no more.
	complete, final bool
	// doubt says why the uploads may lack something.
	doubt error
}

func newAggregated(cluster Cluster, id records.ApplicationID) *aggregated {
	return &aggregated{
		cluster: cluster,
		conf:    cluster.Site.HadoopConf,
		id:      id,
		uploads: make(map[records.NodeID]nodeUploads),
		logs:    make(map[records.ContainerID]*uploadedLogs),
	}
}

func (g *aggregated) close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.folders.close()
}

// enabled reports whether the application's logs are aggregated. It goes by the resource manager's
// report where that says, because the client's configuration may differ from the cluster's.
func (g *aggregated) enabled(report records.ApplicationReport) bool {
	if !g.cluster.Site.Capabilities().AggregatesLogs {
		return false
	}
	if report.LogAggregation == "" {
		return g.conf.Bool(enabledKey, false)
	}
	return report.LogAggregation != "DISABLED"
}

// keepsAll reports whether nodes upload the logs of every container, as they do unless the site has
// chosen a policy that picks some.
func (g *aggregated) keepsAll() bool {
	policy := g.conf.Get("yarn.nodemanager.log-aggregation.policy.class", "")
	return policy == "" || strings.HasSuffix(policy, ".AllContainerLogAggregationPolicy")
}

// hasAll reports whether a container's node is known to have uploaded all of its logs.
func (g *aggregated) hasAll(ctx context.Context, report records.ApplicationReport, container records.Container) bool {
	if !report.State.Ended() || !g.enabled(report) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.note(report); g.progress.stage == uploadsSucceeded {
		return g.scan(ctx, report, container.Node) == nil && g.logs[container.ID] != nil
	}
	return g.uploads[container.Node].single() && g.logs[container.ID] != nil
}

// handedInAll reports whether the uploads hold all the logs that a node ever had of the application.
func (g *aggregated) handedInAll(node records.NodeID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The folder goes when the logs are older than the site keeps them.
	return g.keepsAll() && g.folders.existing() != nil && (g.progress.stage == uploadsSucceeded || g.uploads[node].single())
}

// find returns a container's uploads. With an error, it returns those that it knows of.
func (g *aggregated) find(ctx context.Context, report records.ApplicationReport, q query) (finding, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	node := q.container.Node
	g.note(report)
	if g.progress.stage < uploadsFailed {
		g.folders.stale = max(g.folders.stale, q.after)
	}
	err := g.await(ctx, report, node, func() bool {
		return q.wait && !g.uploads[node].single() && !g.uploads[node].endsAfter(report.Finished)
	})
	if g.uploads[node].anyBefore(report.Finished) || (!report.State.Ended() && len(g.uploads[node]) > 0) {
		g.rolling.Store(true)
	}
	found := g.judge(report, q)
	var mergeErr error
	found.logs, mergeErr = g.merged(ctx, q.container.ID)
	if err = cmp.Or(err, mergeErr); err == nil && found.logs == nil {
		// An upload that cannot be read may hold any of the node's logs.
		err = cmp.Or(found.doubt, g.notFound())
	}
	return found, err
}

// judge says how far the uploads of a container's node can be relied on.
func (g *aggregated) judge(report records.ApplicationReport, q query) (found finding) {
	uploads := g.uploads[q.container.Node]
	if report.State.Ended() {
		found.final = g.progress.stage >= uploadsFailed || !pending(report)
		// A regular round of rolling can begin just after the application's end, so such an upload need not
		// be the last. A node forgets the application only when it has made that.
		last := found.final || errors.Is(q.nodeErr, records.ErrNotFound) || (q.nodeErr != nil && !g.rolling.Load())
		found.complete = g.progress.stage == uploadsSucceeded || uploads.single() || (last && uploads.endsAfter(report.Finished))
	}
	logs := g.logs[q.container.ID]
	whole := logs != nil && (logs.hasList || (q.sentOnce && len(logs.files)+len(logs.added) > 0))
	found.doubt = g.faults(q.container.Node, found.final, !whole)
	return found
}

// faults says what may be missing from a node's uploads. Those that it may have deleted count only if
// oldMatter is set.
func (g *aggregated) faults(node records.NodeID, final, oldMatter bool) error {
	uploads := g.uploads[node]
	if len(uploads) == 0 {
		uploads = g.uploads[""]
	}
	var kept int64
	if oldMatter {
		kept = g.conf.Int(keptUploadsKey, defaultKeptUploads)
	}
	if err := cmp.Or(uploads.faults(final, kept), g.folders.unreachable()); err != nil {
		return g.withYARNCommand(err)
	}
	return nil
}

// withYARNCommand adds the command of Hadoop's that can read what Bobbin cannot.
func (g *aggregated) withYARNCommand(err error) error {
	switch command := "yarn logs -applicationId " + g.id.String(); {
	case errors.Is(err, filesystem.ErrScheme):
		return fmt.Errorf("the logs are aggregated in %w; fetch them with `%s`", err, command)
	case errors.Is(err, errUnreadable):
		return fmt.Errorf("%w; try `%s`", err, command)
	}
	return err
}

func (g *aggregated) notFound() error {
	return fmt.Errorf("%w among the aggregated logs in %s", records.ErrNotFound, cmp.Or(g.folders.existing(), g.folders.all[0]).address)
}

// merged returns a container's logs, after putting their new parts in place.
func (g *aggregated) merged(ctx context.Context, id records.ContainerID) (containerLogs, error) {
	logs := g.logs[id]
	if logs == nil {
		return nil, nil
	}
	if len(logs.added) > 0 {
		files := containerLogs{}
		maps.Copy(files, logs.files)
		for _, next := range logs.added {
			var err error
			if files[next.name], err = files[next.name].with(ctx, next); err != nil {
				return logs.files, filesystemError(err, time.Now())
			}
		}
		logs.files, logs.added = files, nil
	}
	return logs.files, nil
}

// containers lists every container that has aggregated logs. After the application's end it waits for all
// nodes to upload.
func (g *aggregated) containers(ctx context.Context, report records.ApplicationReport) ([]records.Container, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.note(report)
	err := g.await(ctx, report, "", func() bool { return true })
	var grants []records.Container
	for id, logs := range g.logs {
		grants = append(grants, records.Container{ID: id, Node: logs.node})
	}
	faults := g.faults("", true, true)
	for _, node := range slices.Sorted(maps.Keys(g.uploads)) {
		if node != "" {
			faults = errors.Join(faults, g.faults(node, report.State.Ended(), true))
		}
	}
	switch {
	case err != nil || faults != nil:
		return grants, cmp.Or(err, faults)
	case g.progress.stage == uploadsFailed && g.folders.existing() != nil:
		return grants, errUploadsFailed
	case g.progress.status != "NOT_START" && g.folders.existing() == nil:
		return grants, g.notFound()
	}
	return grants, nil
}

// masters returns those of the containers found so far that have uploaded a container list, oldest first.
func (g *aggregated) masters() (ids []records.ContainerID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, logs := range g.logs {
		if logs.hasList {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, records.ContainerID.Compare)
	return ids
}

// reportFromLogs makes up a report for an application that the resource manager has forgotten, as its
// error says. That error is returned if the user has no aggregated logs of the application either.
func (g *aggregated) reportFromLogs(ctx context.Context, forgotten error) (records.ApplicationReport, error) {
	if !g.enabled(records.ApplicationReport{}) {
		return records.ApplicationReport{}, forgotten
	}
	user, err := login.New(g.cluster.Site.Login()).User()
	if err != nil {
		return records.ApplicationReport{}, forgotten
	}
	report := records.ApplicationReport{ID: g.id, User: user, State: records.ApplicationFinished, LogAggregation: "SUCCEEDED"}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.uploads) == 0 {
		g.folders.expire()
	}
	g.note(report)
	if err := cmp.Or(g.scan(ctx, report, ""), g.folders.unreachable()); err != nil {
		return records.ApplicationReport{}, fmt.Errorf("%w; if it has aggregated logs: %s", forgotten, g.withYARNCommand(err).Error())
	}
	if len(g.uploads) == 0 {
		return records.ApplicationReport{}, forgotten
	}
	return report, nil
}

// filesystemError marks a failure to reach the aggregated logs as not the fault of a node.
func filesystemError(err error, began time.Time) error {
	if errors.Is(err, records.ErrUnavailable) {
		return clusterError{err, "the filesystem of the aggregated logs", began}
	}
	return err
}

// scan reads the indexes of what is new among one node's uploads, or all nodes' if node is empty.
func (g *aggregated) scan(ctx context.Context, report records.ApplicationReport, node records.NodeID) error {
	began := time.Now()
	g.folders.open(g.cluster.Site, report.User, g.id)
	folders, err := g.folders.list(ctx, node)
	for _, folder := range folders {
		// Files of no node may hold any node's logs.
		nodes := []records.NodeID{node, ""}
		if node == "" {
			nodes = slices.Collect(maps.Keys(folder.uploads))
		}
		for _, node := range nodes {
			for _, entry := range folder.uploads[node] {
				if err := g.read(ctx, folder, entry); err != nil {
					return filesystemError(err, began)
				}
			}
			g.forgetDeleted(folder, node)
		}
	}
	return filesystemError(err, began)
}

func (g *aggregated) read(ctx context.Context, folder *remoteFolder, entry fs.FileInfo) error {
	node := nodeOf(entry.Name())
	i := slices.IndexFunc(g.uploads[node], func(u *upload) bool { return u.folder == folder && u.name == entry.Name() })
	if i < 0 {
		i, g.uploads[node] = len(g.uploads[node]), append(g.uploads[node], &upload{folder: folder, name: entry.Name()})
	}
	added, err := g.uploads[node][i].catchUp(ctx, entry, g.id)
	for _, next := range added {
		if g.logs[next.container] == nil {
			g.logs[next.container] = &uploadedLogs{node: node}
		}
		if logs := g.logs[next.container]; isRotated(next.name) {
			logs.addRotated(next)
		} else {
			logs.added, logs.hasList = append(logs.added, next), logs.hasList || next.name == containerlist.FileName
		}
	}
	return err
}
