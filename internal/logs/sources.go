package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// This file joins the two sources of a container's logs. A log is its uploaded parts, followed by the
// file of that name on the node, and an offset counts through them all. So it stays right when the node
// uploads a file and deletes it.

// errNoneUploaded matches the error for a container whose logs the node would have uploaded, had there
// been any.
var errNoneUploaded = errors.New("the node has uploaded no logs")

type noneUploaded struct{ error }

func (e noneUploaded) Unwrap() []error { return []error{e.error, errNoneUploaded} }

// A nodeListing is a node's answer when asked for a container's files.
type nodeListing struct {
	// files leaves out those of rotated logs, which stored has too.
	files, stored []records.LogFile
	err           error
	// after is how often the aggregated logs had been listed when the answer came.
	after int64
}

// A view says where a container's logs were when they were last listed. It is not changed once shared.
type view struct {
	// onNode is the node's last listing, and nodeErr what it has answered since.
	onNode  []records.LogFile
	nodeErr error
	// uploaded has the parts that come before each file on the node. For a file that is not there, it has all.
	uploaded containerLogs
	// copies has the latest part of each file on the node. That part is not in uploaded if the file
	// still begins with it.
	copies map[string]part
	// doubt says why something may be missing that no listing shows.
	doubt error
}

func (a *Application) viewOf(id records.ContainerID) (v view, exists bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	v, exists = a.views[id]
	return v, exists
}

func (a *Application) setView(id records.ContainerID, v view) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.views[id] = v
}

// doubt says why a container's logs, as last listed, may be incomplete.
func (a *Application) doubt(container *Container) error {
	if v, _ := a.viewOf(container.ID); v.doubt != nil {
		return fmt.Errorf("logs of %s may be incomplete: %w", container, v.doubt)
	}
	return nil
}

// files lists the logs with their whole sizes.
func (v view) files() []records.LogFile {
	if len(v.uploaded) == 0 {
		return v.onNode
	}
	sizes := sizesOf(v.onNode)
	for name, parts := range v.uploaded {
		sizes[name] += parts.size()
	}
	files := make([]records.LogFile, 0, len(sizes))
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		files = append(files, records.LogFile{Name: name, Size: sizes[name]})
	}
	return files
}

// compare says how a node's listing differs from its last. Lost means that a file has gone or shrunk.
// Changed means that what is read next may belong after a new upload.
func (v view) compare(now nodeListing) (lost, changed bool) {
	if now.err != nil && !errors.Is(now.err, records.ErrNotFound) {
		return false, v.nodeErr == nil
	}
	sizes := sizesOf(now.files)
	for _, before := range v.onNode {
		size, exists := sizes[before.Name]
		lost = lost || !exists || size < before.Size
		// Nothing makes these two again once they have been deleted.
		changed = changed || (size > before.Size && before.Name != Stdout && before.Name != Stderr)
	}
	return lost, lost || changed || len(now.files) != len(v.onNode) || errors.Is(now.err, records.ErrNotFound) != errors.Is(v.nodeErr, records.ErrNotFound)
}

// list returns a container's files from wherever they now are.
func (a *Application) list(ctx context.Context, report records.ApplicationReport, container Container) ([]records.LogFile, error) {
	return a.addUploads(ctx, report, container, a.askNode(ctx, report, container.Container))
}

// askNode is the first half of list. If it is done for many containers before the second half is for any,
// they share one listing of the aggregated logs.
func (a *Application) askNode(ctx context.Context, report records.ApplicationReport, container records.Container) nodeListing {
	if a.aggregated.hasAll(ctx, report, container) {
		return nodeListing{} // The node has nothing more to give.
	}
	files, err := a.listOnNode(ctx, container)
	return nodeListing{files: withoutRotated(files), stored: files, err: err, after: a.aggregated.folders.listings.Load()}
}

// addUploads is the second half of list.
func (a *Application) addUploads(ctx context.Context, report records.ApplicationReport, container Container, node nodeListing) ([]records.LogFile, error) {
	if !a.aggregated.enabled(report) || ctx.Err() != nil {
		return node.files, node.err
	}
	before, seen := a.viewOf(container.ID)
	lost, changed := before.compare(node)
	// After its upload a node deletes the files one by one. So if its listing lacks stdout or stderr,
	// other files may be gone too.
	_, hasOut := sizeOf(node.files, Stdout)
	_, hasErr := sizeOf(node.files, Stderr)
	emptied := (container.Ended || report.State.Ended()) && (!hasOut || !hasErr)
	_, hasList := sizeOf(node.files, containerlist.FileName)
	ours := container.listed || hasList
	if !emptied && !lost && len(before.uploaded) == 0 && !a.mayHaveRolled(ctx, report, node, ours, hasOut && hasErr) {
		a.setView(container.ID, before.after(node))
		return node.files, node.err
	}
	// An upload is waited for only if it is sure to come. A silent node may be dead, and a node
	// uploads nothing for a container that never ran.
	ran := container.exitedItself() || (container.Master && container.launch != notLaunched)
	q := query{container: container.Container, nodeErr: node.err, sentOnce: ours, wait: emptied && ran && !errors.Is(node.err, records.ErrUnavailable)}
	if changed || !seen {
		q.after = node.after
	}
	found, err := a.aggregated.findFile(ctx, report, q, Stdout)
	now, err := a.join(ctx, container.Container, before, node, found, err)
	if a.setView(container.ID, now); err != nil {
		return nil, err
	}
	return now.files(), nil
}

// after returns the view with a node's answer in it. An error does not show that any file has gone.
func (v view) after(node nodeListing) view {
	if v.nodeErr = node.err; node.err == nil || errors.Is(node.err, records.ErrNotFound) {
		v.onNode = node.files
	}
	return v
}

// mayHaveRolled reports whether a node may have uploaded and deleted files that no listing has shown.
// Rotated files aside, it takes those of Bobbin's containers only when they have ended, and then takes
// them all. So one that still has its output is spared the question.
func (a *Application) mayHaveRolled(ctx context.Context, report records.ApplicationReport, node nodeListing, ours, hasOutput bool) bool {
	if ours {
		return !hasOutput && !errors.Is(node.err, records.ErrUnavailable) && (a.aggregated.rolling.Load() || stageOf(report) > uploadsNotStarted)
	}
	return a.aggregated.rolling.Load() || (len(node.files) > 0 && a.aggregated.started(ctx, report))
}

// join makes a view from a node's listing and the result of a search among the uploads.
func (a *Application) join(ctx context.Context, container records.Container, before view, node nodeListing, found finding, err error) (view, error) {
	now, rolling := before.after(node), a.aggregated.rolling.Load()
	answered := node.err == nil || errors.Is(node.err, records.ErrNotFound)
	notFound := errors.Is(err, records.ErrNotFound)
	switch {
	case err == nil && found.complete:
		return view{uploaded: found.logs, doubt: found.doubt}, nil
	case err == nil && found.final && len(node.files) == 0:
		return view{uploaded: found.logs, doubt: cmp.Or(found.doubt, errUploadsFailed)}, nil
	case err == nil && !answered:
		return now, node.err // The node may have more than it has uploaded so far.
	case len(node.files) > 0 && (notFound || (err != nil && !rolling)):
		return now, nil
	case notFound && (node.err == nil || a.aggregated.keepsAll()):
		return now, bothFailed(node.err, noneUploaded{err})
	case err != nil && (!answered || (len(node.files) == 0 && found.logs == nil) || (errors.Is(err, records.ErrUnavailable) && !errors.Is(err, errAggregationLate))):
		return now, bothFailed(node.err, err)
	}
	now.doubt = cmp.Or(err, found.doubt)
	if err := a.placeParts(ctx, container, before, &now, found.logs, rolling); err != nil {
		return before, err
	}
	return now, nil
}

// placeParts puts uploaded parts in a view. A file's latest part is left out if the node still has that.
func (a *Application) placeParts(ctx context.Context, container records.Container, before view, now *view, logs containerLogs, rolling bool) error {
	now.uploaded, now.copies = maps.Clone(logs), make(map[string]part)
	for _, file := range slices.Clone(now.onNode) {
		all := logs[file.Name]
		if len(all) == 0 {
			continue
		}
		latest := all[len(all)-1]
		now.copies[file.Name] = latest
		kept := file.Size >= latest.size
		if sizeBefore, _ := sizeOf(before.onNode, file.Name); before.copies[file.Name].is(latest) && file.Size >= sizeBefore {
			kept = len(before.uploaded[file.Name]) < len(all)
		} else if kept && rolling {
			var err error
			if kept, err = a.nodeStillHas(ctx, container, latest); errors.Is(err, records.ErrNotFound) {
				now.onNode = slices.DeleteFunc(slices.Clone(now.onNode), func(other records.LogFile) bool { return other == file })
			} else if err != nil {
				return err
			}
		}
		if kept {
			now.uploaded[file.Name] = all[:len(all)-1]
		}
	}
	return nil
}

// nodeStillHas reports whether the node's file begins with a part that was uploaded under its name.
func (a *Application) nodeStillHas(ctx context.Context, container records.Container, uploaded part) (has bool, err error) {
	err = a.readFromNode(ctx, container, uploaded.name, 0, func(content io.Reader) error {
		has, err = uploaded.begins(ctx, content)
		return err
	})
	return has, err
}

// copy writes a file from offset to its present end, and returns the offset it reached. A transfer that
// breaks off goes on from the same byte, out of the aggregated logs if the node no longer has the file.
func (a *Application) copy(ctx context.Context, w io.Writer, report records.ApplicationReport, container records.Container, name string, offset int64) (int64, error) {
	v, _ := a.viewOf(container.ID)
	uploaded, isUploaded := v.uploaded[name]
	offset, err := copyParts(ctx, w, uploaded, offset)
	if _, onNode := sizeOf(v.onNode, name); err != nil || (isUploaded && !onNode) {
		return offset, err
	}
	offset, nodeErr := a.copyFromNode(ctx, w, container, name, offset-uploaded.size())
	offset += uploaded.size()
	deleted := errors.Is(nodeErr, records.ErrNotFound)
	if _, unwritable := errors.AsType[writeError](nodeErr); nodeErr == nil || unwritable || ctx.Err() != nil ||
		!a.aggregated.enabled(report) || (!deleted && !report.State.Ended()) {
		return offset, nodeErr
	}
	q := query{container: container, wait: true}
	if deleted {
		q.after = a.aggregated.folders.listings.Load()
	} else {
		q.nodeErr = nodeErr
	}
	found, err := a.aggregated.findFile(ctx, report, q, name)
	if err == nil && found.logs[name] == nil {
		err = fmt.Errorf("%w: %s has no aggregated log %q", records.ErrNotFound, container.ID, name)
	}
	if err != nil {
		return offset, bothFailed(nodeErr, err)
	}
	if offset, err = copyParts(ctx, w, found.logs[name], offset); err == nil && !deleted && !found.complete {
		err = nodeErr
	}
	return offset, err
}

// copyParts writes what the parts have from offset on, and returns the offset it reached.
func copyParts(ctx context.Context, w io.Writer, log parts, offset int64) (int64, error) {
	if offset >= log.size() {
		return offset, nil
	}
	content := &partsReader{ctx: ctx, rest: log, skip: offset}
	defer content.Close()
	n, err := io.Copy(markingWriter{w}, content)
	return offset + n, filesystemError(err, time.Now())
}

// bothFailed joins the errors of the two sources. The result is ErrNotFound only if both are.
func bothFailed(nodeErr, aggregatedErr error) error {
	switch notOnNode, notAggregated := errors.Is(nodeErr, records.ErrNotFound), errors.Is(aggregatedErr, records.ErrNotFound); {
	case nodeErr == nil, notOnNode && errors.Is(aggregatedErr, filesystem.ErrScheme):
		return aggregatedErr
	case notOnNode && !notAggregated:
		return fmt.Errorf("%s; %w", nodeErr.Error(), aggregatedErr)
	case notAggregated && !notOnNode:
		return fmt.Errorf("%w; %s", nodeErr, aggregatedErr.Error())
	}
	return fmt.Errorf("%w; %w", nodeErr, aggregatedErr)
}
