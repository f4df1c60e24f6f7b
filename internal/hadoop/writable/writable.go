// Package writable encodes the variable-length integers and byte strings of Hadoop's Writable
// serialisation, which are not protobuf's.
//
// A number from -112 to 127 is one byte. Otherwise the first byte gives the sign and how many
// big-endian bytes follow: -113 to -120 for one to eight bytes of a positive number, -121 to -128
// for the complement of a negative one.
package writable

import (
	"io"
	"math/bits"
)

const (
	positiveBase = -112
	negativeBase = -120
)

// AppendInt appends a variable-length integer.
func AppendInt(out []byte, n int64) []byte {
	if n >= positiveBase && n <= 127 {
		return append(out, byte(n))
	}
	base := positiveBase
	if n < 0 {
		base, n = negativeBase, ^n
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	out = append(out, byte(base-size))
	for i := size - 1; i >= 0; i-- {
		out = append(out, byte(n>>(8*i)))
	}
	return out
}

// AppendBytes appends a length and that many bytes, which is also the form of Hadoop's Text.
func AppendBytes(out, value []byte) []byte {
	return append(AppendInt(out, int64(len(value))), value...)
}

// Decoder reads values from a buffer. After the first failure every read gives a zero value, so
// callers check Err once.
type Decoder struct {
	rest []byte
	err  error
}

// NewDecoder returns a decoder over data.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: data} }

// Err returns the first failure.
func (d *Decoder) Err() error { return d.err }

// Int reads a variable-length integer.
func (d *Decoder) Int() int64 {
	head := d.take(1)
	if head == nil {
		return 0
	}
	first := int64(int8(head[0]))
	if first >= positiveBase {
		return first
	}
	size, flip := positiveBase-first, int64(0)
	if first < negativeBase {
		size, flip = negativeBase-first, -1
	}
	var n int64
	for _, b := range d.take(int(size)) {
		n = n<<8 | int64(b)
	}
	return n ^ flip
}

// Length reads a count or a size, and fails if the rest of the buffer could not hold that many.
func (d *Decoder) Length() int {
	n := d.Int()
	if d.err != nil || n < 0 || n > int64(len(d.rest)) {
		d.err = io.ErrUnexpectedEOF
		return 0
	}
	return int(n)
}

// Bytes reads a length and that many bytes, without copying them.
func (d *Decoder) Bytes() []byte { return d.take(d.Length()) }

func (d *Decoder) take(n int) []byte {
	if d.err != nil || n > len(d.rest) {
		d.err = io.ErrUnexpectedEOF
		return nil
	}
	if n == 0 {
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}
