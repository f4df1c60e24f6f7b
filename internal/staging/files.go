package staging

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// File mirrors am.File, which documents the fields and converts to it.
type File struct {
	Name        string
	Source      string
	Content     []byte
	Reader      io.Reader
	Archive     bool
	Visibility  records.Visibility
	Size        int64
	Modified    time.Time
	WorkersOnly bool
}

var (
	urlScheme = lazyregexp.New(`^[A-Za-z][A-Za-z0-9+.-]+:/`)
	// unsafeCharacter matches the characters that Hadoop's paths or a node's shell commands might
	// misread.
	unsafeCharacter = lazyregexp.New(`[^A-Za-z0-9._-]`)
)

// isRemote reports whether nodes read the file from where it already is.
func (f File) isRemote() bool { return urlScheme().MatchString(f.Source) && !IsDownload(f.Source) }

// IsDownload reports whether a source is one that the submitter downloads and then uploads. Nodes
// could fetch it themselves, but cannot tell whether it has changed between their fetches.
func IsDownload(source string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(source), ":/")
	return found && (scheme == "http" || scheme == "https")
}

// WithoutCredentials returns a source without the parts of its URL that may hold a secret.
func WithoutCredentials(source string) string {
	if IsDownload(source) {
		return httpapi.WithoutCredentials(source)
	}
	return conf.WithoutPasswords(source)
}

// check finds what can be known to be wrong before anything is uploaded.
func (f File) check() error {
	switch {
	case !fs.ValidPath(f.Name) || f.Name == ".":
		return errors.New("the name must be a path within the working folder")
	case f.Name == Dir || strings.HasPrefix(f.Name, Dir+"/"):
		return fmt.Errorf("the name %s is reserved", Dir)
	case f.Source != "" && (f.Content != nil || f.Reader != nil):
		return errors.New("it has both a source and content")
	case f.Content != nil && f.Reader != nil:
		return errors.New("it has both content and a reader")
	case f.Visibility == records.VisibilityPublic && IsDownload(f.Source):
		return errors.New("a download cannot be public, since it is kept in the private staging folder: leave out the visibility")
	case f.Visibility == records.VisibilityPublic && !f.isRemote():
		return errors.New("an uploaded file cannot be public, since the staging folder is private: give a URL")
	}
	if f.Source != "" && !urlScheme().MatchString(f.Source) {
		info, err := os.Stat(f.Source)
		if err != nil || info.IsDir() {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a regular file nor a folder", f.Source)
		}
	}
	return nil
}

// Shipped is a File as nodes fetch it.
type Shipped struct {
	File records.LaunchFile
	// Digest is what Area.Digest returns for the content that was shipped.
	Digest string
}

// upload copies literal content, a download, a local file or a local folder into the staging folder,
// under a name that starts with prefix.
func (f *Folder) upload(ctx context.Context, prefix string, file File) (Shipped, error) {
	switch {
	case IsDownload(file.Source):
		return f.download(ctx, prefix, file)
	case file.Source != "":
		return f.uploadLocal(ctx, prefix, file)
	}
	name, content := f.stagedName(prefix, path.Base(file.Name)), file.content()
	defer rewindLater(content)()
	if file.Archive {
		return f.uploadArchiveFrom(ctx, name, "it", func(spool *os.File) error { return copyOf(content)(spool) })
	}
	return f.copyIn(ctx, name, content)
}

// content reads a file that has no Source.
func (f File) content() io.Reader {
	if f.Reader != nil {
		return f.Reader
	}
	return bytes.NewReader(f.Content)
}

// rewindLater returns a func that takes a reader back to where it is now, if it can seek. A submit
// stages again after an outage, and would otherwise ship only what the first try had left unread.
func rewindLater(content io.Reader) (rewind func()) {
	if seeker, seeks := content.(io.Seeker); seeks {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			return func() { _, _ = seeker.Seek(start, io.SeekStart) } // It has just been there.
		}
	}
	return func() {}
}

func (f *Folder) uploadLocal(ctx context.Context, prefix string, file File) (Shipped, error) {
	source, err := os.Open(file.Source)
	if err != nil {
		return Shipped{}, err
	}
	defer source.Close()
	name := f.stagedName(prefix, filepath.Base(file.Source))
	switch info, err := source.Stat(); {
	case err != nil:
		return Shipped{}, err
	case info.IsDir():
		return f.uploadFolder(ctx, name, os.DirFS(file.Source))
	case file.Archive:
		return f.uploadArchive(ctx, name, file.Source, io.NewSectionReader(source, 0, info.Size()))
	}
	return f.copyIn(ctx, name, source)
}

// copyIn uploads content, and digests the very bytes that it uploads.
func (f *Folder) copyIn(ctx context.Context, name string, content io.Reader) (Shipped, error) {
	digest := newDigest()
	staged, err := f.write(ctx, name, copyOf(io.TeeReader(content, digest)))
	return Shipped{staged, digestText(ofContent, digest)}, err
}

func (f *Folder) write(ctx context.Context, name string, fill func(io.Writer) error) (records.LaunchFile, error) {
	if err := filesystem.Write(ctx, f.files, name, programMode, fill); err != nil {
		return records.LaunchFile{}, err
	}
	return describe(ctx, f.files, name)
}

func (f *Folder) download(ctx context.Context, prefix string, file File) (shipped Shipped, err error) {
	shown := WithoutCredentials(file.Source)
	name := f.stagedName(prefix, path.Base(shown))
	// Each try starts afresh. An earlier one may have broken off, and the file may have changed since.
	if file.Archive {
		return f.uploadArchiveFrom(ctx, name, shown, func(spool *os.File) error {
			return fetch(ctx, file.Source, func(body io.Reader) error {
				return cmp.Or(spool.Truncate(0), copyOf(body)(io.NewOffsetWriter(spool, 0)))
			})
		})
	}
	err = fetch(ctx, file.Source, func(body io.Reader) (err error) {
		if err = f.files.RemoveAll(ctx, name); err == nil {
			shipped, err = f.copyIn(ctx, name, body)
		}
		return err
	})
	return shipped, err
}

// fetch downloads a source, and calls save with the body of each try.
func fetch(ctx context.Context, source string, save func(body io.Reader) error) error {
	err := httpapi.Download(ctx, source, site.DefaultRetryFor, save)
	if errors.Is(err, httpapi.ErrDownload) {
		err = fmt.Errorf("%w; this machine downloads it, so that every container gets the same bytes: if only the "+
			"nodes can reach it, copy it to HDFS and give that URL, or fetch it in the container's own command", err)
	}
	return err
}

// stagedName returns the path of a shipped file. A long name loses its start, so that it keeps
// its suffix.
func (f *Folder) stagedName(prefix, base string) string {
	base = unsafeCharacter().ReplaceAllString(base, "_")
	return f.join(prefix + base[max(0, len(base)-100):])
}

// locate describes a file that nodes fetch from where it already is. If it is an archive that they
// would not unpack as it is meant, they get a copy in the staging folder instead.
func (a *Area) locate(ctx context.Context, folder *Folder, prefix string, file File) (Shipped, error) {
	found, err := a.describeRemote(ctx, file)
	shipped := Shipped{found, PlaceDigest(found)}
	if err != nil || !file.Archive || !file.Modified.IsZero() {
		return shipped, err
	}
	files, name, err := filesystem.Open(filesystemOptions(a.cfg), file.Source)
	if err != nil {
		return shipped, err
	}
	defer files.Close()
	if suits, err := a.suitsNodes(ctx, files, name); suits || err != nil {
		return shipped, withName(file.Source, err)
	}
	a.cfg.Logger.Warn("nodes cannot unpack this archive as it is, so each submit makes a copy; a sound .tar.gz, named so, needs none", "url", file.Source)
	copied, err := folder.copyArchive(ctx, folder.stagedName(prefix, path.Base(name)), files, name)
	return Shipped{copied.File, shipped.Digest}, err
}

// describeRemote returns what a node needs to fetch a file from where it is. It reads none of the file.
func (a *Area) describeRemote(ctx context.Context, file File) (records.LaunchFile, error) {
	given := records.LaunchFile{Size: file.Size, Modified: file.Modified, Archive: file.Archive}
	files, name, err := filesystem.Open(filesystemOptions(a.cfg), file.Source)
	if errors.Is(err, filesystem.ErrScheme) {
		if file.Modified.IsZero() {
			return given, fmt.Errorf("%w, so its size and modification time must be given", err)
		}
		given.URL, err = filesystem.NodeURL(a.cfg.HadoopConf, file.Source)
		return given, cmp.Or(err, checkUnreadArchive(file))
	} else if err != nil {
		return given, err
	}
	defer files.Close()
	if !file.Modified.IsZero() {
		given.URL = files.URL(name)
		return given, checkUnreadArchive(file)
	}
	found, err := describe(ctx, files, name)
	if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(name, "*?[") {
		err = fmt.Errorf("%w; a URL cannot be a glob, so name each file, or their folder", err)
	}
	found.Archive = file.Archive
	return found, err
}
