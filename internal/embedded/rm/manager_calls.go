package rm

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// The methods in this file make Core's calls under the lock.

func get[T any](m *Manager, f func(*Core) T) (result T) {
	m.Do(func(c *Core) { result = f(c) })
	return result
}

func call[A, T any](m *Manager, f func(*Core, A) (T, error), argument A) (result T, err error) {
	m.Do(func(c *Core) { result, err = f(c, argument) })
	return result, err
}

func (m *Manager) Info() records.ClusterInfo { return get(m, (*Core).Info) }
func (m *Manager) Metrics() Metrics          { return get(m, (*Core).Metrics) }
func (m *Manager) Pools() []records.Pool     { return get(m, (*Core).Pools) }
func (m *Manager) Queues() records.Queue     { return get(m, (*Core).Queues) }
func (m *Manager) Usage() Usage              { return get(m, (*Core).Usage) }
func (m *Manager) Nodes() []records.Node     { return get(m, (*Core).Nodes) }

func (m *Manager) Configure(policy scheduler.Config) { m.Do(func(c *Core) { c.Configure(policy) }) }

func (m *Manager) NewApplication() (id records.ApplicationID, maximum records.Resource) {
	m.Do(func(c *Core) { id, maximum = c.NewApplication() })
	return id, maximum
}

func (m *Manager) Submit(submission records.Submission, user string) error {
	return m.durably(func(c *Core) error {
		if err := cmp.Or(m.checkOpen(), m.checkStored()); err != nil {
			return err
		}
		return c.Submit(submission, user)
	})
}

func (m *Manager) Kill(id records.ApplicationID, diagnostics string) error {
	return m.durably(func(c *Core) error { return c.Kill(id, diagnostics) })
}

func (m *Manager) Move(id records.ApplicationID, queue string) error {
	return m.durably(func(c *Core) error { return c.Move(id, queue) })
}

func (m *Manager) SetPriority(id records.ApplicationID, priority int32) error {
	return m.durably(func(c *Core) error { return c.SetPriority(id, priority) })
}

func (m *Manager) SetExpiry(id records.ApplicationID, expiry time.Time) error {
	return m.durably(func(c *Core) error { return c.SetExpiry(id, expiry) })
}

func (m *Manager) Details(id records.ApplicationID) (Details, error) {
	return call(m, (*Core).Details, id)
}

func (m *Manager) KnowsQueue(queue string) bool {
	return get(m, func(c *Core) bool { return c.KnowsQueue(queue) })
}

func (m *Manager) Application(id records.ApplicationID) (records.ApplicationReport, error) {
	return call(m, (*Core).Application, id)
}

func (m *Manager) Applications(filter records.ApplicationFilter) []records.ApplicationReport {
	return get(m, func(c *Core) []records.ApplicationReport { return c.Applications(filter) })
}

func (m *Manager) Attempts(id records.ApplicationID) ([]records.Attempt, error) {
	return call(m, (*Core).Attempts, id)
}

func (m *Manager) Containers(id records.ApplicationID) ([]records.ContainerReport, error) {
	return call(m, (*Core).Containers, id)
}

func (m *Manager) Explain(id records.ApplicationID) (records.Explanation, error) {
	return call(m, (*Core).Explain, id)
}

func (m *Manager) MasterToken(id records.ApplicationID) (attempt records.AttemptID, token records.Token, err error) {
	m.Do(func(c *Core) { attempt, token, err = c.MasterToken(id) })
	return attempt, token, err
}

func (m *Manager) AuthenticateMaster(token records.Token) (records.AttemptID, error) {
	return call(m, (*Core).AuthenticateMaster, token)
}

func (m *Manager) Password(node records.NodeID, identifier []byte) []byte {
	return get(m, func(c *Core) []byte { return c.Password(node, identifier) })
}

func (m *Manager) Register(id records.AttemptID, request records.RegisterRequest) (reply records.Registration, err error) {
	m.Do(func(c *Core) { reply, err = c.Register(id, request) })
	return reply, err
}

func (m *Manager) Allocate(id records.AttemptID, request records.AllocateRequest) (reply records.AllocateResponse, err error) {
	m.Do(func(c *Core) { reply, err = c.Allocate(id, request) })
	return reply, err
}

func (m *Manager) Finish(id records.AttemptID, request records.FinishRequest) error {
	return m.durably(func(c *Core) error { return c.Finish(id, request) })
}

func (m *Manager) Node(name string) (records.Node, error) { return call(m, (*Core).Node, name) }
