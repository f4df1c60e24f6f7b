package yarnfile

import (
	"slices"
	"strings"
)

// placement honours the two constraints that a spec has: a node label, and one instance on a node.
func (d *draft) placement() {
	for _, c := range d.constraints {
		switch {
		case c.kind == "":
			d.require(c.at.Child("type"), "AFFINITY, ANTI_AFFINITY or AFFINITY_WITH_CARDINALITY")
		case c.scope == "":
			d.require(c.at.Child("scope"), "NODE or RACK")
		default:
			d.placeByTags(c)
		}
		if c.hasAttributes {
			d.fail(c.at.Child("node_attributes"), "nodes cannot be chosen by attribute; give them a label, and name it in node_partitions")
		}
		for _, label := range c.partitions {
			if len(c.partitions) > 1 || d.out.NodeLabel != "" && d.out.NodeLabel != label {
				d.fail(c.at.Child("node_partitions"), "a component runs in one partition; name only one")
			}
			d.out.NodeLabel = label
		}
	}
}

func (d *draft) placeByTags(c constraint) {
	tags, at := c.tags, c.at.Child("target_tags")
	apart := c.kind == "ANTI_AFFINITY" || c.kind == "AFFINITY_WITH_CARDINALITY" && c.most == 0
	together := c.kind == "AFFINITY" || c.kind == "AFFINITY_WITH_CARDINALITY" && c.least > 0
	if apart && c.scope == "NODE" && slices.Contains(tags, d.name.text) {
		d.out.AntiAffinity = true
		tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return tag == d.name.text })
	}
	switch named := strings.Join(tags, ", "); {
	case len(tags) == 0:
	case together && c.scope == "NODE":
		// Programs that must share a node usually reach each other through it.
		d.fail(at, `instances cannot be kept on a node with %s; remove this, or in a spec give both the same "nodes"`, named)
	default:
		d.warn(at, `ignored: %s by %s to %s; only a component's own instances can be kept on different nodes, though a spec can name "nodes" and "racks"`,
			c.kind, strings.ToLower(c.scope), named)
	}
}
