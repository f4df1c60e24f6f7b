package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tfile"
	"github.com/bobbin/bobbin/records"
)

const (
	// aggregationWait bounds the wait for nodes to upload an ended
	// application's logs. It is spent once, not for each container.
	aggregationWait = time.Minute
	aggregationPoll = 250 * time.Millisecond
)

var errAggregationLate = fmt.Errorf("%w: log aggregation has not finished after %v", records.ErrUnavailable, aggregationWait)

// aggregated reads the logs that YARN's nodes have uploaded: a file for each
// node, or several if the site uploads while applications run.
type aggregated struct {
	cluster Cluster
	conf    conf.Conf
	id      records.ApplicationID

	mu      sync.Mutex
	folders []remoteFolder
	// uploads holds the nodes' files whose contents have been listed, by name.
	uploads map[string]*upload
	logs    map[records.ContainerID]containerLogs
	// finished holds the nodes that will upload no more, as their uploads' names begin. The empty
	// name stands for all.
	finished map[string]bool
	deadline time.Time
}

type remoteFolder struct {
	files filesystem.FS
	path  string
}

type upload struct {
	files filesystem.FS
	path  string
	err   error
}

// containerLogs is a container's aggregated files by name. It is not changed once shared.
type containerLogs map[string]parts

func newAggregated(cluster Cluster, id records.ApplicationID) *aggregated {
	return &aggregated{
		cluster:  cluster,
		conf:     cluster.Site.HadoopConf,
		id:       id,
		uploads:  make(map[string]*upload),
		finished: make(map[string]bool),
		logs:     make(map[records.ContainerID]containerLogs),
	}
}

func (g *aggregated) close() (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, folder := range g.folders {
		err = errors.Join(err, folder.files.Close())
	}
	g.folders = nil
	return err
}

// enabled reports whether the application's logs are aggregated. It goes by the resource manager's
// report where that says, because the client's configuration may differ from the cluster's.
func (g *aggregated) enabled(report records.Application) bool {
	if !g.cluster.Site.Capabilities().AggregatesLogs {
		return false
	}
	if report.LogAggregation == "" {
		return g.conf.Bool("yarn.log-aggregation-enable", false)
	}
	return report.LogAggregation != "DISABLED"
}

// pending reports whether nodes may still be uploading an ended application's logs.
func pending(report records.Application) bool {
	return report.State.Ended() && !slices.Contains([]string{"SUCCEEDED", "FAILED", "TIME_OUT"}, report.LogAggregation)
}

// keepsAll reports whether nodes upload the logs of every container, as they do unless the site has
// chosen a policy that picks some.
func (g *aggregated) keepsAll() bool {
	policy := g.conf.Get("yarn.nodemanager.log-aggregation.policy.class", "")
	return policy == "" || strings.HasSuffix(policy, ".AllContainerLogAggregationPolicy")
}

// known returns the logs found earlier, if no more can be added to them.
func (g *aggregated) known(report records.Application, container records.Container) containerLogs {
	if !report.State.Ended() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.hasFinished(uploader(container.Node)) {
		return nil
	}
	return g.logs[container.ID]
}

func (g *aggregated) hasFinished(node string) bool { return g.finished[node] || g.finished[""] }

// rolledAway returns an error if a container's logs were read from its node, although the node has
// uploaded and deleted parts of them. Only other frameworks ask nodes to do that before the end.
func (g *aggregated) rolledAway(ctx context.Context, report records.Application, container *Container) error {
	if container.Master || report.State.Ended() || !g.enabled(report) || !strings.HasPrefix(report.LogAggregation, "RUNNING") {
		return nil
	}
	if _, err := g.find(ctx, report, container.Container, false); errors.Is(err, records.ErrNotFound) {
		return nil
	}
	return fmt.Errorf("logs of %s may be incomplete until the application has ended: %s has uploaded parts of them", container, container.Node)
}

// find returns a container's logs. If wait is set, it waits for those that are on their way.
func (g *aggregated) find(ctx context.Context, report records.Application, container records.Container, wait bool) (containerLogs, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	node := uploader(container.Node)
	if err := g.await(ctx, report, node, wait); err != nil {
		return nil, err
	}
	// An upload that cannot be read may hold a part of any of the node's logs.
	if err := g.unreadable(node); err != nil {
		return nil, err
	}
	if logs := g.logs[container.ID]; logs != nil {
		return logs, nil
	}
	return nil, fmt.Errorf("%w among the aggregated logs in %s", records.ErrNotFound, filesystem.Address(g.folders[0].files.URL(g.folders[0].path)))
}

// containers lists every container that has aggregated logs, after waiting for all nodes to upload.
func (g *aggregated) containers(ctx context.Context, report records.Application) ([]records.Container, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.await(ctx, report, "", true)
	var grants []records.Container
	for id, logs := range g.logs {
		for _, log := range logs {
			grants = append(grants, records.Container{ID: id, Node: nodeOf(path.Base(log[0].upload.path))})
			break
		}
	}
	return grants, cmp.Or(err, g.unreadable(""))
}

// reportFromLogs makes up a report for an application that the resource manager has forgotten. It
// reports false if the user has no aggregated logs of that application either.
func (g *aggregated) reportFromLogs(ctx context.Context) (records.Application, bool) {
	if !g.enabled(records.Application{}) {
		return records.Application{}, false
	}
	user, err := login.New(g.cluster.Site.Login()).User()
	if err != nil {
		return records.Application{}, false
	}
	report := records.Application{ID: g.id, User: user, State: records.ApplicationFinished, LogAggregation: "SUCCEEDED"}
	g.mu.Lock()
	defer g.mu.Unlock()
	return report, g.scan(ctx, report, "") == nil && len(g.uploads) > 0
}

func (g *aggregated) open(ctx context.Context, report records.Application, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	logs, err := g.find(ctx, report, container, true)
	if err != nil {
		return nil, err
	}
	log, exists := logs[name]
	if !exists {
		return nil, fmt.Errorf("%w: %s has no aggregated log %q", records.ErrNotFound, container.ID, name)
	}
	return &partsReader{ctx: ctx, rest: log, skip: offset}, nil
}

// await scans the uploads of one node, or of all if node is empty. If wait is set, it goes on until
// no more can come. The caller holds mu, which is released between scans.
func (g *aggregated) await(ctx context.Context, report records.Application, node string, wait bool) error {
	for !g.hasFinished(node) {
		began := time.Now()
		if err := g.scan(ctx, report, node); err != nil {
			g.deadline = time.Time{} // The nodes cannot have uploaded in the meantime either.
			return filesystemError(err, began)
		}
		if report.State.Ended() && !pending(report) {
			g.finished[node] = true
		}
		if g.hasFinished(node) || !pending(report) || !wait {
			return nil
		}
		if g.deadline.IsZero() {
			g.deadline = time.Now().Add(aggregationWait)
		} else if time.Now().After(g.deadline) {
			return errAggregationLate
		}
		g.mu.Unlock()
		latest, err := g.cluster.RM.Application(ctx, g.id)
		if err != nil {
			err = clusterError{err, ResourceManager, began}
		} else if pending(latest) {
			err = clock.Sleep(ctx, aggregationPoll)
		}
		g.mu.Lock()
		if err != nil {
			return err
		}
		report = latest
	}
	return nil
}

// filesystemError marks a failure to reach the aggregated logs as not the fault of a node.
func filesystemError(err error, began time.Time) error {
	if errors.Is(err, records.ErrUnavailable) {
		return clusterError{err, "the filesystem of the aggregated logs", began}
	}
	return err
}

// scan lists the contents of the uploads that it has not seen before, oldest first.
func (g *aggregated) scan(ctx context.Context, report records.Application, node string) error {
	if err := g.openFolders(report.User); err != nil {
		return err
	}
	for _, folder := range g.folders {
		entries, err := folder.files.List(ctx, folder.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("list the aggregated logs: %w", err)
		}
		slices.SortFunc(entries, func(a, b fs.FileInfo) int { return uploadedAt(a.Name()).Compare(uploadedAt(b.Name())) })
		for _, entry := range entries {
			name := entry.Name()
			unfinished := strings.HasSuffix(name, ".tmp") || strings.HasPrefix(name, ".") // or a checksum
			if g.uploads[name] != nil || unfinished || !belongsTo(name, node) {
				continue
			}
			found := &upload{files: folder.files, path: path.Join(folder.path, name)}
			// A filesystem that is briefly unreachable must not get the file remembered as
			// unreadable.
			if found.err = g.index(ctx, found); ctx.Err() != nil || errors.Is(found.err, records.ErrUnavailable) {
				return cmp.Or(ctx.Err(), found.err)
			}
			g.uploads[name] = found
			if at := uploadedAt(name); report.State.Ended() && (at.IsZero() || at.After(report.Finished)) {
				g.finished[uploader(nodeOf(name))] = true
			}
		}
	}
	return nil
}

func (g *aggregated) index(ctx context.Context, found *upload) error {
	file, err := found.files.Open(ctx, found.path)
	if err != nil {
		return err
	}
	defer file.Close()
	logs, err := tfile.Index(file, file.Size())
	if err != nil {
		return err
	}
	// Nothing is kept of a file that fails half-way, since it may be indexed again.
	changed := make(map[records.ContainerID]containerLogs)
	for _, log := range logs {
		if changed[log.Container] == nil {
			changed[log.Container] = containerLogs{}
			maps.Copy(changed[log.Container], g.logs[log.Container])
		}
		merged := changed[log.Container]
		if merged[log.Name], err = merged[log.Name].with(ctx, part{log, found}); err != nil {
			return err
		}
	}
	maps.Copy(g.logs, changed)
	return nil
}

// unreadable names the uploads of a node, or of all, that could not be indexed.
func (g *aggregated) unreadable(node string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(g.uploads)) {
		if found := g.uploads[name]; found.err != nil && belongsTo(name, node) {
			err = errors.Join(err, fmt.Errorf("%s cannot be read (try `yarn logs`): %w", filesystem.Address(found.files.URL(found.path)), found.err))
		}
	}
	return err
}

func (g *aggregated) openFolders(user string) error {
	if g.folders != nil {
		return nil
	}
	var failures error
	for _, location := range remoteFolders(g.conf, user, g.id) {
		files, name, err := filesystem.Open(filesystem.Options{Login: g.cluster.Site.Login(), RetryFor: g.cluster.Site.RetryFor}, location)
		if failures = errors.Join(failures, err); err == nil {
			g.folders = append(g.folders, remoteFolder{files, name})
		}
	}
	if g.folders == nil {
		return fmt.Errorf("reach the aggregated logs: %w", failures)
	}
	return nil
}

func filesOf(logs containerLogs) []records.LogFile {
	files := make([]records.LogFile, 0, len(logs))
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		files = append(files, records.LogFile{Name: name, Size: logs[name].size()})
	}
	return files
}
