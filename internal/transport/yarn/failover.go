// Package yarn is the transport to Apache Hadoop YARN. It converts the types of package records to
// Hadoop's RPC messages and back, finds the active resource manager where there are several, and
// turns Java's exceptions into the errors of package records.
package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const (
	clientProtocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	masterProtocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	nodeProtocol   = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"

	// callTimeout is how long a server may say nothing before it is taken for dead.
	callTimeout = time.Minute
)

// failover calls whichever of a cluster's resource managers is active. It can try one after another
// because every call of YARN's client and master protocols that Bobbin makes is safe to repeat.
type failover struct {
	site      site.Config
	addresses []string
	clients   []*ipc.Client
	active    atomic.Int32 // the last to answer
}

func newFailover(config site.Config, protocol string, addresses []string, connect func(ctx context.Context, address string) (net.Conn, error)) *failover {
	f := &failover{site: config, addresses: addresses}
	for _, address := range addresses {
		f.clients = append(f.clients, ipc.NewClient(protocol, func(ctx context.Context) (net.Conn, error) { return connect(ctx, address) }))
	}
	return f
}

// call tries the resource managers in turn until one answers, or all have failed for RetryFor.
func (f *failover) call(ctx context.Context, method string, request, response proto.Message) error {
	var answered, logged bool
	var last error
	err := retry.Policy{
		// The first pause is 25 to 50 ms, and the longest 1 to 2 s.
		First: 37500 * time.Microsecond, Longest: 1500 * time.Millisecond, Jitter: 1.0 / 3,
		For:   cmp.Or(f.site.RetryFor, site.DefaultRetryFor),
		While: func(error) bool { return !answered },
	}.Do(ctx, func() error {
		if answered, last = f.round(ctx, method, request, response); !answered && !logged {
			logged = true
			f.site.Logger.Debug("no resource manager answers; retrying", "call", method, "error", last)
		}
		return last
	})
	switch {
	case answered:
		return err
	case ctx.Err() != nil:
		return fmt.Errorf("%w while the resource manager was %w: %w", context.Cause(ctx), records.ErrUnavailable, last)
	}
	return fmt.Errorf("the resource manager is %w: %w", records.ErrUnavailable, err)
}

// round tries each resource manager once, starting with the last to answer. If none answers, err
// joins the errors of all.
func (f *failover) round(ctx context.Context, method string, request, response proto.Message) (answered bool, err error) {
	var faults []error
	first := int(f.active.Load())
	for offset := range f.clients {
		index := (first + offset) % len(f.clients)
		err := callWithin(ctx, callTimeout, f.clients[index], method, request, response)
		switch {
		case err != nil && ctx.Err() != nil:
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				// This server may be frozen. The next call starts with another, or it would time
				// out here too.
				f.active.Store(int32((index + 1) % len(f.clients)))
			}
			return true, ctx.Err()
		case !isTransient(err):
			f.active.Store(int32(index))
			return true, translate(err)
		}
		faults = append(faults, fmt.Errorf("%s: %w", f.addresses[index], err))
	}
	return false, errors.Join(faults...)
}

var errNoAnswer = errors.New("no answer")

// callWithin makes one call with a time limit. It reports the limit as errNoAnswer, so that callers
// do not mistake it for the end of their own context.
func callWithin(ctx context.Context, limit time.Duration, client *ipc.Client, method string, request, response proto.Message) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := client.Call(limited, method, request, response)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("%w in time", errNoAnswer)
	}
	return err
}

func (f *failover) reconnect() {
	for _, client := range f.clients {
		client.Reconnect()
	}
}

func (f *failover) close() error {
	var errs []error
	for _, client := range f.clients {
		errs = append(errs, client.Close())
	}
	return errors.Join(errs...)
}

// poll calls check until it reports true or fails, to wait for a change that YARN does not announce.
// The pause is a tenth of the time waited so far, from 20 ms to half a second. So a short wait ends
// promptly, and a long one costs the resource manager two calls a second.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for began := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := clock.Sleep(ctx, min(max(time.Since(began)/10, 20*time.Millisecond), 500*time.Millisecond)); err != nil {
			return err
		}
	}
}
