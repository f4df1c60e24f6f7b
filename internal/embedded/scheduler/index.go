package scheduler

import "math"

// A scope is a host, a rack or the whole cluster. Each node is in one index of each scope. A
// scope also says how far an ask may stray from the hosts that it named.
type scope int

const (
	hostScope scope = iota
	rackScope
	anyScope
	scopes
)

const (
	// fullLoad is the load of a full node. Loads are whole numbers so that
	// their running sum cannot drift.
	fullLoad = 1 << 20
	// closedLoad marks a node that takes nothing, and an unused leaf.
	closedLoad = math.MaxInt64
)

// An index finds a node with room for a container without visiting them all.
//
// It is a complete binary tree whose leaves are nodes. Each vertex keeps the
// lowest load, and for each resource the most room, of any node beneath it, so
// a search skips every subtree that is too busy or too full.
type index struct {
	scope  scope
	nodes  []*node
	leaves int     // a power of two; node i is vertex leaves+i, and the root is 1
	stride int     // numbers per vertex: the load, then room in each dimension
	tree   []int64 // all vertices, end to end
}

func (x *index) vertex(i int) []int64 { return x.tree[i*x.stride : (i+1)*x.stride] }

func (x *index) add(n *node) {
	n.leaf[x.scope] = len(x.nodes)
	x.nodes = append(x.nodes, n)
	if len(x.nodes) <= x.leaves && len(n.capacity) < x.stride {
		x.update(n)
		return
	}
	x.leaves = max(x.leaves, 1)
	if len(x.nodes) > x.leaves {
		x.leaves *= 2
	}
	x.stride = max(x.stride, 1+len(n.capacity))
	x.tree = make([]int64, 2*x.leaves*x.stride)
	for i := range 2 * x.leaves {
		x.vertex(i)[0] = closedLoad
	}
	for _, member := range x.nodes {
		x.update(member)
	}
}

func (x *index) remove(n *node) {
	last := len(x.nodes) - 1
	moved := x.nodes[last]
	moved.leaf[x.scope] = n.leaf[x.scope]
	x.nodes[moved.leaf[x.scope]] = moved
	x.update(moved)
	x.nodes[last] = nil
	x.nodes = x.nodes[:last]
	x.setLeaf(last, closedLoad, nil)
}

func (x *index) update(n *node) { x.setLeaf(n.leaf[x.scope], n.load, n.room) }

func (x *index) setLeaf(leaf int, load int64, room vector) {
	i := x.leaves + leaf
	v := x.vertex(i)
	v[0] = load
	clear(v[1+copy(v[1:], room):])
	for i /= 2; i > 0 && x.merge(i); i /= 2 {
	}
}

// merge recomputes vertex i from its children, and reports whether it changed.
func (x *index) merge(i int) bool {
	v, left, right := x.vertex(i), x.vertex(2*i), x.vertex(2*i+1)
	load := min(left[0], right[0])
	changed := v[0] ^ load
	v[0] = load
	for k := 1; k < len(v); k++ {
		room := max(left[k], right[k])
		changed |= v[k] ^ room
		v[k] = room
	}
	return changed != 0
}

// find returns a node that has room for size and is not blacklisted, or nil. If any such node
// has a load of at most preferred, the result is one of those. A nil index is empty.
func (x *index) find(size vector, blacklisted blacklist, preferred int64) *node {
	if x == nil {
		return nil
	}
	q := query{size: size, blacklisted: blacklisted, preferred: preferred}
	x.search(1, &q)
	return q.found
}

type query struct {
	size        vector
	blacklisted blacklist
	preferred   int64
	constrained *ask // if set, the node must meet its constraints
	found       *node
}

// search visits the less loaded side first. Once it has any answer, it looks
// further only where it could find a preferred one.
func (x *index) search(i int, q *query) (done bool) {
	v := x.vertex(i)
	if v[0] == closedLoad || q.found != nil && v[0] > q.preferred || !vector(v[1:]).holds(q.size) {
		return false
	}
	if i >= x.leaves {
		n := x.nodes[i-x.leaves]
		if q.blacklisted.covers(n) || q.constrained != nil && q.constrained.firstUnmet(q.constrained.constraints, n) >= 0 {
			return false
		}
		q.found = n
		return v[0] <= q.preferred
	}
	first, second := 2*i, 2*i+1
	if x.tree[second*x.stride] < x.tree[first*x.stride] {
		first, second = second, first
	}
	return x.search(first, q) || x.search(second, q)
}

// A partition is YARN's word for the nodes that carry one label. They are indexed by host, by
// rack and all together.
type partition struct {
	label     string
	all       index
	byName    map[string]*index // hosts and racks; a rack's name starts with a slash
	open      int64             // nodes that take containers
	totalLoad int64             // the sum of their loads
}

func newPartition(label string) *partition {
	return &partition{label: label, all: index{scope: anyScope}, byName: map[string]*index{}}
}

func (p *partition) averageLoad() int64 { return p.totalLoad / max(p.open, 1) }

func (p *partition) add(n *node) {
	n.partition = p
	n.indexes = [scopes]*index{p.named(n.host, hostScope), p.named(n.rack, rackScope), &p.all}
	for _, x := range n.indexes {
		x.add(n)
	}
}

func (p *partition) named(name string, within scope) *index {
	if p.byName[name] == nil {
		p.byName[name] = &index{scope: within}
	}
	return p.byName[name]
}

func (p *partition) remove(n *node) {
	p.count(n.load, -1)
	for _, x := range n.indexes {
		x.remove(n)
	}
	for _, name := range []string{n.host, n.rack} {
		if len(p.byName[name].nodes) == 0 {
			delete(p.byName, name)
		}
	}
}

func (p *partition) count(load, times int64) {
	if load != closedLoad {
		p.open += times
		p.totalLoad += times * load
	}
}
