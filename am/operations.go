package am

import (
	"fmt"

	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// Handle carries out an operation, which makes a Master an operations.Handler. Each does what the
// method of the same name does, with the same callbacks. An error is one that the method's future
// would have had at once.
func (m *Master) Handle(operation operations.Operation) (result operations.Result, err error) {
	if err := operations.Validate(operation); err != nil {
		return result, err
	}
	switch operation := operation.(type) {
	case operations.Request:
		result.Count, err = m.requestMany(operation)
	case operations.Cancel:
		result.Count = m.CancelTagged(operation.Tag, operation.Count, operation.Priorities...)
	case operations.Launch:
		result.Count, err = m.launchByID(operation)
	case operations.Stop:
		result.Count, err = m.endByID(operation.Container, func(c *Container) { c.Stop() })
	case operations.Release:
		result.Count, err = m.endByID(operation.Container, func(c *Container) { c.Release() })
	case operations.Blacklist:
		err = m.Blacklist(operation.Add, operation.Remove)
	default:
		err = fmt.Errorf("%w: %T is not an operation that a master knows", records.ErrInvalid, operation)
	}
	return result, err
}

func (m *Master) requestMany(many operations.Request) (int, error) {
	m.mu.Lock()
	defer m.unlockAndSend()
	g, err := m.ledger.groupFor(many.Request)
	if err != nil {
		m.ledger.reportRejected(many.Request, err, many.Count)
		return 0, err
	}
	for range many.Count {
		m.ledger.enqueue(g, many.Request.Tag)
	}
	return many.Count, nil
}

// find returns a container that the master holds, and whether it is on its way out. It returns nil
// and no error for one that has ended.
func (m *Master) find(id records.ContainerID) (c *Container, leaving bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch c = m.ledger.held[id]; {
	case m.ledger.closed != nil:
		return nil, false, m.ledger.closed
	case !m.ledger.knows(id):
		return nil, false, fmt.Errorf("%w: this master never held %s", records.ErrNotFound, id)
	}
	return c, c == nil || c.stopAsked || c.releaseAsked, nil
}

func (m *Master) launchByID(launch operations.Launch) (int, error) {
	c, _, err := m.find(launch.Container)
	if err != nil {
		return 0, err
	}
	if c == nil {
		return 0, fmt.Errorf("launch %s: %w", launch.Container, ErrEnded)
	}
	if err := c.launch(launch.Launch); err != nil {
		return 0, err
	}
	return 1, nil
}

// endByID counts the container only if nothing had asked for its end before.
func (m *Master) endByID(id records.ContainerID, end func(*Container)) (int, error) {
	c, leaving, err := m.find(id)
	if c != nil {
		end(c)
	}
	if err != nil || leaving {
		return 0, err
	}
	return 1, nil
}
