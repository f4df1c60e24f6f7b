package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/records"
)

// A Gap is a stretch of a rotated log that was deleted before it could be read. To is where the log goes on.
type Gap struct {
	From, To int64
	// unreadable says why the stretch may yet be among the aggregated logs.
	unreadable error
}

func (g *Gap) Error() string {
	return fmt.Sprintf("%d bytes, from offset %d to %d, were rotated away before they could be read", g.To-g.From, g.From, g.To)
}

// A piece is one of the files that make up a rotated log, on the node or in an upload.
type piece struct {
	name        string
	start, size int64
	current     bool
	// uploaded is nil for a file on the node.
	uploaded parts
}

func (p piece) end() int64 { return p.start + p.size }

// parseRotated is rotation.Parse for the two logs that are rotated.
func parseRotated(name string) (rotation.File, bool) {
	file, ok := rotation.Parse(name)
	return file, ok && (file.Stream == Stdout || file.Stream == Stderr)
}

func isRotated(name string) bool {
	_, ok := parseRotated(name)
	return ok
}

// withoutRotated returns the files that go by their own names.
func withoutRotated(files []records.LogFile) []records.LogFile {
	return slices.DeleteFunc(slices.Clone(files), func(file records.LogFile) bool { return isRotated(file.Name) })
}

// piecesOnNode returns the rotated files of one log that a listing has, in order.
func piecesOnNode(files []records.LogFile, log string) (pieces []piece) {
	for _, listed := range files {
		if file, ok := parseRotated(listed.Name); ok && file.Stream == log {
			pieces = append(pieces, piece{name: listed.Name, start: file.Start, size: listed.Size, current: file.Current})
		}
	}
	sortPieces(pieces)
	return pieces
}

func sortPieces(pieces []piece) {
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
}

// caughtRotating reports whether a listing may lack the end of a log. A node reads the names before
// the sizes, and a file that is renamed in between is left out or listed as empty.
func caughtRotating(files []records.LogFile) bool {
	return slices.ContainsFunc([]string{Stdout, Stderr}, func(log string) bool {
		pieces := piecesOnNode(files, log)
		if len(pieces) == 0 {
			return false
		}
		last := pieces[len(pieces)-1]
		return !last.current || (last.size == 0 && last.start > 0)
	})
}

// A rotatedLog reads the files that package rotation writes as one log, from the node and from its
// uploads. It starts from one listing, and is not kept for the next. A file that is not rotated is the
// simplest case: the container's own file, with nothing before it.
type rotatedLog struct {
	app       *Application
	uploads   *aggregated
	report    records.ApplicationReport
	container records.Container
	name      string
	// ended means that the container writes no more, so that its own file has a place after the rest.
	ended bool
	// nodeLost means that the node has been given up on, and only the uploads count.
	nodeLost bool

	onNode   []records.LogFile
	uploaded containerLogs
	// rotated stays set once any rotated file has been seen.
	rotated bool
	// pieces is in order, and may have the same bytes more than once.
	pieces []piece
	size   int64
	// hasEnd means that the last of the rotated files is there.
	hasEnd bool
	// ownStart is where the container's own file begins, or math.MaxInt64 if that adds nothing.
	ownStart int64
	// What is in no piece before searched is known to be nowhere.
	searched   int64
	unreadable error
}

// arrange makes the pieces from what is on the node and in the uploads.
func (l *rotatedLog) arrange() {
	l.pieces = piecesOnNode(l.onNode, l.name)
	for name, uploaded := range l.uploaded {
		if file, ok := parseRotated(name); ok && file.Stream == l.name {
			l.pieces = append(l.pieces, piece{name, file.Start, uploaded.size(), file.Current, uploaded})
		}
	}
	sortPieces(l.pieces)
	l.rotated, l.size, l.ownStart = l.rotated || len(l.pieces) > 0, 0, math.MaxInt64
	for _, p := range l.pieces {
		l.size = max(l.size, p.end())
	}
	l.hasEnd = !l.rotated || slices.ContainsFunc(l.pieces, func(p piece) bool { return p.current && p.end() == l.size })
	own := piece{name: l.name, start: l.size}
	if own.size, _ = sizeOf(l.onNode, l.name); own.size < l.uploaded[l.name].size() {
		own.size, own.uploaded = l.uploaded[l.name].size(), l.uploaded[l.name]
	}
	if own.size > 0 && (!l.rotated || (l.ended && l.hasEnd)) {
		l.pieces, l.ownStart, l.size = append(l.pieces, own), own.start, own.end()
	}
}

// oldestOnNode returns where the node's files begin, or math.MaxInt64 if it has none.
func (l *rotatedLog) oldestOnNode() int64 {
	if pieces := piecesOnNode(l.onNode, l.name); len(pieces) > 0 {
		return pieces[0].start
	}
	return math.MaxInt64
}

// lookOnNode lists the node's files again.
func (l *rotatedLog) lookOnNode(ctx context.Context) error {
	if l.nodeLost || l.uploads.hasAll(ctx, l.report, l.container) {
		l.onNode = nil
		return nil
	}
	files, err := l.app.listUntil(ctx, l.container, func(files []records.LogFile) bool {
		return !caughtRotating(files) && (!l.rotated || l.ended || len(piecesOnNode(files, l.name)) > 0)
	})
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return err
	}
	l.onNode = files
	return nil
}

// lookInUploads lists the uploads again. It fails only for a fault that may pass.
func (l *rotatedLog) lookInUploads(ctx context.Context) error {
	if !l.uploads.enabled(l.report) {
		return nil
	}
	uploaded, err := l.uploads.findAfresh(ctx, l.report, l.container)
	if errors.Is(err, records.ErrUnavailable) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	l.uploaded, l.unreadable = uploaded, err
	return nil
}

// searchUploads arranges the pieces with those of the uploads. If what is wanted is not found, it waits
// for an upload that is under way.
func (l *rotatedLog) searchUploads(ctx context.Context, found func() bool) error {
	for {
		if err := l.lookInUploads(ctx); err != nil {
			return err
		}
		if l.arrange(); found() || !l.uploads.enabled(l.report) || !l.uploads.isUploading(l.container.Node) {
			return nil
		}
		if err := clock.Sleep(ctx, uploadPause); err != nil {
			return err
		}
	}
}

// findEnd fails if an ended container's log has lost its last file.
func (l *rotatedLog) findEnd(ctx context.Context) error {
	if l.hasEnd || !l.ended {
		return nil
	}
	if err := l.searchUploads(ctx, func() bool { return l.hasEnd }); err != nil {
		return err
	}
	if !l.hasEnd {
		return l.cutShort(l.size)
	}
	return nil
}

func (l *rotatedLog) cutShort(offset int64) error {
	return cmp.Or(l.unreadable, fmt.Errorf("%w: %s no longer has %s from offset %d on", records.ErrNotFound, l.container.Node, l.name, offset))
}

func (l *rotatedLog) holding(offset int64) int {
	return slices.IndexFunc(l.pieces, func(p piece) bool { return p.start <= offset && offset < p.end() })
}

// locate returns the index of a piece that has the byte at offset, or else fails, with a *Gap if the log
// goes on. It looks on the node before it looks in the uploads, as that is the way in which files move.
func (l *rotatedLog) locate(ctx context.Context, offset int64) (int, error) {
	if i := l.holding(offset); i >= 0 {
		return i, nil
	}
	if offset >= l.searched {
		// One listing can miss a file as it is renamed, but two cannot miss the same one.
		oldest := l.oldestOnNode()
		if err := l.lookOnNode(ctx); err != nil {
			return 0, err
		}
		if l.arrange(); l.holding(offset) < 0 {
			if err := l.searchUploads(ctx, func() bool { return l.holding(offset) >= 0 }); err != nil {
				return 0, err
			}
			l.searched = min(oldest, l.oldestOnNode())
		}
		if i := l.holding(offset); i >= 0 {
			return i, nil
		}
	}
	if i := slices.IndexFunc(l.pieces, func(p piece) bool { return p.start > offset }); i >= 0 {
		return 0, &Gap{From: offset, To: l.pieces[i].start, unreadable: l.unreadable}
	}
	return 0, l.cutShort(offset)
}

// unbrokenFrom returns how far the pieces go on from an offset without a gap.
func (l *rotatedLog) unbrokenFrom(offset int64) int64 {
	for _, p := range l.pieces {
		if p.start <= offset {
			offset = max(offset, p.end())
		}
	}
	return offset
}

// maxMisses bounds the reads in a row that find a listed file gone. One file can be renamed, then
// uploaded and deleted, and then lose its upload.
const maxMisses = 6

// copy writes the log from offset to at least until, and returns the offset that it reached. It stops
// at a *Gap.
func (l *rotatedLog) copy(ctx context.Context, w io.Writer, offset, until int64) (int64, error) {
	for misses := 0; offset < until; {
		i, err := l.locate(ctx, offset)
		if err != nil {
			return offset, err
		}
		n, err := l.read(ctx, w, l.pieces[i], offset)
		offset += n
		_, unwritable := errors.AsType[writeError](err)
		// A node sends a file that goes just as it is opened as if it were empty.
		gone := err == nil || errors.Is(err, records.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
		switch p := &l.pieces[i]; {
		case unwritable || ctx.Err() != nil || (n == 0 && !gone):
			return offset, cmp.Or(err, ctx.Err())
		case n > 0:
			misses = 0
		case misses == maxMisses:
			return offset, cmp.Or(err, fmt.Errorf("%s ends after %d of its %d bytes", p.name, offset-p.start, p.size))
		case p.current && p.uploaded == nil:
			// It has most likely been renamed, and trying that saves a listing.
			p.name, p.current = rotation.File{Stream: l.name, Start: p.start}.Name(), false
			misses++
		default:
			l.pieces, l.searched = slices.Delete(l.pieces, i, i+1), 0
			misses++
		}
	}
	return offset, nil
}

// read writes a piece from an offset in the log to its present end, and returns how much that was.
func (l *rotatedLog) read(ctx context.Context, w io.Writer, p piece, offset int64) (n int64, err error) {
	send := func(content io.Reader) (err error) {
		// A container that has been declared ended may still be writing, and must not run into its own file.
		if offset < l.ownStart {
			content = io.LimitReader(content, l.ownStart-offset)
		}
		n, err = io.Copy(markingWriter{w}, content)
		return err
	}
	if p.uploaded == nil {
		err = l.app.readFromNode(ctx, l.container, p.name, offset-p.start, send)
		return n, err
	}
	content := &partsReader{ctx: ctx, rest: p.uploaded, skip: offset - p.start}
	defer content.Close()
	err = filesystemError(send(content), time.Now())
	return n, err
}

// openRotated returns a container's stdout or stderr as a node has just listed it, with the uploads that
// are already known. It makes no call.
func (a *Application) openRotated(report records.ApplicationReport, container Container, node nodeListing, name string, ended bool) *rotatedLog {
	l := &rotatedLog{app: a, uploads: a.aggregated, report: report, container: container.Container, name: name, ended: ended}
	if name == Stdout || name == Stderr {
		l.onNode, l.uploaded = node.stored, a.aggregated.known(container.ID)
		l.arrange()
	}
	return l
}
