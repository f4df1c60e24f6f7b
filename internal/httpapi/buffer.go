package httpapi

import (
	"bytes"
	"sync"
)

// maxPooled keeps one huge body from holding its memory for as long as the pool is in use.
const maxPooled = 1 << 20

// buffers hold JSON on its way to or from the network, which would otherwise be a fifth of the
// garbage that granting containers makes.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrowBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooled {
		buffer.Reset()
		buffers.Put(buffer)
	}
}
