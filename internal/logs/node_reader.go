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

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// NodeReader reads single containers' logs from their nodes, and from the aggregated logs what a node
// has uploaded and deleted while the application runs. It is for a master, which knows its containers,
// and has no need of the resource manager. It is safe for concurrent use.
type NodeReader struct {
	app    *Application
	pace   pace
	report records.ApplicationReport
}

// NewNodeReader makes no call until the result is used. The site need not be resolved.
func NewNodeReader(config site.Config, nm NM, id records.ApplicationID) *NodeReader {
	report := records.ApplicationReport{ID: id, State: records.ApplicationRunning}
	if newAggregated(Cluster{Site: config}, id).enabled(report) {
		var err error
		if config, err = site.Resolve(config); err == nil {
			report.User, err = login.New(config.Login()).User()
		}
		if err != nil {
			config.Logger.Warn("logs that nodes have uploaded will be named as gone", "error", err)
			report.LogAggregation = "DISABLED"
		}
	}
	return &NodeReader{app: Open(Cluster{Site: config, NM: nm}, id), pace: paceOf(config), report: report}
}

// Pauses returns the shortest and the longest pause between two calls of List that follow a container.
func (r *NodeReader) Pauses() (shortest, longest time.Duration) {
	return r.pace.shortest, r.pace.longest
}

// A Listing is a container's logs at one moment. It must be closed.
type Listing struct {
	// Files has each rotated log once, with the size of all that has been written to it.
	Files []records.LogFile
	// Complete means that the container will write no more.
	Complete bool

	// source has what all the logs share. Its index of the uploads is the listing's own, so that a master
	// keeps nothing of them.
	source rotatedLog
	logs   map[string]*rotatedLog
}

// List returns a container's files. It fails with records.ErrNotFound if a container that ran has ended,
// and its output has been lost.
func (r *NodeReader) List(ctx context.Context, container Container) (*Listing, error) {
	// This comes before the listing, or the sizes could be from before the last write.
	complete := container.Ended && (!mayOutliveExit(container.Exit) || time.Since(container.Finished) >= r.pace.killDelay)
	l := &Listing{Complete: complete, logs: map[string]*rotatedLog{}, source: rotatedLog{
		app: r.app, uploads: newAggregated(r.app.cluster, r.app.id), report: r.report, container: container.Container, ended: complete,
	}}
	if err := l.fill(ctx, container); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Listing) fill(ctx context.Context, container Container) (err error) {
	source := &l.source
	source.onNode, err = source.app.listOnNode(ctx, container.Container)
	unknown := errors.Is(err, records.ErrNotFound)
	if err != nil && !unknown {
		return err
	}
	names := sizesOf(source.onNode)
	if container.Ended && !hasOutput(names) && (!container.Started.IsZero() || container.exitedItself()) {
		if err := source.searchUploads(ctx, func() bool { return source.uploaded[Stdout] != nil }); err != nil {
			return err
		}
		for name := range source.uploaded {
			names[name] = 0
		}
		if !hasOutput(names) && (unknown || container.exitedItself()) {
			return fmt.Errorf("%w: the logs of %s are missing: %s no longer has them", records.ErrNotFound, container, container.Node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if isRotated(name) {
			continue
		}
		size := names[name]
		if name == Stdout || name == Stderr || source.uploaded[name] != nil {
			log := l.log(name)
			if err := log.findEnd(ctx); err != nil {
				return err
			}
			size = log.size
		}
		l.Files = append(l.Files, records.LogFile{Name: name, Size: size})
	}
	return nil
}

func hasOutput(sizes map[string]int64) bool {
	_, hasOut := sizes[Stdout]
	_, hasErr := sizes[Stderr]
	return hasOut && hasErr
}

func (l *Listing) log(name string) *rotatedLog {
	if l.logs[name] == nil {
		log := l.source
		log.name = name
		log.arrange()
		l.logs[name] = &log
	}
	return l.logs[name]
}

// Close releases the filesystem that uploads were read from. A nil Listing has none.
func (l *Listing) Close() {
	if l != nil {
		_ = l.source.uploads.close() // Nothing was written to it.
	}
}

// errSent stops a copy that has reached the end of what was promised.
var errSent = errors.New("all has been sent")

// Send writes a listed file from an offset that is less than its size. It stops at that size or at a gap,
// whichever comes first, and tells begin where that is before it asks for the writer. If the byte at
// offset has been rotated away, it fails with a *Gap and does not call begin.
func (l *Listing) Send(ctx context.Context, name string, offset int64, begin func(end int64) io.Writer) error {
	log := l.log(name)
	size, _ := sizeOf(l.Files, name)
	var w io.Writer
	end := size
	_, err := log.copy(ctx, writerFunc(func(data []byte) (int, error) {
		if w == nil {
			end = min(size, log.unbrokenFrom(offset))
			w = begin(end)
		}
		n, err := w.Write(data[:min(int64(len(data)), end-offset)])
		if offset += int64(n); offset == end && n < len(data) {
			err = cmp.Or(err, errSent)
		}
		return n, err
	}), offset, size)
	if offset == end {
		return nil
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
