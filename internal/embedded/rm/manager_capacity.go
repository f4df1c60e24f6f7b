package rm

import (
	"fmt"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

// The methods in this file change the cluster's nodes. Each change is stored before it is made, so
// one that cannot be stored has no effect.

func (m *Manager) AddNode(spec NodeSpec) (records.Node, error) {
	return call(m, func(c *Core, spec NodeSpec) (records.Node, error) {
		spec, err := c.completeNode(spec)
		if err == nil {
			err = m.saveNode(store.Node{Spec: spec, Added: true})
		}
		if err != nil {
			return records.Node{}, err
		}
		report, err := c.AddNode(spec)
		if err == nil {
			c.nodeNamed[spec.Name].added = true
		}
		return report, err
	}, spec)
}

func (m *Manager) DrainNode(name string) error {
	return m.changeNode(name, (*Core).DrainNode, func(n *store.Node) { n.Removed = true })
}

func (m *Manager) RemoveNode(name string) error {
	return m.changeNode(name, (*Core).RemoveNode, func(n *store.Node) { n.Removed = true })
}

func (m *Manager) ExcludeNode(name string) error {
	return m.changeNode(name, (*Core).ExcludeNode, func(n *store.Node) { n.Excluded = true })
}

func (m *Manager) IncludeNode(name string) error {
	return m.changeNode(name, (*Core).IncludeNode, func(n *store.Node) { n.Excluded = false })
}

// changeNode stores a node as edit leaves it, and then makes the change. A drain in progress is not
// carried into the record, because every other change ends it.
func (m *Manager) changeNode(name string, change func(*Core, string) error, edit func(*store.Node)) error {
	return get(m, func(c *Core) error {
		n, err := c.node(name)
		if err != nil {
			return err
		}
		record := store.Node{Spec: n.spec, Added: n.added, Excluded: n.excluded, Removed: n.departed()}
		edit(&record)
		if err := m.saveNode(record); err != nil {
			return err
		}
		return change(c, name)
	})
}

func (m *Manager) saveNode(record store.Node) error {
	if m.host.Store == nil {
		return nil
	}
	return storeFault(m.host.Store.SaveNode(record))
}

// startNodes adds the nodes that the cluster starts with, and repeats the changes that its user made
// before it last stopped.
func (m *Manager) startNodes(c *Core, initial []NodeSpec, changed []store.Node) error {
	for _, spec := range initial {
		if _, err := c.AddNode(spec); err != nil {
			return err
		}
	}
	for _, record := range changed {
		name := record.Spec.Name
		var err error
		if gone := c.nodeNamed[name] == nil && (record.Removed || !record.Added); gone && !record.Excluded {
			// Without this, nodes that are gone would count towards MaxNodes for ever.
			err = m.host.Store.ForgetNode(name)
		} else {
			record.Removed = record.Removed || gone
			err = c.restoreNode(record)
		}
		if err != nil {
			return fmt.Errorf("restore the node %s: %w", name, err)
		}
	}
	return nil
}

func (c *Core) restoreNode(record store.Node) error {
	name := record.Spec.Name
	if initial := c.nodeNamed[name]; initial == nil || record.Added {
		if initial != nil {
			c.retire(initial, records.NodeShutdown, "replaced")
		}
		if _, err := c.AddNode(record.Spec); err != nil {
			return err
		}
	}
	n := c.nodeNamed[name]
	n.added = record.Added
	if record.Removed {
		c.retire(n, records.NodeShutdown, "removed")
	}
	if record.Excluded {
		return c.ExcludeNode(name)
	}
	return nil
}
