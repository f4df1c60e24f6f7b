package kerberos

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"time"
)

// maxFileSize bounds a keytab, a ticket cache and a server's reply.
const maxFileSize = 16 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// fields reads the numbers and strings of keytabs and ticket caches. Once the data has run out it
// returns zeros, so that a caller need only check short at the end.
type fields struct {
	rest  []byte
	order binary.ByteOrder
	short bool
}

func bigEndian(data []byte) *fields { return &fields{rest: data, order: binary.BigEndian} }

func (f *fields) bytes(size uint32) []byte {
	if f.short = f.short || uint64(size) > uint64(len(f.rest)); f.short {
		return nil
	}
	taken := f.rest[:size:size]
	f.rest = f.rest[size:]
	return taken
}

func (f *fields) uint8() uint8 {
	if taken := f.bytes(1); !f.short {
		return taken[0]
	}
	return 0
}

func (f *fields) uint16() uint16 {
	if taken := f.bytes(2); !f.short {
		return f.order.Uint16(taken)
	}
	return 0
}

func (f *fields) uint32() uint32 {
	if taken := f.bytes(4); !f.short {
		return f.order.Uint32(taken)
	}
	return 0
}

// sized16 and sized32 read bytes that follow their length.
func (f *fields) sized16() []byte { return f.bytes(uint32(f.uint16())) }
func (f *fields) sized32() []byte { return f.bytes(f.uint32()) }

// time reads seconds since 1970, which have no sign and so last until 2106.
func (f *fields) time() time.Time { return time.Unix(int64(f.uint32()), 0) }

// seconds reads a duration, which may be negative.
func (f *fields) seconds() time.Duration { return time.Duration(int32(f.uint32())) * time.Second }

// repeat calls read count times, or until the data runs out.
func (f *fields) repeat(count uint32, read func()) {
	for ; count > 0 && !f.short; count-- {
		read()
	}
}

func appendSized16(data, field []byte) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(field))), field...)
}

func appendSized32(data, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
}

// readSized32 reads a message that follows its length in a stream. The length leaves out extra bytes.
func readSized32(stream io.Reader, extra uint32) ([]byte, error) {
	var size uint32
	if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFileSize {
		return nil, fmt.Errorf("the reply is over %d MiB", maxFileSize>>20)
	}
	message := make([]byte, size+extra)
	_, err := io.ReadFull(stream, message)
	return message, err
}
