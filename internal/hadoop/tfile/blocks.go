package tfile

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	magic         = "\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"
	formatVersion = 1
	dataIndexName = "data:BCFile.index"
)

// A trailer ends the file.
type trailer struct {
	MetaIndex    int64
	Major, Minor uint16
	Magic        [len(magic)]byte
}

// A block is a part of the file that is compressed by itself.
type block struct {
	compression           string
	offset, size, rawSize int64
}

func (b block) open(file io.ReaderAt) (*cursor, error) {
	section := io.NewSectionReader(file, b.offset, b.size)
	buffer := bufio.NewReaderSize(section, int(min(b.size, bufferSize)))
	switch b.compression {
	case "none":
		return &cursor{buffer: buffer, plain: section, size: min(b.size, b.rawSize)}, nil
	case "gz": // zlib, despite the name
		content, err := zlib.NewReader(buffer)
		if err != nil {
			return nil, err
		}
		return &cursor{buffer: bufio.NewReader(content), size: b.rawSize}, nil
	}
	return nil, fmt.Errorf("%w: its compression is %q, and only \"none\" and \"gz\" can be read", ErrUnsupported, b.compression)
}

// readBlock reads a block's place, which must lie within the file.
func readBlock(r io.Reader, compression string, fileSize int64) (block, error) {
	b := block{compression: compression}
	for _, field := range []*int64{&b.offset, &b.size, &b.rawSize} {
		var err error
		if *field, err = readVLong(r); err != nil {
			return b, unexpected(err)
		}
	}
	if min(b.offset, b.size, b.rawSize) < 0 || b.size > fileSize-b.offset {
		return b, fmt.Errorf("a block of %d bytes at %d lies outside the file", b.size, b.offset)
	}
	return b, nil
}

// dataBlocks follows the trailer to the list of meta blocks, and that to the
// list of the blocks that hold records.
func dataBlocks(file io.ReaderAt, size int64) ([]block, error) {
	var end trailer
	start := size - int64(binary.Size(end))
	if start >= 0 {
		if err := binary.Read(io.NewSectionReader(file, start, size-start), binary.BigEndian, &end); err != nil {
			return nil, err
		}
	}
	switch {
	case string(end.Magic[:]) != magic:
		return nil, fmt.Errorf("%w: it is not a TFile, or is cut short", ErrUnsupported)
	case end.Major != formatVersion:
		return nil, fmt.Errorf("%w: it is a TFile of version %d.%d", ErrUnsupported, end.Major, end.Minor)
	case end.MetaIndex < 0 || end.MetaIndex > start:
		return nil, errors.New("its index lies outside the file")
	}
	index, err := findDataIndex(bufio.NewReader(io.NewSectionReader(file, end.MetaIndex, start-end.MetaIndex)), size)
	if err != nil {
		return nil, err
	}
	content, err := index.open(file)
	if err != nil {
		return nil, err
	}
	return readDataIndex(content, size)
}

func findDataIndex(metaIndex io.Reader, fileSize int64) (block, error) {
	count, err := readVLong(metaIndex)
	if err != nil {
		return block{}, unexpected(err)
	}
	for range count {
		name, nameErr := readString(metaIndex)
		compression, compressionErr := readString(metaIndex)
		b, blockErr := readBlock(metaIndex, compression, fileSize)
		if err := cmp.Or(nameErr, compressionErr, blockErr); err != nil || name == dataIndexName {
			return b, unexpected(err)
		}
	}
	return block{}, errors.New("it has no index of blocks")
}

func readDataIndex(index io.Reader, fileSize int64) ([]block, error) {
	compression, compressionErr := readString(index)
	count, countErr := readVLong(index)
	if err := cmp.Or(compressionErr, countErr); err != nil {
		return nil, unexpected(err)
	}
	var blocks []block
	var end int64
	for range count {
		b, err := readBlock(index, compression, fileSize)
		if err != nil {
			return nil, err
		}
		// Refusing empty or overlapping blocks keeps a damaged index from listing more than the
		// file could hold.
		if b.offset < end || b.size == 0 {
			return nil, errors.New("its blocks overlap")
		}
		blocks, end = append(blocks, b), b.offset+b.size
	}
	return blocks, nil
}
