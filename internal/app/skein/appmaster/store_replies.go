package appmaster

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"
)

// Each reply is encoded into memory of its own. A thousand containers may ask for one large value at the same
// moment, so large replies take turns.
const (
	smallReplyBytes = 16 << 10
	maxReplyBytes   = 32 << 20
	// replyTime is how long a caller may take to read a large reply. After that its call fails, so that it
	// cannot hold up the others.
	replyTime = 30 * time.Second
)

// A replyPlace is one call's share of the room for large replies.
type replyPlace struct {
	room     *semaphore.Weighted
	response *http.ResponseController
	bytes    int64
}

type replyPlaceKey struct{}

// withReplyRoom lets a call use awaitReplyRoom, and frees its room once the reply has been written.
func (s *storeCalls) withReplyRoom(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		place := &replyPlace{room: s.replyRoom, response: http.NewResponseController(w)}
		defer place.leave()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), replyPlaceKey{}, place)))
	})
}

// awaitReplyRoom returns once a message may be sent.
func awaitReplyRoom(ctx context.Context, message proto.Message) error {
	size := min(int64(proto.Size(message)), maxReplyBytes)
	if size <= smallReplyBytes {
		return nil
	}
	place := ctx.Value(replyPlaceKey{}).(*replyPlace)
	if err := place.room.Acquire(ctx, size); err != nil {
		return err
	}
	place.bytes = size
	return place.response.SetWriteDeadline(time.Now().Add(replyTime))
}

// leaveReplyRoom is for a stream, which goes on after it has sent a message.
func leaveReplyRoom(ctx context.Context) { ctx.Value(replyPlaceKey{}).(*replyPlace).leave() }

func (p *replyPlace) leave() {
	if p.bytes > 0 {
		p.room.Release(p.bytes)
		p.bytes = 0
		_ = p.response.SetWriteDeadline(time.Time{}) // This fails only if the call is over.
	}
}
