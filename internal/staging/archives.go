package staging

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/archive"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/tempfile"
	"github.com/bobbin/bobbin/records"
)

// A node chooses how to unpack an archive by its name, and not every node gets every archive right.
// So an archive is staged under the suffix that its content calls for, and is repacked if that is not
// enough. A jar becomes a zip, since Hadoop 3 leaves out a jar's manifest.

// uploadArchive stages an archive as name, with a suffix added if it needs one. Errors call it shown.
func (f *Folder) uploadArchive(ctx context.Context, name, shown string, source archive.Source) (Shipped, error) {
	report, err := archive.Glance(ctx, source)
	if err != nil {
		return Shipped{}, withName(shown, err)
	}
	if report.Portable {
		staged, portable, err := f.uploadWhileInspecting(ctx, withSuffix(name, report.Format), source)
		if err != nil || portable {
			return staged, withName(shown, err)
		}
	}
	return f.uploadRepacked(ctx, withSuffix(name, archive.TarGzip), shown, source)
}

// uploadRepacked digests the source before and after, since repacking does not read it in order.
func (f *Folder) uploadRepacked(ctx context.Context, name, shown string, source archive.Source) (Shipped, error) {
	before, err := contentDigest(ctx, io.NewSectionReader(source, 0, source.Size()))
	if err != nil {
		return Shipped{}, err
	}
	staged, err := f.writeArchive(ctx, name, func(w io.Writer) error { return archive.Repack(ctx, w, source) })
	if err != nil {
		return Shipped{}, withName(shown, err)
	}
	after, err := contentDigest(ctx, io.NewSectionReader(source, 0, source.Size()))
	if err == nil && after != before {
		err = fmt.Errorf("%s changed while it was being uploaded", shown)
	}
	return Shipped{staged, before}, err
}

// uploadWhileInspecting does both at once, since nearly every archive that passes a glance is sound.
// It removes the upload of one that turns out not to be portable.
func (f *Folder) uploadWhileInspecting(ctx context.Context, name string, source archive.Source) (staged Shipped, portable bool, err error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		staged, err = f.copyIn(groupCtx, name, io.NewSectionReader(source, 0, source.Size()))
		staged.File.Archive = true
		return err
	})
	group.Go(func() error {
		report, err := archive.Inspect(groupCtx, source)
		portable = report.Portable
		return err
	})
	if err = group.Wait(); err == nil && !portable {
		err = f.files.RemoveAll(ctx, name)
	}
	return staged, portable, err
}

// uploadArchiveFrom stages the archive that fill writes. That goes through a temporary file, because
// an archive is read more than once, and a zip from its end.
func (f *Folder) uploadArchiveFrom(ctx context.Context, name, shown string, fill func(spool *os.File) error) (Shipped, error) {
	spool, err := tempfile.New()
	if err != nil {
		return Shipped{}, err
	}
	defer spool.Close()
	if err := fill(spool); err != nil {
		return Shipped{}, err
	}
	source, err := archive.SourceOf(spool)
	if err != nil {
		return Shipped{}, err
	}
	return f.uploadArchive(ctx, name, shown, source)
}

// copyArchive stages, as name, an archive that lies on one of the cluster's filesystems.
func (f *Folder) copyArchive(ctx context.Context, name string, files filesystem.FS, original string) (Shipped, error) {
	source, err := files.Open(ctx, original)
	if err != nil {
		return Shipped{}, err
	}
	defer source.Close()
	return f.uploadArchiveFrom(ctx, name, filesystem.Address(files.URL(original)), func(spool *os.File) error { return copyOf(source)(spool) })
}

func (f *Folder) uploadFolder(ctx context.Context, name string, folder fs.FS) (shipped Shipped, err error) {
	shipped.File, err = f.writeArchive(ctx, withSuffix(name, archive.TarGzip), func(w io.Writer) error {
		return archive.WriteTarGzip(w, func(entries *tar.Writer) (err error) {
			shipped.Digest, err = addFolder(ctx, entries, folder)
			return err
		})
	})
	return shipped, err
}

func (f *Folder) writeArchive(ctx context.Context, name string, fill func(io.Writer) error) (records.LaunchFile, error) {
	staged, err := f.write(ctx, name, fill)
	staged.Archive = true
	return staged, err
}

// suitsNodes reports whether nodes can unpack an archive from where it is.
func (a *Area) suitsNodes(ctx context.Context, files filesystem.FS, name string) (bool, error) {
	info, err := files.Stat(ctx, name)
	if err != nil || info.IsDir() {
		return true, err // Nodes copy a folder.
	}
	var report archive.Report
	source, err := files.Open(ctx, name)
	if err == nil {
		defer source.Close()
		report, err = lookAt(ctx, source)
	}
	named := archive.FormatByName(name)
	if _, isFault := errors.AsType[archive.Fault](err); err == nil || isFault || named == "" || ctx.Err() != nil {
		return report.Portable && report.Format == named, err
	}
	// Nodes may be able to read a file that this machine cannot. If not, they will say so.
	a.cfg.Logger.Debug("left an archive unchecked", "file", filesystem.Address(files.URL(name)), "error", err)
	return true, nil
}

// lookAt inspects a small archive, and glances at a large one. Reading all of that would undo the gain
// of keeping it on the cluster.
func lookAt(ctx context.Context, source filesystem.Reader) (archive.Report, error) {
	const small = 4 << 20
	if source.Size() > small {
		return archive.Glance(ctx, source)
	}
	data, err := io.ReadAll(io.LimitReader(source, small))
	if err != nil {
		return archive.Report{}, err
	}
	return archive.Inspect(ctx, bytes.NewReader(data))
}

// checkUnreadArchive checks the name of an archive that only nodes will read.
func checkUnreadArchive(file File) error {
	if file.Archive && archive.FormatByName(file.Source) == "" {
		return fmt.Errorf("%w: nodes unpack %s only if its name ends in %s", records.ErrInvalid, file.Source, archive.NodeSuffixes)
	}
	return nil
}

func withSuffix(name string, format archive.Format) string {
	return strings.TrimSuffix(name, format.Suffix()) + format.Suffix()
}

// withName puts an archive's name before what is wrong with it.
func withName(shown string, err error) error {
	if fault, isFault := errors.AsType[archive.Fault](err); isFault {
		return records.Refusal(records.ErrInvalid, "%s %s", shown, fault)
	}
	return err
}
