// Package archivetest makes archives for tests, as various programs save them.
package archivetest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// A Member is one entry. Kind is a type flag of package tar, and Text a file's content or a link's target.
type Member struct {
	Name string
	Kind byte
	Text string
}

// File returns a regular file.
func File(name, content string) Member { return Member{name, tar.TypeReg, content} }

// Folder returns a folder, whose name should end in a slash.
func Folder(name string) Member { return Member{name, tar.TypeDir, ""} }

// Link returns a symbolic link.
func Link(name, target string) Member { return Member{name, tar.TypeSymlink, target} }

// HardLink returns a hard link.
func HardLink(name, target string) Member { return Member{name, tar.TypeLink, target} }

// must ends the test. Writing to memory fails only if a test asks for what the format cannot hold.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func finish(packed *bytes.Buffer, w io.Closer) []byte {
	err := w.Close()
	return must(packed.Bytes(), err)
}

// Tar returns a tar with no compression, and no file in it executable.
func Tar(members ...Member) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, m := range members {
		header, content := tar.Header{Name: m.Name, Typeflag: m.Kind, Linkname: m.Text, Mode: 0o644, Format: tar.FormatGNU}, ""
		if m.Kind == tar.TypeReg {
			header.Linkname, header.Size, content = "", int64(len(m.Text)), m.Text
		}
		must(io.WriteString(must(w, w.WriteHeader(&header)), content))
	}
	return finish(&packed, w)
}

// Zip returns a zip as a Unix program writes it, with no file in it executable.
func Zip(members ...Member) []byte {
	return ZipWith(func(*zip.FileHeader) {}, members...)
}

// ZipWith is Zip, but lets edit change each header. An entry that is still to be stored has its size
// before its content, unless edit sets the flag for one after it.
func ZipWith(edit func(*zip.FileHeader), members ...Member) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, m := range members {
		size := uint64(len(m.Text))
		header := zip.FileHeader{Name: m.Name, CRC32: crc32.ChecksumIEEE([]byte(m.Text)), CompressedSize64: size, UncompressedSize64: size}
		header.SetMode(0o644 | map[byte]fs.FileMode{tar.TypeDir: fs.ModeDir, tar.TypeSymlink: fs.ModeSymlink}[m.Kind])
		create := w.CreateRaw
		if edit(&header); header.Method == zip.Deflate {
			create = w.CreateHeader
		}
		must(io.WriteString(must(create(&header)), m.Text))
	}
	return finish(&packed, w)
}

// Deflated compresses an entry, as Java's jar does.
func Deflated(header *zip.FileHeader) { header.Method = zip.Deflate }

// Streamed stores an entry with its size after it, as a program does that writes to a pipe.
func Streamed(header *zip.FileHeader) { header.Flags |= 1 << 3 }

// OnWindows marks an entry as made on Windows.
func OnWindows(header *zip.FileHeader) { header.CreatorVersion, header.ExternalAttrs = 0, 0 }

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(data))
	return finish(&packed, w)
}

// XZ compresses data.
func XZ(data []byte) []byte {
	var packed bytes.Buffer
	w := must(xz.NewWriter(&packed))
	must(w.Write(data))
	return finish(&packed, w)
}

// Zstd compresses data.
func Zstd(data []byte) []byte {
	var packed bytes.Buffer
	w := must(zstd.NewWriter(&packed))
	must(w.Write(data))
	return finish(&packed, w)
}
