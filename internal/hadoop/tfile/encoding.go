package tfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const bufferSize = 64 << 10

// A cursor reads the content of one block, and knows its place.
type cursor struct {
	buffer *bufio.Reader
	// plain is the block itself if it is not compressed, and then skips are seeks.
	plain          *io.SectionReader
	position, size int64
}

func (c *cursor) Read(p []byte) (int, error) {
	if c.position == c.size {
		return 0, io.EOF
	}
	n, err := c.buffer.Read(p[:min(int64(len(p)), c.size-c.position)])
	c.position += int64(n)
	if c.position == c.size {
		return n, nil
	}
	return n, unexpected(err)
}

func (c *cursor) skip(n int64) error {
	if n < 0 || n > c.size-c.position {
		return io.ErrUnexpectedEOF
	}
	if c.plain == nil || n <= int64(c.buffer.Buffered()) {
		_, err := io.CopyN(io.Discard, c, n)
		return unexpected(err)
	}
	c.position += n
	c.buffer.Reset(c.plain)
	_, err := c.plain.Seek(c.position, io.SeekStart)
	return err
}

// A value reads a record's value, which is stored in chunks. Each chunk starts with its length,
// which is negated in all but the last.
type value struct {
	block     *cursor
	remaining int64 // in this chunk
	last      bool
	position  int64
}

// advance moves to the next unread byte, or returns io.EOF.
func (v *value) advance() error {
	for v.remaining == 0 {
		if v.last {
			return io.EOF
		}
		length, err := readVLong(v.block)
		if err != nil {
			return unexpected(err)
		}
		v.last, v.remaining = length >= 0, max(length, -length)
		if v.remaining < 0 {
			return fmt.Errorf("a chunk's length is %d", length)
		}
	}
	return nil
}

func (v *value) Read(p []byte) (int, error) {
	if err := v.advance(); err != nil {
		return 0, err
	}
	n, err := v.block.Read(p[:min(int64(len(p)), v.remaining)])
	v.remaining -= int64(n)
	v.position += int64(n)
	return n, unexpected(err)
}

func (v *value) skip(n int64) error {
	for n > 0 {
		if err := v.advance(); err != nil {
			return unexpected(err)
		}
		step := min(n, v.remaining)
		if err := v.block.skip(step); err != nil {
			return err
		}
		v.remaining -= step
		v.position += step
		n -= step
	}
	return nil
}

// drain passes over the rest of the value.
func (v *value) drain() error {
	for {
		if err := v.advance(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := v.skip(v.remaining); err != nil {
			return err
		}
	}
}

// readVLong reads TFile's own variable-length integer, which is neither
// protobuf's nor that of Hadoop's Writables. The first byte holds a small
// number, or the top bits of a larger one, or the length of the largest.
func readVLong(r io.Reader) (int64, error) {
	var scratch [8]byte
	if _, err := io.ReadFull(r, scratch[:1]); err != nil {
		return 0, err
	}
	var top, more int64
	switch first := int64(int8(scratch[0])); {
	case first >= -32:
		return first, nil
	case first >= -72:
		top, more = first+52, 1
	case first >= -104:
		top, more = first+88, 2
	case first >= -120:
		top, more = first+112, 3
	case first >= -125:
		more = first + 129
	default:
		return 0, fmt.Errorf("no integer starts with the byte %#x", scratch[0])
	}
	if _, err := io.ReadFull(r, scratch[:more]); err != nil {
		return 0, unexpected(err)
	}
	if more > 3 && scratch[0] >= 0x80 {
		top = -1
	}
	for _, b := range scratch[:more] {
		top = top<<8 | int64(b)
	}
	return top, nil
}

// readString reads bytes led by their length as a VLong.
func readString(r io.Reader) (string, error) {
	const maxLength = 64 << 10 // the format's limit on keys
	length, err := readVLong(r)
	if err != nil {
		return "", err
	}
	if length < 0 || length > maxLength {
		return "", fmt.Errorf("a name's length is %d", length)
	}
	return readText(r, length)
}

// readUTF reads bytes led by their length in 16 bits, as Java's DataOutput writes them.
func readUTF(r io.Reader) (string, error) {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return "", err
	}
	return readText(r, int64(length))
}

func readText(r io.Reader, length int64) (string, error) {
	text := make([]byte, length)
	_, err := io.ReadFull(r, text)
	return string(text), unexpected(err)
}

// unexpected is for places where the data may not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
