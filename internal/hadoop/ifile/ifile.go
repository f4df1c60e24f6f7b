// Package ifile reads container logs that YARN's nodes have uploaded in the indexed format, IFile.
//
// A file starts with a mark, which is the SHA-256 of the application's id. Each upload then adds the
// logs, an index of all uploads so far, the index's length and the mark again. Unlike a TFile, it is
// written under its final name, so a reader can meet one that is unfinished.
package ifile

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/records"
)

const (
	formatVersion = 1
	markSize      = sha256.Size
	// maxIndex is the size at which Hadoop's own reader warns. It holds about a million logs.
	maxIndex   = 64 << 20
	bufferSize = 64 << 10
)

var (
	// ErrOtherFormat is a file that does not start with the application's mark.
	ErrOtherFormat = errors.New("it is not an IFile of this application")
	// ErrUnfinished is a file that does not end with an index. Its node may still be writing it.
	ErrUnfinished = errors.New("its node has not finished writing it")
)

// A Log is what one upload holds of one container's log file, and where that lies in the IFile.
type Log struct {
	Container records.ContainerID
	records.LogFile
	// Modified is when the container last wrote to the file, and Uploaded when the upload began.
	// Both are by the node's clock.
	Modified, Uploaded time.Time

	compressed        bool
	start, storedSize int64
}

// A trailer follows each index.
type trailer struct {
	IndexSize uint32
	Mark      [markSize]byte
}

// Index lists the logs in the first size bytes of an application's IFile, oldest upload first. It
// reads none of their content.
func Index(file io.ReaderAt, size int64, app records.ApplicationID) ([]Log, error) {
	mark := sha256.Sum256([]byte(app.String()))
	start := make([]byte, min(max(size, 0), markSize))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), start); err != nil {
		return nil, unexpected(err)
	}
	if !bytes.HasPrefix(mark[:], start) {
		return nil, ErrOtherFormat
	}
	var end trailer
	indexEnd := size - int64(binary.Size(end))
	if indexEnd < markSize {
		return nil, ErrUnfinished
	}
	if err := binary.Read(io.NewSectionReader(file, indexEnd, size-indexEnd), binary.BigEndian, &end); err != nil {
		return nil, unexpected(err)
	}
	indexStart := indexEnd - int64(end.IndexSize)
	switch {
	case end.Mark != mark:
		return nil, ErrUnfinished
	case indexStart < markSize:
		return nil, errors.New("its index lies outside the file")
	case end.IndexSize > maxIndex:
		return nil, fmt.Errorf("its index has %d bytes, and the limit is %d", end.IndexSize, maxIndex)
	}
	index, err := readJava(bufio.NewReaderSize(io.NewSectionReader(file, indexStart, indexEnd-indexStart), bufferSize))
	if err != nil {
		return nil, fmt.Errorf("its index: %w", err)
	}
	return logsOf(index, indexStart)
}

// logsOf takes the logs from an index, which must place them all before end.
func logsOf(index value, end int64) ([]Log, error) {
	var read fieldReader
	version, compression := read.number(index, "version"), read.text(index, "compressName")
	switch {
	case read.err != nil:
		return nil, read.err
	case version != formatVersion:
		return nil, fmt.Errorf("it is an IFile of version %d, and only version %d can be read", version, formatVersion)
	case compression != "none" && compression != "gz":
		return nil, fmt.Errorf("its compression is %q, and only \"none\" and \"gz\" can be read", compression)
	}
	var logs []Log
	for _, upload := range read.items(index, "logMetas") {
		uploaded := time.UnixMilli(read.number(upload, "uploadTimeStamp"))
		// A map's items are its keys and values in turn. Here each value lists one container's logs.
		byContainer := read.items(upload, "logMetas")
		for i := 1; i < len(byContainer); i += 2 {
			for _, entry := range read.itemsOf(byContainer[i], "list of logs") {
				log, err := logOf(entry, end)
				if err != nil {
					return nil, err
				}
				log.Uploaded, log.compressed = uploaded, compression == "gz"
				logs = append(logs, log)
			}
		}
	}
	if read.err != nil {
		return nil, read.err
	}
	return logs, nil
}

func logOf(entry value, end int64) (log Log, err error) {
	var read fieldReader
	log.Name, log.Size = read.text(entry, "fileName"), read.number(entry, "fileSize")
	log.start, log.storedSize = read.number(entry, "startIndex"), read.number(entry, "fileCompressedSize")
	log.Modified = time.UnixMilli(read.number(entry, "lastModifiedTime", "lastModificatedTime")) // the second in Hadoop 2
	container := read.text(entry, "containerId")
	if read.err != nil {
		return log, read.err
	}
	if min(log.Size, log.start, log.storedSize) < 0 || log.storedSize > end-log.start {
		return log, fmt.Errorf("%q of %s lies outside the file", log.Name, container)
	}
	log.Container, err = records.ParseContainerID(container)
	return log, err
}

// Open returns the log's bytes from offset on, out of the file that was indexed.
func (l Log) Open(file io.ReaderAt, offset int64) (io.Reader, error) {
	offset = min(max(offset, 0), l.Size)
	if offset == l.Size {
		return bytes.NewReader(nil), nil
	}
	if !l.compressed {
		skip := min(offset, l.storedSize)
		return &content{io.NewSectionReader(file, l.start+skip, l.storedSize-skip), l.Size - offset}, nil
	}
	// What Hadoop calls gz is zlib.
	inflated, err := zlib.NewReader(bufio.NewReaderSize(io.NewSectionReader(file, l.start, l.storedSize), bufferSize))
	if err != nil {
		return nil, unexpected(err)
	}
	whole := &content{inflated, l.Size}
	if _, err := io.CopyN(io.Discard, whole, offset); err != nil {
		return nil, err
	}
	return whole, nil
}

// content reads as many bytes as the index promises, or fails.
type content struct {
	reader    io.Reader
	remaining int64
}

func (c *content) Read(p []byte) (int, error) {
	if c.remaining == 0 {
		return 0, io.EOF
	}
	n, err := c.reader.Read(p[:min(int64(len(p)), c.remaining)])
	if c.remaining -= int64(n); c.remaining == 0 && errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, unexpected(err)
}

// ChecksumSuffix, after a node's HOST_PORT, names the file that ParseChecksum reads.
const ChecksumSuffix = "-checksum"

// ParseChecksum reads the note that a node keeps while it adds an upload to an IFile. Despite its
// name, that holds only the IFile's name and the size at which it last ended with an index, which is
// 0 if it never did. A note that is itself unfinished gives ErrUnfinished.
func ParseChecksum(note []byte) (file string, size int64, err error) {
	const lengthSize, sizeSize = 4, 8
	nameEnd := len(note) - sizeSize
	if nameEnd < lengthSize || int64(binary.BigEndian.Uint32(note)) != int64(nameEnd-lengthSize) {
		return "", 0, ErrUnfinished
	}
	return string(note[lengthSize:nameEnd]), int64(binary.BigEndian.Uint64(note[nameEnd:])), nil
}

// unexpected is for places where the data may not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
