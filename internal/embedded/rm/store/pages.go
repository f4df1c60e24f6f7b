package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
)

// bbolt trusts its file. A wrong offset makes it read outside the file, and a page that points to
// itself overflows its stack, and no caller can recover from that. If the newer of its two headers
// is damaged, it silently goes back to the older, and so loses the last write. Its own check has
// the same weaknesses. So this file follows every offset and page number before bbolt does.

// These are the parts of bbolt's file format that say where other parts are.
type (
	pageHeader struct {
		ID           uint64
		Kind, Count  uint16
		FurtherPages uint32
	}
	fileHeader struct {
		Magic, Version, PageSize, Flags              uint32
		Root                                         bucketHeader
		FreeList, PageCount, Transaction, HeaderHash uint64
	}
	// A small bucket has no root. Its one page then follows this header.
	bucketHeader struct{ Root, Sequence uint64 }
	branchEntry  struct {
		Offset, KeySize uint32
		Child           uint64
	}
	leafEntry struct{ Flags, Offset, KeySize, ValueSize uint32 }
)

const (
	branchPage, leafPage, freeListPage = 0x01, 0x02, 0x10
	holdsBucket                        = 0x01
	// entrySize is the size of a page's header, of a bucket's, and of either kind of entry.
	entrySize      = 16
	fileHeaderSize = 64
)

var errOutOfBounds = errors.New("it is cut short, or an offset in it is wrong")

// decodeAt returns the structure at an offset. bbolt writes in the machine's byte order.
func decodeAt[T any](data []byte, offset uint64) (value T, err error) {
	if _, err := binary.Decode(data[min(offset, uint64(len(data))):], binary.NativeEndian, &value); err != nil {
		return value, errOutOfBounds
	}
	return value, nil
}

func readFileHeader(data []byte, page uint64) (fileHeader, error) {
	header, err := decodeAt[fileHeader](data, page+entrySize)
	if err != nil {
		return header, err
	}
	hash := fnv.New64a()
	hash.Write(data[page+entrySize:][:fileHeaderSize-8])
	if hash.Sum64() != header.HeaderHash {
		return header, errors.New("a header does not match its checksum")
	}
	return header, nil
}

// checkPages returns an error unless it is safe for bbolt to read this file.
func checkPages(data []byte) error {
	header, err := readFileHeader(data, 0)
	if err != nil {
		return err
	}
	pageSize := uint64(header.PageSize)
	if other, err := readFileHeader(data, pageSize); err != nil {
		return err
	} else if other.Transaction > header.Transaction {
		header = other
	}
	if uint64(len(data)) < header.PageCount*pageSize {
		return fmt.Errorf("it is cut short: it has %d bytes of %d", len(data), header.PageCount*pageSize)
	}
	w := pageWalk{data: data, pageSize: pageSize, seen: make([]bool, header.PageCount)}
	if err := w.freeList(header.FreeList); err != nil {
		return err
	}
	return w.tree(header.Root.Root)
}

type pageWalk struct {
	data     []byte
	pageSize uint64
	seen     []bool
}

// see checks that a page exists, is not one of the two headers, and has no other use.
func (w pageWalk) see(id uint64) error {
	if id < 2 || id >= uint64(len(w.seen)) || w.seen[id] {
		return fmt.Errorf("it refers wrongly to page %d", id)
	}
	w.seen[id] = true
	return nil
}

// page returns a page's bytes, with those of the further pages that it fills.
func (w pageWalk) page(id uint64) (header pageHeader, page []byte, err error) {
	if err := w.see(id); err != nil {
		return header, nil, err
	}
	if header, err = decodeAt[pageHeader](w.data, id*w.pageSize); err != nil {
		return header, nil, err
	}
	if header.ID != id {
		return header, nil, fmt.Errorf("page %d was overwritten", id)
	}
	end := id + 1 + uint64(header.FurtherPages)
	for further := id + 1; further < end; further++ {
		if err := w.see(further); err != nil {
			return header, nil, err
		}
	}
	return header, w.data[id*w.pageSize : end*w.pageSize], nil
}

func (w pageWalk) freeList(id uint64) error {
	header, page, err := w.page(id)
	if err != nil {
		return err
	}
	if header.Kind != freeListPage {
		return fmt.Errorf("page %d was overwritten", id)
	}
	count, offset := uint64(header.Count), uint64(entrySize)
	if count == math.MaxUint16 { // The list is longer than that, and begins with its length.
		count, offset = binary.NativeEndian.Uint64(page[offset:]), offset+8
	}
	for i := range count {
		free, err := decodeAt[uint64](page, offset+8*i)
		if err == nil {
			err = w.see(free)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w pageWalk) tree(id uint64) error {
	header, page, err := w.page(id)
	if err != nil {
		return err
	}
	if header.Kind != branchPage || header.Count == 0 {
		return w.leaf(page)
	}
	for i := range uint64(header.Count) {
		at := entrySize * (i + 1)
		entry, err := decodeAt[branchEntry](page, at)
		if err != nil || at+uint64(entry.Offset)+uint64(entry.KeySize) > uint64(len(page)) {
			return errOutOfBounds
		}
		if err := w.tree(entry.Child); err != nil {
			return err
		}
	}
	return nil
}

func (w pageWalk) leaf(page []byte) error {
	header, err := decodeAt[pageHeader](page, 0)
	if err != nil || header.Kind != leafPage {
		return errors.New("a page of records was overwritten")
	}
	var previous []byte
	for i := range uint64(header.Count) {
		at := entrySize * (i + 1)
		entry, err := decodeAt[leafEntry](page, at)
		key := at + uint64(entry.Offset)
		value := key + uint64(entry.KeySize)
		end := value + uint64(entry.ValueSize)
		if err != nil || end > uint64(len(page)) {
			return errOutOfBounds
		}
		if bytes.Compare(previous, page[key:value]) >= 0 {
			return errors.New("its keys are out of order")
		}
		previous = page[key:value]
		if entry.Flags&holdsBucket != 0 {
			if err := w.bucket(page[value:end]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w pageWalk) bucket(value []byte) error {
	switch header, err := decodeAt[bucketHeader](value, 0); {
	case err != nil:
		return err
	case header.Root == 0:
		return w.leaf(value[entrySize:])
	default:
		return w.tree(header.Root)
	}
}
