package appmaster

import (
	"context"
	"errors"
	"io"
	"slices"

	"connectrpc.com/connect"

	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/records"
)

const (
	// maxWatches bounds the watches of all streams together.
	maxWatches = 100_000
	// newsBytes is the size from which the keys that one operation has deleted go on in another message,
	// since the client takes none over 4 MiB. entryOverhead is the most that encoding adds to a key.
	newsBytes     = 256 << 10
	entryOverhead = 10
)

// A watch is one subscription of a stream.
type watch struct {
	id      int32
	keys    kv.Range
	changes skeinpb.BeginWatch_Changes
	// after is the store's revision when the watch began.
	after int64
}

func (w watch) wants(change *kv.Entry) bool {
	unwanted := skeinpb.BeginWatch_DELETE
	if change.Deleted {
		unwanted = skeinpb.BeginWatch_PUT
	}
	return w.changes != unwanted && change.Revision > w.after && w.keys.Holds(change.Key)
}

// A watchStream serves one client's watches. A single goroutine answers its commands and sends its news, so
// no change comes before the answer that gives the watch its id.
type watchStream struct {
	calls   *storeCalls
	stream  *connect.BidiStream[skeinpb.WatchCommand, skeinpb.WatchNews]
	watcher *state.Watcher
	watches []watch
}

func (s *storeCalls) watch(ctx context.Context, stream *connect.BidiStream[skeinpb.WatchCommand, skeinpb.WatchNews]) error {
	watcher, err := s.state.Watch(ctx)
	if err != nil {
		return err
	}
	w := &watchStream{calls: s, stream: stream, watcher: watcher}
	defer func() {
		watcher.Close()
		s.watches.Add(-int32(len(w.watches)))
	}()
	commands, broken := w.receive(ctx)
	for err == nil {
		select {
		case command := <-commands:
			err = w.obey(command)
		case <-watcher.Woken():
			_, err = w.sendNews(ctx)
		case <-s.state.Ended():
			for sent := true; sent && err == nil; {
				sent, err = w.sendNews(ctx)
			}
			if err == nil {
				err = s.state.Unavailable()
			}
		case err = <-broken:
			if errors.Is(err, io.EOF) {
				return nil
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return withStoreCode(err)
}

// receive passes on the client's commands, and then the error that ends them. It stops with the call.
func (w *watchStream) receive(ctx context.Context) (<-chan *skeinpb.WatchCommand, <-chan error) {
	commands, broken := make(chan *skeinpb.WatchCommand), make(chan error, 1)
	go func() {
		for {
			command, err := w.stream.Receive()
			if err != nil {
				broken <- err
				return
			}
			select {
			case commands <- command:
			case <-ctx.Done():
				return
			}
		}
	}()
	return commands, broken
}

func (w *watchStream) obey(command *skeinpb.WatchCommand) error {
	switch begin, end := command.GetBegin(), command.GetEnd(); {
	case begin != nil:
		if w.calls.watches.Add(1) > maxWatches {
			w.calls.watches.Add(-1)
			return records.Refusal(records.ErrTooLarge, "the master has reached its limit of %d watches", maxWatches)
		}
		keys := kv.Range{Start: begin.GetStart(), End: begin.GetEnd(), UTF16: true}
		begun := watch{id: w.calls.watchesBegun.Add(1) - 1, keys: keys, changes: begin.GetChanges(), after: w.watcher.Add(keys)}
		w.watches = append(w.watches, begun)
		return w.stream.Send(&skeinpb.WatchNews{Kind: skeinpb.WatchNews_BEGUN, Watch: begun.id})
	case end != nil:
		if i := slices.IndexFunc(w.watches, func(each watch) bool { return each.id == end.GetWatch() }); i >= 0 {
			w.watcher.Remove(w.watches[i].keys)
			w.watches = slices.Delete(w.watches, i, i+1)
			w.calls.watches.Add(-1)
		}
		return w.stream.Send(&skeinpb.WatchNews{Kind: skeinpb.WatchNews_ENDED, Watch: end.GetWatch()})
	}
	return records.Refusal(records.ErrInvalid, "a command must begin a watch or end one")
}

// sendNews sends some of the changes that are waiting, an operation at a time, and reports whether there were any.
func (w *watchStream) sendNews(ctx context.Context) (bool, error) {
	changes, _, err := w.watcher.Next()
	for rest := changes; len(rest) > 0 && err == nil; {
		count := 1
		for count < len(rest) && rest[count].SameOperation(rest[0]) {
			count++
		}
		for i := 0; i < len(w.watches) && err == nil; i++ {
			err = w.sendOperation(ctx, w.watches[i], rest[:count])
		}
		rest = rest[count:]
	}
	return len(changes) > 0, err
}

// sendOperation tells one watch of a put, or of the keys that were deleted together.
func (w *watchStream) sendOperation(ctx context.Context, to watch, changes []*kv.Entry) error {
	kind := skeinpb.WatchNews_PUT
	if changes[0].Deleted {
		kind = skeinpb.WatchNews_DELETE
	}
	var wanted []*kv.Entry
	for _, change := range changes {
		if to.wants(change) {
			wanted = append(wanted, change)
		}
	}
	for len(wanted) > 0 {
		count := 0
		for size := 0; count < len(wanted) && size < newsBytes; count++ {
			size += len(wanted[count].Key) + entryOverhead
		}
		news := &skeinpb.WatchNews{Kind: kind, Watch: to.id, Entries: entriesOf(wanted[:count], kv.WithValues)}
		err := awaitReplyRoom(ctx, news)
		if err == nil {
			err = w.stream.Send(news)
		}
		if leaveReplyRoom(ctx); err != nil {
			return err
		}
		wanted = wanted[count:]
	}
	return nil
}
