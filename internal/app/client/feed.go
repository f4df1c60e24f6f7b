package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// batchBytes bounds the inputs of one call, with a newline for each. JSON can take six bytes to write one.
const batchBytes = api.MaxBodyBytes/6 - 1024

// A Feed adds any number of tasks to a queue, in as many calls as that takes.
type Feed struct {
	Service string
	// Key, if set, makes a repeat add no input twice, however the inputs are split into calls that time.
	Key string
	// Added hears of each call's tasks, in order, once they are durable.
	Added func(tasks api.Enqueued, inputs []string) error
}

// A FeedError says how far a feed had got when it failed.
type FeedError struct {
	// Added counts the tasks that are known to be in the queue, and InDoubt those of a call that got no answer.
	Added, InDoubt int
	Err            error
}

func (e *FeedError) Error() string { return e.Err.Error() }
func (e *FeedError) Unwrap() error { return e.Err }

var errOtherInputs = errors.New("the key has been used with other inputs")

// Feed adds inputs as they come: each call takes those that have arrived during the one before. It reads
// them on a goroutine of its own, which it may leave waiting for the next. Its error is a *FeedError.
func (c *Client) Feed(ctx context.Context, feed Feed, inputs iter.Seq2[string, error]) (added int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &feeder{Feed: feed, client: c, arrivals: gather(ctx, inputs)}
	for err == nil {
		if err = f.fill(ctx, 1); len(f.pending) == 0 {
			break
		}
		err = f.send(ctx)
	}
	if err != nil {
		return f.added, &FeedError{Added: f.added, InDoubt: f.inDoubt, Err: err}
	}
	return f.added, nil
}

type feeder struct {
	Feed
	client   *Client
	arrivals <-chan arrival
	// pending has arrived and not been added. If unreadable is set, nothing will follow it.
	pending    []string
	unreadable error

	added, inDoubt int
}

// fill waits until so many inputs are pending, or there are no more.
func (f *feeder) fill(ctx context.Context, count int) error {
	for len(f.pending) < count {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case next, more := <-f.arrivals:
			if !more {
				return f.unreadable
			}
			f.pending, f.unreadable = append(f.pending, next.inputs...), next.err
		}
	}
	return nil
}

// send adds the first of the pending inputs. With a key, each call's idempotency key comes from the place of
// its first input. If an earlier feed ended its call from that place elsewhere, this one follows suit.
func (f *feeder) send(ctx context.Context) error {
	key := ""
	if f.Key != "" {
		key = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", f.Service, f.added, f.Key)))
	}
	err := f.call(ctx, key, fitting(f.pending))
	if key == "" || !errors.Is(err, records.ErrInvalid) {
		return err
	}
	earlier, lookErr := f.client.Enqueued(ctx, key)
	if errors.Is(lookErr, records.ErrNotFound) {
		return err // The refusal had another cause.
	} else if lookErr != nil {
		return lookErr
	}
	if err := f.fill(ctx, earlier.Count); err != nil {
		return err
	}
	if len(f.pending) < earlier.Count || fitting(f.pending) < earlier.Count {
		return errOtherInputs
	}
	if err = f.call(ctx, key, earlier.Count); errors.Is(err, records.ErrInvalid) {
		return errOtherInputs
	}
	return err
}

func (f *feeder) call(ctx context.Context, key string, count int) error {
	inputs := f.pending[:count]
	tasks, err := f.client.Enqueue(ctx, f.Service, api.Enqueue{Inputs: inputs}, key)
	if err != nil {
		if errors.Is(err, ErrNoMaster) || errors.Is(err, ErrEnded) || ctx.Err() != nil {
			f.inDoubt = count
		}
		return err
	}
	f.pending, f.added = f.pending[count:], f.added+count
	return f.Added(tasks, inputs)
}

// fitting counts the inputs, from the first on, that one call can take.
func fitting(inputs []string) int {
	size := 0
	for i, input := range inputs {
		if size += len(input) + 1; size > batchBytes && i > 0 {
			return i
		}
	}
	return len(inputs)
}

// An arrival is some inputs and, if it is the last, perhaps the reason why no more can be read.
type arrival struct {
	inputs []string
	err    error
}

// gather reads ahead by about one call's worth, and offers all that it has whenever the receiver is ready.
func gather(ctx context.Context, inputs iter.Seq2[string, error]) <-chan arrival {
	singles, gathered := make(chan string, 64), make(chan arrival)
	var unreadable error // It is set before singles is closed.
	go func() {
		defer close(singles)
		for input, err := range inputs {
			if unreadable = err; err != nil {
				return
			}
			select {
			case singles <- input:
			case <-ctx.Done():
				return
			}
		}
	}()
	go func() {
		var next arrival
		for size, more := 0, true; more || len(next.inputs) > 0 || next.err != nil; {
			from, to := singles, gathered
			if !more || size >= batchBytes-batchBytes/8 {
				from = nil
			}
			if len(next.inputs) == 0 && next.err == nil || from != nil && len(singles) > 0 {
				to = nil
			}
			var input string
			select {
			case input, more = <-from:
				if more {
					next.inputs, size = append(next.inputs, input), size+len(input)+1
				} else {
					next.err = unreadable
				}
			case to <- next:
				next, size = arrival{}, 0
			case <-ctx.Done():
				return
			}
		}
		close(gathered)
	}()
	return gathered
}
