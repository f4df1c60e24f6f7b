package yarn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/weblogs"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// nodeDialTimeout is short, because nmclient retries. Once a node has accepted the connection, it
// has callTimeout to answer.
const nodeDialTimeout = 2 * time.Second

type nm struct {
	login *login.Login
	web   lazyWeb
	logs  weblogs.Client

	config site.Config
	// release is the cluster's release of Hadoop, once it was needed, and if it could be learnt.
	release      string
	learnRelease sync.Once

	mu      sync.Mutex
	tokens  map[records.NodeID]records.Token
	clients map[records.NodeID]*ipc.Client // nil once closed
}

// NewNM returns a client of the cluster's node managers.
func NewNM(config site.Config) transport.NM {
	original, dial := config, config.Dial
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, nodeDialTimeout)
		defer cancel()
		return dial(ctx, network, address)
	}
	n := &nm{
		config:  original,
		login:   login.New(config.Login()),
		tokens:  make(map[records.NodeID]records.Token),
		clients: make(map[records.NodeID]*ipc.Client),
	}
	n.web.login = n.login
	n.logs = weblogs.Client{HTTP: &n.web, HTTPS: conf.Conf(config.HadoopConf).HTTPS()}
	return n
}

func (n *nm) SetToken(token records.NodeToken) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tokens[token.Node] = token.Token
	if client := n.clients[token.Node]; client != nil {
		client.Reconnect()
	}
}

func (n *nm) client(node records.NodeID) (*ipc.Client, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.clients == nil:
		return nil, ipc.ErrClosed
	case n.tokens[node].IsZero():
		return nil, fmt.Errorf("%w: the resource manager has issued no token for node %s", records.ErrDenied, node)
	case n.clients[node] == nil:
		n.clients[node] = ipc.NewClient(nodeProtocol, func(ctx context.Context) (net.Conn, error) {
			n.mu.Lock()
			token := loginToken(n.tokens[node])
			n.mu.Unlock()
			return n.login.Connect(ctx, login.Service{Address: string(node), Protocol: nodeProtocol, Token: token})
		})
	}
	return n.clients[node], nil
}

func (n *nm) call(ctx context.Context, node records.NodeID, method string, request, response proto.Message) error {
	client, err := n.client(node)
	if err != nil {
		return err
	}
	switch err := callWithin(ctx, callTimeout, client, method, request, response); {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case isTransient(err):
		return fmt.Errorf("node %s is %w: %w", node, records.ErrUnavailable, err)
	default:
		return translate(err)
	}
}

func (n *nm) Start(ctx context.Context, batch []transport.Start) ([]error, error) {
	errs := make([]error, len(batch))
	request := &pb.StartContainersRequest{}
	for i, start := range batch {
		if errs[i] = n.checkRetry(ctx, start.Launch.Retry); errs[i] != nil {
			continue
		}
		var encoded *pb.StartContainerRequest
		if encoded, errs[i] = encodeStart(start); errs[i] == nil {
			request.StartContainerRequest = append(request.StartContainerRequest, encoded)
		}
	}
	if len(request.StartContainerRequest) == 0 {
		return errs, nil
	}
	var response pb.StartContainersResponse
	err := n.call(ctx, batch[0].Container.Node, "startContainers", request, &response)
	if _, refused := errors.AsType[*records.ServerError](err); refused {
		return n.startSingly(ctx, batch, err)
	} else if err != nil {
		return nil, err
	}
	recordFailures(errs, each(batch, func(start transport.Start) records.Container { return start.Container }), response.FailedRequests)
	return errs, nil
}

// startSingly sends each start of a refused batch alone, to find the one at fault. A node that
// meets a bad token or unreadable credentials throws for the whole batch, but has already started
// the containers before that one. So up to the one at fault, "already started" counts as success.
func (n *nm) startSingly(ctx context.Context, batch []transport.Start, refusal error) ([]error, error) {
	if len(batch) == 1 {
		return []error{refusal}, nil
	}
	errs := make([]error, len(batch))
	spoiled := false
	for i := range batch {
		one, err := n.Start(ctx, batch[i:i+1])
		if err != nil {
			return nil, err
		}
		if spoiled || !errors.Is(one[0], records.ErrAlreadyStarted) {
			errs[i] = one[0]
		}
		spoiled = spoiled || errs[i] != nil && errs[i].Error() == refusal.Error()
	}
	return errs, nil
}

func encodeStart(start transport.Start) (*pb.StartContainerRequest, error) {
	if start.Container.Token.IsZero() {
		return nil, fmt.Errorf("%w: %s has no token", records.ErrInvalidContainer, start.Container.ID)
	}
	launch, err := encodeLaunch(start.Launch)
	if err != nil {
		return nil, err
	}
	return &pb.StartContainerRequest{ContainerLaunchContext: launch, ContainerToken: encodeToken(start.Container.Token)}, nil
}

// recordFailures puts each of a node's exceptions at its container's place in errs.
func recordFailures(errs []error, batch []records.Container, failures []*pb.ContainerExceptionMap) {
	byID := make(map[records.ContainerID]error, len(failures))
	for _, failure := range failures {
		exception := ipc.NewRemoteError(failure.GetException().GetClassName(), failure.GetException().GetMessage())
		byID[decodeContainerID(failure.GetContainerId())] = translate(exception)
	}
	for i, container := range batch {
		if err, failed := byID[container.ID]; failed {
			errs[i] = err
		}
	}
}

func encodeIDs(batch []records.Container) []*pb.ContainerId {
	return each(batch, func(container records.Container) *pb.ContainerId { return encodeContainerID(container.ID) })
}

func (n *nm) Stop(ctx context.Context, batch []records.Container) ([]error, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	var response pb.StopContainersResponse
	if err := n.call(ctx, batch[0].Node, "stopContainers", &pb.StopContainersRequest{ContainerId: encodeIDs(batch)}, &response); err != nil {
		return nil, err
	}
	errs := make([]error, len(batch))
	recordFailures(errs, batch, response.FailedRequests)
	return errs, nil
}

func (n *nm) Update(ctx context.Context, batch []records.Container) ([]error, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	request := &pb.ContainerUpdateRequest{
		UpdateContainerToken: each(batch, func(container records.Container) *pb.Token { return encodeToken(container.Token) }),
	}
	var response pb.ContainerUpdateResponse
	if err := n.call(ctx, batch[0].Node, "updateContainer", request, &response); err != nil {
		return nil, err
	}
	errs := make([]error, len(batch))
	recordFailures(errs, batch, response.FailedRequests)
	for i, err := range errs {
		switch {
		case err == nil:
		case strings.Contains(err.Error(), ">= requested version"):
			// The node has this token or a later one, as after a lost reply, or where it hears of
			// updates from the resource manager. So a whole batch is safe to repeat.
			errs[i] = nil
		case strings.Contains(err.Error(), "resource is being increased"):
			return nil, fmt.Errorf("%w until it has reported an earlier increase: %w", records.ErrUnavailable, err)
		}
	}
	return errs, nil
}

func (n *nm) Status(ctx context.Context, batch []records.Container) ([]records.ContainerStatus, []error, error) {
	if len(batch) == 0 {
		return nil, nil, nil
	}
	var response pb.GetContainerStatusesResponse
	if err := n.call(ctx, batch[0].Node, "getContainerStatuses", &pb.GetContainerStatusesRequest{ContainerId: encodeIDs(batch)}, &response); err != nil {
		return nil, nil, err
	}
	byID := make(map[records.ContainerID]records.ContainerStatus, len(batch))
	for _, status := range each(response.Status, decodeStatus) {
		byID[status.ID] = status
	}
	statuses, errs := make([]records.ContainerStatus, len(batch)), make([]error, len(batch))
	for i, container := range batch {
		var reported bool
		if statuses[i], reported = byID[container.ID]; !reported {
			errs[i] = fmt.Errorf("%s: %w on its node", container.ID, records.ErrNotFound)
		}
	}
	recordFailures(errs, batch, response.FailedRequests)
	return statuses, errs, nil
}

func (n *nm) LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	return n.logs.LogFiles(ctx, container)
}

func (n *nm) ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	return n.logs.ReadLog(ctx, container, name, offset)
}

func (n *nm) Close() error {
	n.mu.Lock()
	clients := n.clients
	n.clients = nil
	n.mu.Unlock()
	var errs []error
	for _, client := range clients {
		errs = append(errs, client.Close())
	}
	n.web.close()
	return errors.Join(errs...)
}
