package scheduler

import (
	"maps"
	"time"
)

// findNode returns the node on which an ask's next container should go: a host
// that it names, else one in a rack that it names, else any. It moves on from
// one to the next only after the locality wait.
func (s *Scheduler) findNode(k *ask) *node {
	k.inLocalityWait = false
	nodes := s.partitions[k.label]
	if nodes == nil {
		return nil
	}
	if len(k.constraints) > 0 {
		return k.findConstrained(nodes)
	}
	for within := hostScope; within < anyScope && len(k.locations) > 0; within++ {
		n, named := k.findNamed(nodes, within)
		if n != nil {
			return n
		}
		if named && !s.waitedOut(k, within) {
			k.inLocalityWait = true
			return nil
		}
	}
	if !k.relax {
		return nil
	}
	blacklisted := k.blacklisted()
	if strict := k.strictRacks(); strict != nil {
		maps.Copy(strict, blacklisted)
		blacklisted = strict
	}
	return nodes.all.find(k.size, blacklisted, nodes.averageLoad())
}

// findNamed returns the least loaded node with room among the hosts, or the racks, that the ask
// names. It also reports whether the ask still wants a container on any of them.
func (k *ask) findNamed(nodes *partition, within scope) (best *node, named bool) {
	for _, p := range k.locations {
		if p.scope != within || !p.wanted() || within == rackScope && !p.relax {
			continue
		}
		named = true
		n := nodes.byName[p.name].find(k.size, k.blacklisted(), nodes.averageLoad())
		if n == nil || best != nil && best.load <= n.load {
			continue
		}
		if reached, allowed := k.match(n); allowed && reached <= within {
			best = n
		}
	}
	return best, named
}

// strictRacks returns the racks in which only the hosts named will do.
func (k *ask) strictRacks() blacklist {
	var racks blacklist
	for _, p := range k.locations {
		if p.scope == rackScope && p.wanted() && !p.relax {
			if racks == nil {
				racks = blacklist{}
			}
			racks[p.name] = true
		}
	}
	return racks
}

// waitedOut notes that the ask found no room within one scope. It reports whether the ask has
// waited long enough to look in the next wider one.
func (s *Scheduler) waitedOut(k *ask, within scope) bool {
	if k.reach > within {
		return true
	}
	k.missed.set(true, s.pass.now)
	end := k.missed.since.Add(s.config.LocalityWait.within(within))
	if s.pass.now.Before(end) {
		s.pass.wakeAt(end)
		return false
	}
	k.reach, k.missed.since = within+1, end
	return true
}

func (w LocalityWait) within(s scope) time.Duration {
	if s == hostScope {
		return w.Node
	}
	return w.Rack
}
