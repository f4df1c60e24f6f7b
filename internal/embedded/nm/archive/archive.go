// Package archive unpacks the archive formats that YARN's nodes unpack for containers. It lets
// no entry land outside the target folder.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/bobbin/bobbin/internal/archive"
)

// Limits bounds what one archive may unpack to.
type Limits struct {
	Entries int
	Bytes   int64
}

// Unpack extracts file into the new folder dir. As on YARN, the suffix of name must give the
// format, and every file comes out read-only and executable.
//
// A symbolic link may point anywhere, as those in a Python virtual environment
// do, but nothing is written through one that leaves dir.
func Unpack(ctx context.Context, file *os.File, name, dir string, limits Limits) error {
	err := extract(ctx, file, archive.FormatByName(name), dir, limits)
	if _, isFault := errors.AsType[archive.Fault](err); isFault {
		return fmt.Errorf("%s %w", name, err)
	} else if err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return nil
}

func extract(ctx context.Context, file *os.File, named archive.Format, dir string, limits Limits) error {
	if named == "" {
		return archive.Fault("is not a " + archive.NodeSuffixes + " archive")
	}
	source, err := archive.SourceOf(file)
	if err != nil {
		return err
	}
	if format, err := archive.Detect(source); err != nil {
		return err
	} else if format != named {
		return archive.Fault(fmt.Sprintf("is a %s archive, though its name says %s", format, named))
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, limits: limits}
	return archive.Walk(ctx, source, func(entry archive.Entry) error {
		if err := u.add(entry); err != nil {
			return fmt.Errorf("entry %q: %w", entry.Name, err)
		}
		return nil
	})
}

type unpacker struct {
	root    *os.Root
	limits  Limits
	entries int
	bytes   int64
}

func (u *unpacker) add(e archive.Entry) error {
	if err := u.admit(e); err != nil {
		return err
	}
	if e.Kind == archive.Folder {
		return u.root.MkdirAll(e.Name, 0o700)
	}
	if err := u.root.MkdirAll(path.Dir(e.Name), 0o700); err != nil {
		return err
	}
	// A later entry replaces an earlier one, rather than writing through it.
	if err := u.root.Remove(e.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch e.Kind {
	case archive.SymbolicLink:
		return u.root.Symlink(e.Target, e.Name)
	case archive.HardLink:
		return u.root.Link(e.Target, e.Name)
	}
	file, err := u.root.OpenFile(e.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, e.Body)
	// As on YARN. Python trusts a compiled file only if its source has the time that it recorded.
	return errors.Join(err, file.Close(), u.root.Chtimes(e.Name, time.Time{}, e.Modified))
}

func (u *unpacker) admit(e archive.Entry) error {
	if u.entries++; u.entries > u.limits.Entries {
		return fmt.Errorf("the archive has more than %d entries", u.limits.Entries)
	}
	if e.Size > u.limits.Bytes-u.bytes {
		return fmt.Errorf("the archive unpacks to more than %d bytes", u.limits.Bytes)
	}
	u.bytes += e.Size
	return nil
}
