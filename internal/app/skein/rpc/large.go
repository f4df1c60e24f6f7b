package rpc

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// A message is read whole into memory. A thousand containers may each put a large value at the same moment,
// so large calls take turns, and until its turn a call may send only streamWindow bytes.
const (
	smallMessageBytes = 16 << 10
	largeMessageRoom  = 2 * MaxMessageBytes
	// sendTime is how long a call that has its turn may take to send its message.
	sendTime = 30 * time.Second

	streamWindow = 64 << 10
	maxStreams   = 250
	// connectionWindow has room for every stream's, or those that wait would block the one that has its turn.
	connectionWindow = maxStreams * streamWindow
)

// room is shared by all of the process's calls, as its memory is.
var room = semaphore.NewWeighted(largeMessageRoom)

// inTurn passes on a call once there is room for its one message, whose length follows one byte of flags.
func inTurn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var prefix [5]byte
		n, _ := io.ReadFull(r.Body, prefix[:]) // The handler meets the same error, and answers it.
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(prefix[:n]), r.Body), r.Body}
		if size := int64(binary.BigEndian.Uint32(prefix[1:])); size > smallMessageBytes && size <= MaxMessageBytes {
			if room.Acquire(r.Context(), size) != nil {
				return // The caller has gone.
			}
			defer room.Release(size)
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(sendTime)) // This fails only if it has gone by now.
		}
		next.ServeHTTP(w, r)
	})
}
