package rm

import (
	"context"
	"errors"
	"maps"
	"os"
	"strconv"

	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// nodeManager returns a node's node manager, which it creates on first use. A node that leaves
// and returns keeps the same one. The caller holds the lock.
func (m *Manager) nodeManager(id records.NodeID) *nm.Node {
	if m.nodes[id] == nil {
		m.nodes[id] = nm.New(nm.Config{ID: id, HTTPAddress: m.core.config.nodeAddress(id), Machine: m.host.Machine, OnExit: m.exited})
	}
	return m.nodes[id]
}

// NodeManager returns a node's node manager, through which a test can end containers as their
// processes would.
func (m *Manager) NodeManager(id records.NodeID) *nm.Node {
	return get(m, func(*Core) *nm.Node { return m.nodeManager(id) })
}

func (m *Manager) exited(status records.ContainerStatus) {
	m.Do(func(c *Core) { c.ContainerExited(status) })
}

// launchMasters starts masters on their nodes, and returns an exit for each that its node
// refused. The caller holds the lock.
func (m *Manager) launchMasters(masters []MasterLaunch) (failed []records.ContainerStatus) {
	for _, master := range masters {
		if err := m.launchMaster(master); err != nil {
			failed = append(failed, completion(master.Container.ID, records.ExitUnknown, err.Error()))
		}
	}
	return failed
}

func (m *Manager) launchMaster(master MasterLaunch) error {
	credentials, err := credentialsOf(master.Launch)
	if err != nil {
		return err
	}
	credentials = credentials.Without(tokens.KindMaster)
	credentials.Tokens = append(credentials.Tokens,
		tokens.Token{Identifier: master.Token.Identifier, Password: master.Token.Password, Kind: master.Token.Kind})

	launch := master.Launch
	launch.Env = map[string]string{}
	maps.Copy(launch.Env, master.Launch.Env)
	launch.Env["APPLICATION_WEB_PROXY_BASE"] = "/proxy/" + master.Container.ID.Attempt.Application.String()
	launch.Env["APP_SUBMIT_TIME_ENV"] = strconv.FormatInt(master.Submitted.UnixMilli(), 10)
	return m.nodeManager(master.Container.Node).Start(nm.StartRequest{
		Container: master.Container, Launch: launch, User: master.User, Tokens: credentials.Marshal(),
	})
}

func credentialsOf(launch records.Launch) (tokens.Credentials, error) {
	if len(launch.Credentials) == 0 {
		return tokens.Credentials{}, nil
	}
	credentials, err := tokens.Parse(launch.Credentials)
	if err != nil {
		return credentials, records.Refusal(records.ErrInvalid, "the master's credentials are not a Hadoop token file: %v", err)
	}
	return credentials, nil
}

// NodeSession is one attempt's access to one node manager. Its slices hold one
// entry per container, in order.
type NodeSession struct {
	manager *Manager
	node    *nm.Node
	id      records.NodeID
	caller  records.AttemptID
}

// OpenNode checks a node token for the node with this id or host name. It fails
// with records.ErrUnavailable if the node is silent or has left.
func (m *Manager) OpenNode(name string, token records.Token) (session NodeSession, err error) {
	session.manager = m
	m.Do(func(c *Core) {
		if session.id, err = c.Reach(name); err != nil {
			return
		}
		if session.caller, err = c.AuthenticateNode(session.id, token); err == nil {
			session.node = m.nodeManager(session.id)
		}
	})
	return session, err
}

// Start starts containers, each against its own token.
func (s NodeSession) Start(batch []wire.Start) []error {
	errs := make([]error, len(batch))
	s.manager.Do(func(c *Core) {
		for i, start := range batch {
			errs[i] = s.start(c, start)
		}
	})
	return errs
}

// start runs under the lock, so that the container cannot be released after the resource
// manager has recorded its start and before the node has.
func (s NodeSession) start(c *Core, start wire.Start) error {
	if err := nm.CheckLaunch(start.Launch); err != nil {
		return err
	}
	granted, user, err := c.StartContainer(s.caller, s.id, start.Container)
	if errors.Is(err, records.ErrInvalidContainer) {
		// A master repeats a start whose reply was lost. If the container has exited meanwhile,
		// the master must still learn that its first start worked.
		if _, unknown := s.node.Status(granted.ID); unknown == nil {
			return records.Refusal(records.ErrAlreadyStarted, "%s was already started on %s", granted.ID, s.id)
		}
	}
	if err != nil {
		return err
	}
	if err = s.node.Start(nm.StartRequest{Container: granted, Launch: start.Launch, User: user}); err != nil {
		c.ContainerExited(completion(granted.ID, records.ExitUnknown, err.Error()))
	}
	return err
}

// Stop ends containers with records.ExitStopped, and does not wait for their
// processes. Stopping one that has ended succeeds.
func (s NodeSession) Stop(ids []records.ContainerID) []error {
	errs := make([]error, len(ids))
	for i, id := range ids {
		// The node is asked first, because stopping a container that it has not started would
		// make it refuse a later start. YARN allows that start.
		if _, errs[i] = s.status(id); errs[i] == nil {
			s.node.Stop(id, records.ExitStopped, "Container killed by the ApplicationMaster.")
		}
	}
	return errs
}

// Change signals, restarts or upgrades a container, or settles or checks its upgrade. It fails with
// nm.ErrPending if ctx ends first.
func (s NodeSession) Change(ctx context.Context, kind string, change wire.Change) error {
	if _, err := s.status(change.ID); err != nil {
		return err
	}
	opportunistic := get(s.manager, func(c *Core) bool {
		held := c.container(change.ID)
		return held != nil && held.onNode.opportunistic
	})
	if opportunistic && kind != "signal" && kind != "check" {
		return records.Refusal(errors.ErrUnsupported, "an opportunistic container cannot be restarted or upgraded; promote it first")
	}
	switch call := s.node.Change(change.ID, change.Key); kind {
	case "signal":
		return call.Signal(ctx, change.Signal)
	case "restart":
		return call.Restart(ctx)
	case "upgrade":
		return call.Upgrade(ctx, change.Launch)
	case "commit":
		return call.Commit(ctx)
	case "rollback":
		return call.Rollback(ctx)
	case "check":
		return s.node.CheckUpgrade(change.ID)
	}
	return records.Refusal(records.ErrInvalid, "a change is signal, restart, upgrade, commit, rollback or check, not %.40q", kind)
}

// Status reports on containers that the node runs, or ran lately.
func (s NodeSession) Status(ids []records.ContainerID) ([]records.ContainerStatus, []error) {
	statuses, errs := make([]records.ContainerStatus, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		statuses[i], errs[i] = s.status(id)
	}
	return statuses, errs
}

func (s NodeSession) status(id records.ContainerID) (records.ContainerStatus, error) {
	if id.Attempt.Application != s.caller.Application {
		return records.ContainerStatus{}, records.Refusal(records.ErrDenied, "%s cannot reach %s, which is another application's", s.caller, id)
	}
	return s.node.Status(id)
}

// LogFiles lists a container's logs. They are files on this machine, so they outlast the
// container's node and a restart of the cluster.
func (m *Manager) LogFiles(id records.ContainerID) ([]records.LogFile, error) {
	if m.host.Machine == nil {
		return nil, noLogs(id)
	}
	return m.host.Machine.Logs(id)
}

// OpenLog opens one of the files that LogFiles lists.
func (m *Manager) OpenLog(id records.ContainerID, name string) (*os.File, error) {
	if m.host.Machine == nil {
		return nil, noLogs(id)
	}
	return m.host.Machine.OpenLog(id, name)
}

func noLogs(id records.ContainerID) error {
	return records.Refusal(records.ErrNotFound, "%s has no logs: this cluster's nodes start no process", id)
}
