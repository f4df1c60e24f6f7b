package retry

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Silence is how long FirstAnswer lets one server say nothing before it asks another as well.
const Silence = 500 * time.Millisecond

// FirstAnswer asks a group of servers, of which at most one is active, and returns the index and
// the answer of the first that gives one. An error that unanswered accepts is no answer.
//
// It starts with the server at index first, and adds the next when that fails or is silent. So a
// frozen server costs half a second, and a slow one is still heard. While any is silent the others
// are asked again, since one of them may be about to take over. No server has two calls at once.
//
// Once every server has failed, the index is -1 and the error joins the last of each. Calls that
// are still under way are cancelled, and waited for.
func FirstAnswer[T any](ctx context.Context, servers, first int, unanswered func(error) bool, ask func(ctx context.Context, server int) (T, error)) (int, T, error) {
	type reply struct {
		server int
		value  T
		err    error
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies, busy, failures := make(chan reply, servers), make([]bool, servers), make([]error, servers)
	silence := time.NewTimer(Silence)
	defer silence.Stop()
	turn := 0
	askNext := func() {
		for range servers {
			server := (first + turn) % servers
			if turn++; !busy[server] {
				busy[server] = true
				calls.Go(func() {
					value, err := ask(ctx, server)
					replies <- reply{server, value, err}
				})
				break
			}
		}
		silence.Reset(Silence)
	}
	for askNext(); ; {
		select {
		case <-silence.C:
			askNext()
		case r := <-replies:
			if r.err == nil || !unanswered(r.err) {
				return r.server, r.value, r.err
			}
			busy[r.server], failures[r.server] = false, r.err
			if !slices.Contains(failures, nil) || ctx.Err() != nil {
				return -1, r.value, errors.Join(failures...)
			}
			if turn < servers {
				askNext()
			}
		}
	}
}
