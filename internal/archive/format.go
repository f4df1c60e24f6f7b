package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// A Format is a kind of archive.
type Format string

// The formats.
const (
	Zip      Format = "zip"
	Tar      Format = "tar"
	TarGzip  Format = "tar.gz"
	TarBzip2 Format = "tar.bz2"
	TarXZ    Format = "tar.xz"
	TarZstd  Format = "tar.zst"
)

// Suffix returns the end of a name by which nodes know the format, or "" if they cannot unpack it.
func (f Format) Suffix() string {
	if f == Zip || f == Tar || f == TarGzip {
		return "." + string(f)
	}
	return ""
}

// NodeSuffixes lists, for messages, the suffixes that FormatByName knows.
const NodeSuffixes = ".zip, .jar, .tar, .tar.gz or .tgz"

// FormatByName returns the format that a node takes a file to have, or "" if it would not unpack it.
func FormatByName(name string) Format {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		return Zip
	case strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return TarGzip
	case strings.HasSuffix(name, ".tar"):
		return Tar
	}
	return ""
}

// blockSize is that of a tar's headers.
const blockSize = 512

var signatures = map[string]Format{
	zipEntrySignature: Zip, "\x1f\x8b": TarGzip, "BZh": TarBzip2, "\xfd7zXZ\x00": TarXZ, "\x28\xb5\x2f\xfd": TarZstd,
}

// Detect tells an archive's format from its content.
func Detect(source Source) (Format, error) {
	head, err := io.ReadAll(io.NewSectionReader(source, 0, blockSize))
	if err != nil {
		return "", err
	}
	// A tar starts with its first entry's name, which could look like any signature.
	if startsTar(head) {
		return Tar, nil
	}
	for signature, format := range signatures {
		if bytes.HasPrefix(head, []byte(signature)) {
			return format, nil
		}
	}
	// A zip is read from its end. It may be empty, or follow a program that unpacks or runs it.
	if _, err := zip.NewReader(source, source.Size()); err == nil {
		return Zip, nil
	}
	return "", faultf("is %s, not a zip or tar archive", describe(head))
}

// startsTar reports whether a block is a tar's header, or its end.
func startsTar(block []byte) bool {
	if len(block) < blockSize {
		return false
	}
	// A header that announces more than the block holds, such as a long name, has passed its checksum.
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return !errors.Is(err, tar.ErrHeader)
}

// describe says what data is, given its start. It quotes none of it, since that may be private.
func describe(head []byte) string {
	kind, _, _ := strings.Cut(http.DetectContentType(head), ";")
	switch {
	case len(head) == 0:
		return "empty"
	case kind == "text/html":
		return "an HTML page"
	case strings.HasPrefix(kind, "text/"):
		return "text"
	case kind == "application/octet-stream":
		return "data of an unknown kind"
	}
	return "data of the type " + kind
}

// decompress returns the tar that a stream of the format holds.
func (f Format) decompress(stream io.Reader) (io.ReadCloser, error) {
	switch f {
	case TarGzip:
		return gzip.NewReader(stream)
	case TarBzip2:
		return io.NopCloser(bzip2.NewReader(stream)), nil
	case TarXZ:
		plain, err := xz.NewReader(stream)
		return io.NopCloser(plain), err
	case TarZstd:
		const largestWindow = 128 << 20 // The zstd program allows no more by default either.
		plain, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	}
	return io.NopCloser(stream), nil
}
