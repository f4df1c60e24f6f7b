package staging

import (
	"archive/tar"
	"context"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"github.com/bobbin/bobbin/records"
)

// A digest starts with what it was made from.
const (
	ofContent = "content"
	ofFolder  = "folder"
	ofPlace   = "place"
)

// Digest returns a text that is equal for two files that give a container the same content. It
// uploads nothing, but reads all of a local file or a download. A file that nodes read in place is
// known only by its URL, size and time.
func (a *Area) Digest(ctx context.Context, file File) (digest string, err error) {
	switch {
	case file.isRemote():
		found, err := a.describeRemote(ctx, file)
		return PlaceDigest(found), err
	case IsDownload(file.Source):
		err = fetch(ctx, file.Source, func(body io.Reader) (err error) {
			digest, err = contentDigest(ctx, body)
			return err
		})
		return digest, err
	case file.Source != "":
		return localDigest(ctx, file.Source)
	}
	content := file.content()
	defer rewindLater(content)()
	return contentDigest(ctx, content)
}

// PlaceDigest is the digest of a file whose content has not been read.
func PlaceDigest(file records.LaunchFile) string {
	digest := newDigest()
	fmt.Fprintf(digest, "%q %d %d", file.URL, file.Size, file.Modified.UnixNano())
	return digestText(ofPlace, digest)
}

func localDigest(ctx context.Context, path string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	switch info, err := source.Stat(); {
	case err != nil:
		return "", err
	case info.IsDir():
		return addFolder(ctx, tar.NewWriter(io.Discard), os.DirFS(path))
	}
	return contentDigest(ctx, source)
}

func contentDigest(ctx context.Context, content io.Reader) (string, error) {
	digest := newDigest()
	err := copyOf(contextReader{ctx, content})(digest)
	return digestText(ofContent, digest), err
}

func digestText(kind string, digest hash.Hash) string {
	return fmt.Sprintf("%s:%x", kind, digest.Sum(nil))
}

// addFolder is tar.Writer.AddFS, and returns a digest of what it added. That covers names, content,
// links and the executable bit. It leaves out times and owners, which differ with each checkout.
func addFolder(ctx context.Context, entries *tar.Writer, folder fs.FS) (string, error) {
	digest, buffer := newDigest(), make([]byte, 32<<10)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		header, err := headerOf(folder, name, entry)
		if err != nil {
			return err
		}
		isFile := header.Typeflag == tar.TypeReg
		fmt.Fprintf(digest, "%c %q %q %t %d\n", header.Typeflag, header.Name, header.Linkname, isFile && header.Mode&0o100 != 0, header.Size)
		if err := entries.WriteHeader(header); err != nil || !isFile {
			return err
		}
		file, err := folder.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.CopyBuffer(io.MultiWriter(entries, digest), contextReader{ctx, file}, buffer)
		return err
	})
	return digestText(ofFolder, digest), err
}

func headerOf(folder fs.FS, name string, entry fs.DirEntry) (*tar.Header, error) {
	info, err := entry.Info()
	if err != nil {
		return nil, err
	}
	var target string
	switch {
	case entry.Type() == fs.ModeSymlink:
		if target, err = fs.ReadLink(folder, name); err != nil {
			return nil, err
		}
	case entry.IsDir():
		name += "/"
	case !entry.Type().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file, a folder or a link", name)
	}
	header, err := tar.FileInfoHeader(info, target)
	if err == nil {
		header.Name = name
	}
	return header, err
}

// contextReader lets a long read be interrupted.
type contextReader struct {
	ctx    context.Context
	source io.Reader
}

func (r contextReader) Read(data []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.source.Read(data)
}
