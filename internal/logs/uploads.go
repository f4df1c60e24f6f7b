package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/ifile"
	"github.com/bobbin/bobbin/internal/hadoop/tfile"
	"github.com/bobbin/bobbin/internal/hadoop/weblogs"
	"github.com/bobbin/bobbin/records"
)

// maxChecksumFile is far more than the name and the two numbers in one need.
const maxChecksumFile = 4 << 10

var errUnreadable = errors.New("cannot be read")

// An upload is a file that a node has put among the aggregated logs. A node that uploads while the
// application runs, which YARN calls rolling, writes a new TFile each time, or adds to its IFile.
type upload struct {
	folder *remoteFolder
	name   string
	// listing and size are those of the listing after which the file was last read.
	listing, size int64
	isTFile       bool
	// deleted means that a later listing has lacked the file.
	deleted bool
	// taken holds what has been found in an IFile, since each index lists the earlier logs again.
	taken map[ifile.Log]bool
	// first and last are when the node uploaded it. They are zero for a TFile with no time in its name.
	first, last time.Time
	// err says why some of the file could not be read.
	err error
}

func (u *upload) address() string { return u.folder.address + "/" + u.name }

func (u *upload) open(ctx context.Context) (filesystem.Reader, error) {
	return u.folder.files.Open(ctx, path.Join(u.folder.path, u.name))
}

func (u *upload) unfinished() bool { return errors.Is(u.err, ifile.ErrUnfinished) }

// catchUp returns the parts that the file has gained, oldest first. It fails only for a fault that may
// pass, which must not get the file remembered as unreadable.
func (u *upload) catchUp(ctx context.Context, entry fs.FileInfo, app records.ApplicationID) ([]part, error) {
	// A listing does not show the true size of a file that is being written.
	if u.listing == u.folder.listing || (u.listing > 0 && u.size == entry.Size() && !u.unfinished()) {
		return nil, nil
	}
	added, err := u.index(ctx, app)
	if ctx.Err() != nil || errors.Is(err, records.ErrUnavailable) {
		return added, cmp.Or(ctx.Err(), err)
	}
	u.listing, u.size, u.err = u.folder.listing, entry.Size(), err
	return added, nil
}

// index tells the formats apart by content, because a site can give them any names and folders.
func (u *upload) index(ctx context.Context, app records.ApplicationID) ([]part, error) {
	file, err := u.open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	logs, err := ifile.Index(file, file.Size(), app)
	switch {
	case errors.Is(err, ifile.ErrOtherFormat):
		return u.indexTFile(file)
	case errors.Is(err, ifile.ErrUnfinished) && !uploadedAt(u.name).IsZero():
		logs, err = u.indexEarlierUploads(ctx, app)
	}
	return u.take(logs), err
}

func (u *upload) indexTFile(file filesystem.Reader) ([]part, error) {
	logs, err := tfile.Index(file, file.Size())
	if err != nil {
		return nil, err
	}
	u.isTFile, u.first, u.last = true, uploadedAt(u.name), uploadedAt(u.name)
	added := make([]part, len(logs))
	for i, log := range logs {
		added[i] = part{container: log.Container, name: weblogs.LogName(log.Name), size: log.Size, upload: u, open: log.Open}
	}
	return added, nil
}

// indexEarlierUploads returns the logs in an IFile to which its node is adding, with ErrUnfinished.
func (u *upload) indexEarlierUploads(ctx context.Context, app records.ApplicationID) ([]ifile.Log, error) {
	size, err := u.finishedSize(ctx)
	if errors.Is(err, records.ErrUnavailable) {
		return nil, err
	}
	// The node may have finished in the meantime, and deleted its note.
	file, err := u.open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	logs, err := ifile.Index(file, file.Size(), app)
	if errors.Is(err, ifile.ErrUnfinished) && size > 0 {
		logs, err = ifile.Index(file, size, app)
		err = cmp.Or(err, ifile.ErrUnfinished)
	}
	return logs, err
}

// finishedSize reads the node's note of the size at which the IFile last ended with an index.
func (u *upload) finishedSize(ctx context.Context) (int64, error) {
	file, err := u.folder.files.Open(ctx, path.Join(u.folder.path, uploader(nodeOf(u.name))+ifile.ChecksumSuffix))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	note, err := io.ReadAll(io.LimitReader(file, maxChecksumFile))
	if err != nil {
		return 0, err
	}
	name, size, err := ifile.ParseChecksum(note)
	if name != u.name {
		return 0, err
	}
	return size, err
}

// take returns those of an IFile's logs that are new.
func (u *upload) take(logs []ifile.Log) (added []part) {
	if u.taken == nil {
		u.taken = make(map[ifile.Log]bool)
	}
	for _, log := range logs {
		if !u.taken[log] {
			u.taken[log], u.first, u.last = true, cmp.Or(u.first, log.Uploaded), log.Uploaded
			added = append(added, part{
				container: log.Container, name: weblogs.LogName(log.Name), size: log.Size, modified: log.Modified, upload: u, open: log.Open,
			})
		}
	}
	return added
}

// nodeUploads are one node's files, oldest first.
type nodeUploads []*upload

// single reports whether the node has made the one upload that a site without rolling makes.
func (n nodeUploads) single() bool {
	return len(n) == 1 && uploadedAt(n[0].name).IsZero() && !n[0].unfinished()
}

// anyBefore reports whether the node uploaded before a moment.
func (n nodeUploads) anyBefore(moment time.Time) bool {
	return len(n) > 0 && !n.single() && !n[0].first.IsZero() && n[0].first.Before(moment)
}

// endsAfter reports whether the node's latest upload is whole, and began after a moment.
func (n nodeUploads) endsAfter(moment time.Time) bool {
	if len(n) == 0 {
		return false
	}
	latest := n[len(n)-1]
	return !latest.unfinished() && (latest.last.After(moment) || uploadedAt(latest.name).After(moment))
}

// faults says what may be missing from the uploads. One that is unfinished counts only if it will stay so.
// A node keeps no more than kept TFiles of one application.
func (n nodeUploads) faults(stayUnfinished bool, kept int64) (err error) {
	for _, u := range n {
		if u.err != nil && (stayUnfinished || !u.unfinished()) {
			err = errors.Join(err, fmt.Errorf("%s %w: %w", u.address(), errUnreadable, u.err))
		}
	}
	// A TFile is read once. Uploads that a follower has seen arrive say nothing of earlier ones.
	if kept > 0 && int64(len(n)) >= kept && n[0].isTFile && !n.single() && n[0].listing == n[kept-1].listing {
		err = errors.Join(err, fmt.Errorf("%s keeps only its last %d uploads (%s)", nodeOf(n[0].name), kept, keptUploadsKey))
	}
	return err
}
