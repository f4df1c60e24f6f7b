package staging

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/httpapi"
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
	archiveSuffixes = []string{".zip", ".jar", ".tar", ".tar.gz", ".tgz"}
	urlScheme       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:/`)
	// unsafeCharacter matches the characters that Hadoop's paths or a node's shell commands might
	// misread.
	unsafeCharacter = regexp.MustCompile(`[^A-Za-z0-9._-]`)
)

// isRemote reports whether nodes read the file from where it already is.
func (f File) isRemote() bool { return urlScheme.MatchString(f.Source) && !IsDownload(f.Source) }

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
	if f.Source != "" && !urlScheme.MatchString(f.Source) {
		info, err := os.Stat(f.Source)
		if err != nil || info.IsDir() {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a regular file nor a folder", f.Source)
		}
	}
	lower := strings.ToLower(cmp.Or(WithoutCredentials(f.Source), f.Name))
	if f.Archive && !slices.ContainsFunc(archiveSuffixes, func(s string) bool { return strings.HasSuffix(lower, s) }) {
		return fmt.Errorf("an archive's name must end in one of %s", strings.Join(archiveSuffixes, " "))
	}
	return nil
}

// upload copies literal content, a download, a local file or a local folder into the staging folder.
func (f *Folder) upload(ctx context.Context, number int, file File) (records.File, error) {
	if IsDownload(file.Source) {
		return f.download(ctx, number, file.Source)
	}
	base, fill, isFolder := path.Base(file.Name), copyOf(bytes.NewReader(file.Content)), false
	if file.Reader != nil {
		fill = copyOf(file.Reader)
	}
	if file.Source != "" {
		source, err := os.Open(file.Source)
		if err != nil {
			return records.File{}, err
		}
		defer source.Close()
		info, err := source.Stat()
		if err != nil {
			return records.File{}, err
		}
		base, fill, isFolder = filepath.Base(file.Source), copyOf(source), info.IsDir()
	}
	if isFolder {
		base, fill = base+".tar.gz", func(w io.Writer) error { return pack(w, os.DirFS(file.Source)) }
	}
	name := f.stagedName(number, base)
	if err := filesystem.Write(ctx, f.files, name, programMode, fill); err != nil {
		return records.File{}, err
	}
	staged, err := describe(ctx, f.files, name)
	staged.Archive = isFolder
	return staged, err
}

func (f *Folder) download(ctx context.Context, number int, source string) (records.File, error) {
	name := f.stagedName(number, path.Base(WithoutCredentials(source)))
	err := httpapi.Download(ctx, source, site.DefaultRetryFor, func(body io.Reader) error {
		// An earlier try may have broken off, and the file may have changed since, so none of it is kept.
		if err := f.files.RemoveAll(ctx, name); err != nil {
			return err
		}
		return filesystem.Write(ctx, f.files, name, programMode, copyOf(body))
	})
	if errors.Is(err, httpapi.ErrDownload) {
		err = fmt.Errorf("%w; this machine downloads it, so that every container gets the same bytes: if only the "+
			"nodes can reach it, copy it to HDFS and give that URL, or fetch it in the container's own command", err)
	}
	if err != nil {
		return records.File{}, err
	}
	return describe(ctx, f.files, name)
}

// stagedName returns the path of a shipped file. A long name loses its start and not its end, because
// nodes choose how to unpack a file by its suffix.
func (f *Folder) stagedName(number int, base string) string {
	base = unsafeCharacter.ReplaceAllString(base, "_")
	return f.join(fmt.Sprintf("file-%d-%s", number, base[max(0, len(base)-100):]))
}

// pack writes a folder as a tar.gz, the one format whose modes and links every node keeps.
func pack(w io.Writer, folder fs.FS) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	return cmp.Or(archive.AddFS(folder), archive.Close(), compressed.Close())
}

// locate describes a file that nodes fetch from where it already is.
func (a *Area) locate(ctx context.Context, file File) (records.File, error) {
	given := records.File{Size: file.Size, Modified: file.Modified}
	files, name, err := filesystem.Open(filesystemOptions(a.cfg), file.Source)
	if errors.Is(err, filesystem.ErrScheme) {
		if file.Modified.IsZero() {
			return given, fmt.Errorf("%w, so its size and modification time must be given", err)
		}
		given.URL, err = filesystem.NodeURL(a.cfg.HadoopConf, file.Source)
		return given, err
	} else if err != nil {
		return given, err
	}
	defer files.Close()
	if !file.Modified.IsZero() {
		given.URL = files.URL(name)
		return given, nil
	}
	return describe(ctx, files, name)
}
