package am

import (
	"github.com/bobbin/bobbin/records"
)

// The changes that the resource manager has to grant.
const (
	ChangeResize  Change = "resize"
	ChangePromote Change = "promote"
	ChangeDemote  Change = "demote"
)

// Resize changes the memory and vcores of a container that has been launched. An amount left at zero
// stays as it is. The future settles when the node has the new limits, which Size then returns. They
// may be rounded up, and vcores stay as they are under a scheduler that does not count them.
//
// An increase waits for room on the container's node, and cannot be withdrawn once it has been sent.
// A later Resize waits behind it, and can replace one that has not been sent, which then fails with
// ErrCancelled. Under YARN's Fair scheduler, and for an opportunistic container, it fails with
// errors.ErrUnsupported.
func (c *Container) Resize(size records.Resource) *Future[struct{}] {
	return c.update(ChangeResize, size)
}

// Promote makes an opportunistic container, which has been launched, a guaranteed one. It waits for
// the scheduler to grant that much on the container's node.
func (c *Container) Promote() *Future[struct{}] { return c.update(ChangePromote, records.Resource{}) }

// Demote makes a guaranteed container, which has been launched, an opportunistic one. That gives its
// room back to the scheduler, and it runs on until another container needs the room. Where the
// cluster has opportunistic containers off, it fails with errors.ErrUnsupported.
func (c *Container) Demote() *Future[struct{}] { return c.update(ChangeDemote, records.Resource{}) }

func (c *Container) update(change Change, size records.Resource) *Future[struct{}] {
	c.owner.mu.Lock()
	defer c.owner.unlockAndSend()
	return c.owner.ledger.update(c, change, size)
}

// Size is what the container may use now. Its field Resource stays as it was granted or adopted.
func (c *Container) Size() records.Resource {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	return records.Resource{}.Add(c.present().Resource)
}

// Guaranteed reports whether the container is a guaranteed one now, and not an opportunistic one.
// Its field Opportunistic stays as it was granted or adopted.
func (c *Container) Guaranteed() bool {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	return !c.present().Opportunistic
}

// sendToNode gives a node a container's new token. The caller must not hold the lock.
func (m *Master) sendToNode(update nodeUpdate) {
	m.nodes.Update(update.granted, func(err error) {
		m.mu.Lock()
		defer m.unlockAndSend()
		m.ledger.updateAnswered(update, err)
	})
}
