// Package driver serves skein.Driver, the service through which Skein's client submits applications and
// asks about the cluster. Skein's own driver is a Java program that the client starts.
//
// The status of an error decides the exception that a Python program sees, so each call uses Skein's:
// ValueError for what is wrong with an id or a queue's name, and DriverError for all else.
package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/footprint"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// A Driver keeps no state between calls, which may be concurrent.
type Driver struct {
	RM *rmclient.Client
	// Identity admits clients. Masters get it too, unless their spec has another.
	Identity rpc.Identity
	// Program is the bobbin program to ship. Empty means the running one.
	Program string
	// Restore, if set, is applied to a spec's scripts and variables. A program may have made them from
	// its own environment, which names stand-ins that no container must get.
	Restore *strings.Replacer
}

// Listen returns a listener that only this machine can reach.
func Listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// Serve answers calls until ctx ends.
func (d *Driver) Serve(ctx context.Context, listener net.Listener) error {
	calls := http.NewServeMux()
	add(calls, "ping", func(context.Context, *skeinpb.Empty) (*skeinpb.Empty, error) { return &skeinpb.Empty{}, nil })
	add(calls, "submit", d.submit)
	add(calls, "getStatus", d.getStatus)
	add(calls, "waitForStart", d.waitForStart)
	add(calls, "getApplications", d.getApplications)
	add(calls, "kill", d.kill)
	add(calls, "getLogs", d.getLogs)
	add(calls, "moveApplication", d.moveApplication)
	add(calls, "getNodes", d.getNodes)
	add(calls, "getQueue", d.getQueue)
	add(calls, "getChildQueues", d.getChildQueues)
	add(calls, "getAllQueues", d.getAllQueues)
	// Once the cluster has answered, its silence is waited out. So ask now, since the first call may be days away.
	var greeting sync.WaitGroup
	defer greeting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	greeting.Go(func() { _, _ = d.RM.Info(ctx) })
	logger := d.RM.Options().Logger
	logger.Info("the driver is listening", "address", listener.Addr())
	return rpc.Serve(ctx, listener, d.Identity, shrinkingWhenIdle(calls), logger)
}

// idleAfter is long enough that a program which polls does not have memory collected after each call.
const idleAfter = 2 * time.Second

// shrinkingWhenIdle gives back the memory of a burst of calls, which Go would keep for minutes. A driver
// is idle nearly all its life, and a machine may have one for each of its users.
func shrinkingWhenIdle(calls http.Handler) http.Handler {
	idle := time.AfterFunc(idleAfter, footprint.Shrink)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer idle.Reset(idleAfter)
		calls.ServeHTTP(w, r)
	})
}

// add makes every error that has no status an internal one. Were the cluster's outage reported as
// "unavailable", the client would drop the message, and say that it cannot reach the driver.
func add[In, Out any](calls *http.ServeMux, name string, call func(context.Context, *In) (*Out, error)) {
	rpc.Unary(calls, rpc.DriverService+name, func(ctx context.Context, in *In) (*Out, error) {
		out, err := call(ctx, in)
		if _, hasStatus := errors.AsType[*connect.Error](err); err != nil && !hasStatus {
			err = connect.NewError(connect.CodeInternal, errors.New(validText(err.Error())))
		}
		return out, err
	})
}

// invalidf returns an error that the client raises as ValueError.
func invalidf(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, errors.New(validText(fmt.Sprintf(format, args...))))
}

// validText is for text from outside, since a message cannot hold any that is not UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// actingFor runs work with a client that acts for a user, or with the driver's own if the name is empty.
// Such a client lasts for one call, since a gateway may serve any number of users over the months.
func (d *Driver) actingFor(ctx context.Context, user string, work func(*rmclient.Client) error) error {
	options := d.RM.Options()
	if user == "" || user == options.User {
		return work(d.RM)
	}
	// Only a client that has had an answer before takes silence for an outage, and waits it out.
	if _, err := d.RM.Info(ctx); errors.Is(err, records.ErrUnavailable) {
		return err
	}
	options.User = user
	rm, err := rmclient.New(options)
	if err != nil {
		return err
	}
	defer rm.Close()
	return work(rm)
}
