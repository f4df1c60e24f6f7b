package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	// bufferSize spares HDFS many small reads and writes.
	bufferSize = 256 << 10
	// maxPadding is how much may follow the end of a portable tar. A node's tar exits at that end,
	// and the node then fails if it has more to write than fits in a pipe.
	maxPadding = 32 << 10

	// These are GNU tar's entries for a folder of an incremental backup, and for the archive's label.
	typeGNUFolder = 'D'
	typeGNULabel  = 'V'
)

var tarKinds = map[byte]Kind{
	tar.TypeReg: File, tar.TypeCont: File, tar.TypeGNUSparse: File, tar.TypeDir: Folder, typeGNUFolder: Folder,
	tar.TypeSymlink: SymbolicLink, tar.TypeLink: HardLink,
}

func (w *walker) readTar(source Source, format Format) error {
	plain, err := format.decompress(bufio.NewReaderSize(io.NewSectionReader(source, 0, source.Size()), bufferSize))
	if err != nil {
		return damage(err)
	}
	defer plain.Close()
	buffered := bufio.NewReader(plain)
	head, err := buffered.Peek(blockSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return damage(err)
	case !startsTar(head):
		return faultf("is compressed, but what it holds is %s, not a tar archive", describe(head))
	case w.glance:
		return nil
	}
	stream := &endWatcher{Reader: buffered}
	if err := w.readTarEntries(tar.NewReader(stream)); err != nil {
		return err
	}
	// Without the mark that ends a tar, only a compressed stream's checksum shows that it is whole.
	if stream.overrun && format == Tar {
		return errCutShort
	}
	// That checksum follows the padding. The gzip program ignores whatever comes after it.
	padding, err := io.Copy(io.Discard, buffered)
	if err != nil && !errors.Is(err, gzip.ErrHeader) {
		return damage(err)
	}
	if padding > maxPadding && w.tree.isEmpty() {
		return Fault("starts with nothing but zeros, and is not a zip or tar archive")
	}
	if err != nil || stream.overrun || padding > maxPadding {
		w.portable = false
	}
	return nil
}

func (w *walker) readTarEntries(entries *tar.Reader) error {
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damage(err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == typeGNULabel {
			continue // These describe the archive, as git archive does with its commit id.
		}
		kind, known := tarKinds[header.Typeflag]
		if !known {
			return faultf("has the entry %.200q, which is not a file, folder or link", header.Name)
		}
		entry := Entry{Name: header.Name, Kind: kind, Target: header.Linkname, Modified: header.ModTime, Body: entries}
		if kind == File {
			entry.Size = header.Size
		}
		if err := w.add(entry); err != nil {
			return err
		}
	}
}

// An endWatcher notes whether more was asked of a stream than it had.
type endWatcher struct {
	io.Reader
	overrun bool
}

func (e *endWatcher) Read(data []byte) (int, error) {
	n, err := e.Reader.Read(data)
	e.overrun = e.overrun || n < len(data) && errors.Is(err, io.EOF)
	return n, err
}

// WriteTarGzip writes the entries that fill adds in the one format whose links and names every node keeps.
func WriteTarGzip(w io.Writer, fill func(*tar.Writer) error) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	compressed, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	entries := tar.NewWriter(compressed)
	return cmp.Or(fill(entries), entries.Close(), compressed.Close(), buffered.Flush())
}

// Repack writes an archive's entries as a portable TarGzip.
func Repack(ctx context.Context, w io.Writer, source Source) error {
	types := map[Kind]byte{File: tar.TypeReg, Folder: tar.TypeDir, SymbolicLink: tar.TypeSymlink, HardLink: tar.TypeLink}
	return WriteTarGzip(w, func(entries *tar.Writer) error {
		return Walk(ctx, source, func(entry Entry) error {
			// Nodes make every file executable anyway. Unlike PAX, GNU's format has names as plain bytes,
			// which no node's locale can change.
			err := entries.WriteHeader(&tar.Header{
				Format: tar.FormatGNU, Typeflag: types[entry.Kind], Name: entry.Name, Linkname: entry.Target,
				Size: entry.Size, Mode: 0o755, ModTime: entry.Modified,
			})
			if err == nil && entry.Kind == File {
				_, err = io.Copy(entries, entry.Body)
			}
			return err
		})
	})
}
