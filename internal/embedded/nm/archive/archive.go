// Package archive unpacks the archive formats that YARN's nodes unpack for containers. It lets
// no entry land outside the target folder.
package archive

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Limits bounds what one archive may unpack to.
type Limits struct {
	Entries int
	Bytes   int64
}

// maxLinkTarget is PATH_MAX on Linux.
const maxLinkTarget = 4096

func formatOf(name string) func(*unpacker, *os.File) error {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		return (*unpacker).unzip
	case strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return (*unpacker).untarGzip
	case strings.HasSuffix(name, ".tar"):
		return func(u *unpacker, file *os.File) error { return u.untar(file) }
	}
	return nil
}

// Unpack extracts file into the new folder dir. The suffix of name gives the
// format. As on YARN, every file comes out read-only and executable.
//
// A symbolic link may point anywhere, as those in a Python virtual environment
// do, but nothing is written through one that leaves dir.
func Unpack(ctx context.Context, file *os.File, name, dir string, limits Limits) error {
	unpack := formatOf(name)
	if unpack == nil {
		return fmt.Errorf("%s is not a .zip, .jar, .tar, .tar.gz or .tgz archive", name)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := unpack(&unpacker{ctx: ctx, root: root, limits: limits}, file); err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return nil
}

type unpacker struct {
	ctx     context.Context
	root    *os.Root
	limits  Limits
	entries int
	bytes   int64
}

type entryKind int

const (
	kindFile entryKind = iota
	kindDir
	kindSymlink
	kindHardLink
)

type entry struct {
	name     string
	kind     entryKind
	target   string // of a link
	size     int64  // both readers refuse content longer than this
	body     io.Reader
	modified time.Time
}

func (u *unpacker) untarGzip(file *os.File) error {
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	if err := u.untar(stream); err != nil {
		return err
	}
	// The checksum follows tar's end marker and its padding.
	const maxPadding = 1 << 20
	_, err = io.Copy(io.Discard, io.LimitReader(stream, maxPadding))
	return err
}

func (u *unpacker) untar(stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		e := entry{name: header.Name, target: header.Linkname, size: header.Size, modified: header.ModTime, body: archive}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeGNUSparse:
			e.kind = kindFile
		case tar.TypeDir:
			e.kind = kindDir
		case tar.TypeSymlink:
			e.kind = kindSymlink
		case tar.TypeLink:
			e.kind = kindHardLink
		case tar.TypeXGlobalHeader: // git archive's commit id
			continue
		default:
			return fmt.Errorf("entry %q is not a file, folder or link", header.Name)
		}
		if err := u.add(e); err != nil {
			return fmt.Errorf("entry %q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) unzip(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		if err := u.addZipMember(member); err != nil {
			return fmt.Errorf("entry %q: %w", member.Name, err)
		}
	}
	return nil
}

func (u *unpacker) addZipMember(member *zip.File) error {
	body, err := member.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	e := entry{name: member.Name, size: int64(member.UncompressedSize64), body: body}
	switch mode := member.Mode(); {
	case mode.IsDir():
		e.kind = kindDir
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(body, maxLinkTarget))
		if err != nil {
			return err
		}
		e.kind, e.target = kindSymlink, string(target)
	}
	return u.add(e)
}

func (u *unpacker) add(e entry) error {
	if err := u.admit(e); err != nil {
		return err
	}
	name := filepath.Clean(e.name)
	if e.kind == kindDir {
		return u.root.MkdirAll(name, 0o700)
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	// A later entry replaces an earlier one, rather than writing through it.
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch e.kind {
	case kindSymlink:
		return u.root.Symlink(e.target, name)
	case kindHardLink:
		return u.root.Link(e.target, name)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	defer context.AfterFunc(u.ctx, func() { file.Close() })()
	_, err = io.Copy(file, e.body)
	// As tar does on YARN. Python trusts a compiled file only if its source has the time that it recorded.
	return errors.Join(err, file.Close(), u.root.Chtimes(name, time.Time{}, e.modified))
}

func (u *unpacker) admit(e entry) error {
	if !filepath.IsLocal(e.name) {
		return errors.New("it would land outside the archive's folder")
	}
	if u.entries++; u.entries > u.limits.Entries {
		return fmt.Errorf("the archive has more than %d entries", u.limits.Entries)
	}
	if e.size < 0 || e.size > u.limits.Bytes-u.bytes {
		return fmt.Errorf("the archive unpacks to more than %d bytes", u.limits.Bytes)
	}
	u.bytes += e.size
	return u.ctx.Err()
}
