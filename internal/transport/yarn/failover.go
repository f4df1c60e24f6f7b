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
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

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

// failover calls whichever of a cluster's resource managers is active. It can ask several at once
// because every call of YARN's client and master protocols that Bobbin makes is safe to repeat.
type failover struct {
	server    retry.Server
	addresses []string
	clients   []*ipc.Client
	active    atomic.Int32 // the last to answer
}

func (r *rm) newFailover(protocol string, addresses []string, connect func(ctx context.Context, address string) (net.Conn, error)) *failover {
	f := &failover{addresses: addresses, server: retry.Server{
		Name: "the resource manager at " + strings.Join(addresses, " or "),
		Policy: retry.Policy{
			// The first pause is 25 to 50 ms, and the longest 1 to 2 s.
			First: 37500 * time.Microsecond, Longest: 1500 * time.Millisecond, Jitter: 1.0 / 3,
			For: cmp.Or(r.site.RetryFor, site.DefaultRetryFor), While: retry.Is(records.ErrUnavailable),
		},
		OutageFor: r.site.RetryOutageFor, Logger: r.site.Logger,
		IsOutage: func(ctx context.Context, err error) bool {
			_, saidNotReady := errors.AsType[*ipc.RemoteError](err)
			return saidNotReady || r.isFailingOver(ctx)
		},
	}}
	for _, address := range addresses {
		f.clients = append(f.clients, ipc.NewClient(protocol, func(ctx context.Context) (net.Conn, error) { return connect(ctx, address) }))
	}
	return f
}

// call asks the resource managers until one answers, or the time for retries has passed.
func (f *failover) call(ctx context.Context, method string, request, response proto.Message) error {
	return f.server.Do(ctx, func() error { return f.round(ctx, method, request, response) })
}

// round asks each resource manager, starting with the last to answer. If none answers, the error
// matches records.ErrUnavailable, and has the errors of all.
func (f *failover) round(ctx context.Context, method string, request, response proto.Message) error {
	first, replyType := int(f.active.Load()), response.ProtoReflect().Type()
	index, reply, err := retry.FirstAnswer(ctx, len(f.clients), first, isTransient, func(ctx context.Context, index int) (proto.Message, error) {
		reply := response
		if index != first { // Calls that run at once cannot share a message.
			reply = replyType.New().Interface()
		}
		err := callWithin(ctx, callTimeout, f.clients[index], method, request, reply)
		if isTransient(err) {
			err = fmt.Errorf("%s: %w", f.addresses[index], err)
		}
		return reply, err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case index < 0:
		return fmt.Errorf("the resource manager is %w: %w", records.ErrUnavailable, err)
	case err == nil && index != first:
		proto.Reset(response)
		proto.Merge(response, reply)
	}
	f.active.Store(int32(index))
	return translate(err)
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
