package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/ifile"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// remoteFolders are the folders in which an application's aggregated logs may be. Each listing takes a
// lock in a name node that the whole site shares, so a folder is listed again only once it is stale.
type remoteFolders struct {
	all []*remoteFolder
	// filesystems has one client for each filesystem, by scheme and host.
	filesystems map[string]filesystem.FS
	// listings counts the listings that have begun, and those up to stale are out of date.
	listings atomic.Int64
	stale    int64
}

type remoteFolder struct {
	address string
	// current means that the folder is for the format that nodes now write.
	current bool
	files   filesystem.FS
	path    string

	// These describe the latest listing, which is known by its number.
	listing int64
	exists  bool
	// uploads has the names of each node's files, oldest first.
	uploads map[records.NodeID][]fs.FileInfo
	// temporary has the name of the newest TFile that each node is writing, or has left unfinished.
	temporary map[records.NodeID]string
	err       error
}

func filesystemOptions(config site.Config) filesystem.Options {
	return filesystem.Options{Login: config.Login(), RetryFor: config.RetryFor}
}

// open finds the folders, unless that has been done. It makes no call.
func (r *remoteFolders) open(config site.Config, user string, id records.ApplicationID) {
	if r.all != nil {
		return
	}
	r.filesystems = make(map[string]filesystem.FS)
	for i, format := range siteFormats(config.HadoopConf) {
		for _, address := range format.folders(config.HadoopConf, user, id) {
			folder := &remoteFolder{address: conf.WithoutPasswords(address), current: i == 0}
			if !slices.ContainsFunc(r.all, func(known *remoteFolder) bool { return known.address == folder.address }) {
				folder.files, folder.path, folder.err = r.filesystemOf(config, address)
				r.all = append(r.all, folder)
			}
		}
	}
}

func (r *remoteFolders) filesystemOf(config site.Config, address string) (_ filesystem.FS, path string, err error) {
	target, err := filesystem.Resolve(config.HadoopConf, address)
	if err != nil {
		return nil, "", err
	}
	key := target.Scheme + "://" + target.Host
	if r.filesystems[key] == nil {
		files, _, err := filesystem.Open(filesystemOptions(config), address)
		if err != nil {
			return nil, "", err
		}
		r.filesystems[key] = files
	}
	return r.filesystems[key], target.Path, nil
}

func (r *remoteFolders) close() (err error) {
	for _, files := range r.filesystems {
		err = errors.Join(err, files.Close())
	}
	r.all, r.filesystems = nil, nil
	return err
}

// expire makes every listing so far stale.
func (r *remoteFolders) expire() { r.stale = r.listings.Load() }

// list returns the folders that may have a node's uploads, or any node's if node is empty, after listing
// those that are stale. It fails only for a fault that may pass, and leaves any other in the folder.
func (r *remoteFolders) list(ctx context.Context, node records.NodeID) ([]*remoteFolder, error) {
	folders := r.all
	// A node keeps to one folder, unless it is restarted with other settings.
	if i := slices.IndexFunc(r.all, func(f *remoteFolder) bool { return f.current && f.uploads[node] != nil }); i >= 0 && node != "" {
		folders = slices.DeleteFunc(slices.Clone(r.all), func(f *remoteFolder) bool { return f.uploads[node] == nil })
	}
	for _, folder := range folders {
		if folder.files == nil || folder.listing > r.stale {
			continue
		}
		listing := r.listings.Add(1)
		entries, err := folder.files.List(ctx, folder.path)
		if ctx.Err() != nil || errors.Is(err, records.ErrUnavailable) {
			return nil, fmt.Errorf("list the aggregated logs: %w", cmp.Or(ctx.Err(), err))
		}
		folder.listing, folder.exists, folder.uploads, folder.err = listing, err == nil, uploadsByNode(entries), err
		folder.temporary = temporaryByNode(entries)
		if errors.Is(err, fs.ErrNotExist) {
			folder.err = nil
		}
	}
	return folders, nil
}

func uploadsByNode(entries []fs.FileInfo) map[records.NodeID][]fs.FileInfo {
	slices.SortStableFunc(entries, func(a, b fs.FileInfo) int { return uploadedAt(a.Name()).Compare(uploadedAt(b.Name())) })
	uploads := make(map[records.NodeID][]fs.FileInfo)
	for _, entry := range entries {
		// A TFile ends in .tmp until it is whole, and a local filesystem keeps checksums in hidden files.
		name := entry.Name()
		if !strings.HasSuffix(name, ".tmp") && !strings.HasSuffix(name, ifile.ChecksumSuffix) && !strings.HasPrefix(name, ".") {
			uploads[nodeOf(name)] = append(uploads[nodeOf(name)], entry)
		}
	}
	return uploads
}

func temporaryByNode(entries []fs.FileInfo) map[records.NodeID]string {
	names := map[records.NodeID]string{}
	for _, entry := range entries {
		if name, isTemporary := strings.CutSuffix(entry.Name(), ".tmp"); isTemporary {
			names[nodeOf(name)] = max(names[nodeOf(name)], name)
		}
	}
	return names
}

// existing returns the first folder that exists, or nil. A node makes the application's folder before it
// starts a container, so without one there is nothing to wait for.
func (r *remoteFolders) existing() *remoteFolder {
	if i := slices.IndexFunc(r.all, func(folder *remoteFolder) bool { return folder.exists }); i >= 0 {
		return r.all[i]
	}
	return nil
}

// unreachable returns the reason why logs that were not found may yet exist. Once some folder of the
// application has been found, one that cannot be listed is taken to be unused.
func (r *remoteFolders) unreachable() error {
	if i := slices.IndexFunc(r.all, func(folder *remoteFolder) bool { return folder.err != nil }); i >= 0 && r.existing() == nil {
		return r.all[i].err
	}
	return nil
}
