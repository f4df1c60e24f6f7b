package logs

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/records"
)

// This file keeps the uploads of rotated files. Their names say where they belong, so unlike other
// parts they need no comparing, and can be forgotten without moving any offset.

// addRotated notes an upload of a rotated file. A node that has been restarted may send one again, and
// one that was deleted as it was sent can be cut short.
func (u *uploadedLogs) addRotated(next part) {
	if u.rotated == nil {
		u.rotated = containerLogs{}
	}
	if next.size >= u.rotated[next.name].size() {
		u.rotated[next.name] = parts{next}
	}
}

// forgetDeleted drops the rotated files in those of a node's uploads that a folder no longer has.
func (g *aggregated) forgetDeleted(folder *remoteFolder, node records.NodeID) {
	for _, u := range g.uploads[node] {
		listed := func(entry fs.FileInfo) bool { return entry.Name() == u.name }
		if u.folder != folder || folder.err != nil || u.deleted || slices.ContainsFunc(folder.uploads[node], listed) {
			continue
		}
		u.deleted, u.taken = true, nil
		for _, logs := range g.logs {
			maps.DeleteFunc(logs.rotated, func(_ string, uploaded parts) bool { return uploaded[0].upload == u })
		}
	}
}

// known returns what has so far been found of a container's files, the rotated ones included.
func (g *aggregated) known(id records.ContainerID) containerLogs {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logs[id].all()
}

func (u *uploadedLogs) all() containerLogs {
	if u == nil {
		return nil
	}
	all := containerLogs{}
	maps.Copy(all, u.files)
	maps.Copy(all, u.rotated)
	return all
}

// findAfresh is known after a new listing of the container's node's uploads. It waits for none. With an
// error that says why there may be more, it returns what there is.
func (g *aggregated) findAfresh(ctx context.Context, report records.ApplicationReport, container records.Container) (containerLogs, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.note(report)
	g.folders.expire()
	if err := g.scan(ctx, report, container.Node); err != nil {
		return nil, err
	}
	_, err := g.merged(ctx, container.ID)
	// Where nodes have uploaded nothing, a folder that cannot be read hides nothing.
	if g.progress.stage > uploadsNotStarted || len(g.uploads[container.Node]) > 0 {
		err = cmp.Or(err, g.faults(container.Node, false, false))
	}
	return g.logs[container.ID].all(), err
}

// uploadTime is how long a reader waits for one upload to get its final name, and uploadPause how often it looks.
const uploadTime, uploadPause = 10 * time.Second, 250 * time.Millisecond

// findFile is find, but if the query may wait and the named file is absent, it waits for an upload that is under way.
func (g *aggregated) findFile(ctx context.Context, report records.ApplicationReport, q query, name string) (finding, error) {
	for {
		found, err := g.find(ctx, report, q)
		if !q.wait || found.logs[name] != nil || !g.isUploading(q.container.Node) || clock.Sleep(ctx, uploadPause) != nil {
			return found, err
		}
		q.after = g.folders.listings.Load()
	}
}

// isUploading reports whether the last listing showed an upload of the node's that is worth waiting for.
// Hadoop 2 deletes a container's files before their upload has its final name.
func (g *aggregated) isUploading(node records.NodeID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.folders.all, func(folder *remoteFolder) bool {
		name := folder.temporary[node]
		if name == "" {
			return false
		}
		if g.awaited == nil {
			g.awaited = map[string]time.Time{}
		}
		g.awaited[name] = cmp.Or(g.awaited[name], time.Now())
		return time.Since(g.awaited[name]) < uploadTime
	})
}
