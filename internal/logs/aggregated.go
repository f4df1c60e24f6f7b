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

// aggregated reads the logs that YARN's nodes have uploaded: a file for each
// node, or several if the site uploads while applications run.
type aggregated struct {
	cluster Cluster
	conf    conf.Conf
	id      records.ApplicationID

	mu      sync.Mutex
	folders []remoteFolder
	// uploads holds the nodes' files whose contents have been listed, by name.
	uploads  map[string]*upload
	logs     map[records.ContainerID]containerLogs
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
type containerLogs map[string]aggregatedLog

type aggregatedLog struct {
	tfile.Log
	upload *upload
}

func newAggregated(cluster Cluster, id records.ApplicationID) *aggregated {
	return &aggregated{
		cluster: cluster,
		conf:    cluster.Site.HadoopConf,
		id:      id,
		uploads: make(map[string]*upload),
		logs:    make(map[records.ContainerID]containerLogs),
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

// known returns the logs found earlier, if no more can be added to them.
func (g *aggregated) known(report records.Application, id records.ContainerID) containerLogs {
	if !report.State.Ended() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logs[id]
}

// find returns a container's logs, waiting for them if they are on their way.
func (g *aggregated) find(ctx context.Context, report records.Application, container records.Container) (containerLogs, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	node := strings.ReplaceAll(string(container.Node), ":", "_")
	err := g.await(ctx, report, node, func() bool { return g.logs[container.ID] != nil || g.uploads[node] != nil })
	if logs := g.logs[container.ID]; logs != nil {
		return logs, nil
	}
	if err = cmp.Or(err, g.unreadable(node)); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w among the aggregated logs in %s", records.ErrNotFound, g.folders[0].files.URL(g.folders[0].path))
}

// containers lists every container that has aggregated logs, after waiting for all nodes to upload.
func (g *aggregated) containers(ctx context.Context, report records.Application) ([]records.Container, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.await(ctx, report, "", func() bool { return false })
	var grants []records.Container
	for id, logs := range g.logs {
		for _, log := range logs {
			grants = append(grants, records.Container{ID: id, Node: nodeOf(path.Base(log.upload.path))})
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
	return report, g.scan(ctx, user, "") == nil && len(g.uploads) > 0
}

func (g *aggregated) open(ctx context.Context, report records.Application, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	logs, err := g.find(ctx, report, container)
	if err != nil {
		return nil, err
	}
	log, exists := logs[name]
	if !exists {
		return nil, fmt.Errorf("%w: %s has no aggregated log %q", records.ErrNotFound, container.ID, name)
	}
	file, err := log.upload.files.Open(ctx, log.upload.path)
	if err != nil {
		return nil, err
	}
	content, err := log.Open(file, offset)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("read %s: %w", log.upload.path, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{content, file}, nil
}

// await scans the uploads of one node, or of all if node is empty, until done reports true or no
// more can come. The caller holds mu, which is released between scans.
func (g *aggregated) await(ctx context.Context, report records.Application, node string, done func() bool) error {
	for !done() {
		if err := g.scan(ctx, report.User, node); err != nil || done() || !pending(report) {
			return err
		}
		if g.deadline.IsZero() {
			g.deadline = time.Now().Add(aggregationWait)
		} else if time.Now().After(g.deadline) {
			return fmt.Errorf("%w: log aggregation has not finished after %v", records.ErrUnavailable, aggregationWait)
		}
		g.mu.Unlock()
		latest, err := g.cluster.RM.Application(ctx, g.id)
		if err == nil && pending(latest) {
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

// scan lists the contents of the uploads that it has not seen before.
func (g *aggregated) scan(ctx context.Context, user, node string) error {
	if err := g.openFolders(user); err != nil {
		return err
	}
	for _, folder := range g.folders {
		entries, err := folder.files.List(ctx, folder.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("list the aggregated logs: %w", err)
		}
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
	for _, log := range logs {
		merged := containerLogs{}
		maps.Copy(merged, g.logs[log.Container])
		merged[log.Name] = aggregatedLog{log, found}
		g.logs[log.Container] = merged
	}
	return err
}

// unreadable names the uploads of a node, or of all, that could not be indexed.
func (g *aggregated) unreadable(node string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(g.uploads)) {
		if found := g.uploads[name]; found.err != nil && belongsTo(name, node) {
			err = errors.Join(err, fmt.Errorf("%s cannot be read (try `yarn logs`): %w", found.files.URL(found.path), found.err))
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
		files = append(files, logs[name].LogFile)
	}
	return files
}
