// Package yarnfront makes the embedded cluster look like YARN to one application's masters, so that
// seeded tests can run the YARN transport under the embedded cluster's faults. It serves the calls of
// Hadoop's RPC that a master makes, in memory, and works under testing/synctest.
//
// It checks no login. The resource manager's web service is out of reach, and the nodes' know no container.
// It is no model of Hadoop: the conformance suite is what holds the transport to the real thing.
package yarnfront

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// These are Hadoop's default ports. The front refuses any other.
const schedulerPort, clientPort, nodePort, nodeWebPort = "8030", "8032", "8041", "8042"

// A Front lasts for all the attempts of an application. The zero value works.
type Front struct {
	// Fair names the queues as the Fair scheduler does, from which a master learns what is missing.
	Fair bool
	// NoOpportunistic refuses the ask with which a master tests for opportunistic containers.
	NoOpportunistic bool
	// LoseNodeReply, if set, says whether to hang up on a node's call once it has taken effect.
	LoseNodeReply func() bool

	mu         sync.Mutex
	containers map[records.ContainerID]*container
}

// Backend is the cluster behind a Front, as one attempt reaches it. After records.ErrUnavailable the
// front hangs up, and any other error becomes the exception that YARN has for it.
type Backend struct {
	Attempt records.AttemptID
	RM      transport.RM
	Master  transport.Master
	NM      transport.NM
}

// server answers one attempt's calls.
type server struct {
	*Front
	Backend
	// ctx is not that of a connection, because a call takes effect even if its caller has gone.
	ctx context.Context
}

// Serve returns the options of a client that reaches the backend as a YARN cluster. Calls that are
// under way end with ctx.
func (f *Front) Serve(ctx context.Context, backend Backend) rmclient.Options {
	s := server{f, backend, ctx}
	return rmclient.Options{
		Cluster: rmclient.YARN, User: "tester", Dial: s.dial,
		HadoopConf: map[string]string{"yarn.resourcemanager.hostname": "127.0.0.1"},
	}
}

func (s server) dial(_ context.Context, network, address string) (net.Conn, error) {
	var methods map[string]method
	var hungUp atomic.Bool
	_, port, _ := net.SplitHostPort(address) // An address with no port is refused below.
	switch port {
	case schedulerPort:
		methods = s.masterProtocol()
	case clientPort:
		methods = s.clientProtocol()
	case nodePort:
		methods = node{s, records.NodeID(address), &hungUp}.containerProtocol()
	case nodeWebPort:
		return answerNotFound(), nil
	default:
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	return ipctest.Connect(func(call ipctest.Call) {
		answer := methods[call.Method]
		if answer == nil {
			panic("yarnfront does not serve " + call.Method) // The transport would take an exception for an old Hadoop.
		}
		switch response, err := answer(call); {
		case errors.Is(err, records.ErrUnavailable) || s.ctx.Err() != nil || port == nodePort && s.LoseNodeReply != nil && s.LoseNodeReply():
			hungUp.Store(true)
			call.HangUp(nil)
		case err != nil:
			call.Throw(exceptionFor(err))
		default:
			call.Reply(response)
		}
	}), nil
}

// answerNotFound returns a connection that answers one HTTP request.
func answerNotFound() net.Conn {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if _, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
			_, _ = io.WriteString(server, "HTTP/1.0 404 Not Found\r\n\r\n") // The client may have gone.
		}
	}()
	return client
}

// A method answers one kind of call.
type method func(ipctest.Call) (proto.Message, error)

// decoding makes a method of a func that takes the decoded request.
func decoding[Request any, Pointer interface {
	*Request
	proto.Message
}](answer func(Pointer) (proto.Message, error)) method {
	return func(call ipctest.Call) (proto.Message, error) {
		request := Pointer(new(Request))
		if err := call.Decode(request); err != nil {
			return nil, err
		}
		return answer(request)
	}
}

// exceptions has YARN's class for each kind of error, and the words by which a client tells apart
// the causes of one class.
var exceptions = []struct {
	kind         error
	class, words string
}{
	{records.ErrNotRegistered, "ApplicationMasterNotRegisteredException", ""},
	{records.ErrAlreadyRegistered, "InvalidApplicationMasterRequestException", "already registered"},
	{records.ErrOutOfSync, "InvalidApplicationMasterRequestException", "Invalid responseId"},
	{records.ErrAttemptEnded, "ApplicationAttemptNotFoundException", "doesn't exist in ApplicationMasterService cache"},
	{records.ErrInvalidResource, "InvalidResourceRequestException", ""},
	{records.ErrInvalidContainer, "InvalidContainerException", ""},
	{records.ErrAlreadyStarted, "YarnException", "already is running on this node"},
	{records.ErrNotFound, "YarnException", "is not handled by this NodeManager"},
	{records.ErrDenied, "YarnException", "Unauthorized request"},
	{errors.ErrUnsupported, "YarnException", "cannot handle placement constraints"},
}

func exceptionFor(err error) (class, message string) {
	class, message = "YarnException", err.Error()
	for _, exception := range exceptions {
		if errors.Is(err, exception.kind) {
			class, message = exception.class, strings.TrimSpace(exception.words+" "+message)
			break
		}
	}
	return "org.apache.hadoop.yarn.exceptions." + class, message
}
