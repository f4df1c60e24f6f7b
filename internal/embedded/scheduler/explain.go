package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// Why says what each of an application's pending asks is waiting for, as of the last Schedule.
// If the master's own container is waiting, that is explained in the application's Reasons.
func (s *Scheduler) Why(id records.ApplicationID) records.Explanation {
	var why records.Explanation
	a := s.apps[id]
	if a == nil || len(a.asks) == 0 {
		return why
	}
	for _, k := range a.asks {
		if k.master {
			why.Reasons = append(why.Reasons, fmt.Sprintf("The master is waiting for a container of %s.", k.resource))
			why.Reasons = append(why.Reasons, s.explainAsk(k)...)
			continue
		}
		if !k.grows.IsZero() {
			why.Reasons = append(why.Reasons, s.explainGrowth(k)...)
			continue
		}
		why.Requests = append(why.Requests, records.WaitingRequests{
			RequestID: k.requestID, Priority: k.priority, Resource: k.resource, Count: k.count, Reasons: s.explainAsk(k),
		})
	}
	why.Reasons = append(why.Reasons, s.explainStanding(a)...)
	return why
}

func (s *Scheduler) explainAsk(k *ask) []string {
	var reasons []string
	limit := s.explainLimit(k)
	if limit != "" {
		reasons = append(reasons, limit)
	}
	fitting, ruledOut := s.survey(k)
	switch {
	case len(s.nodes) == 0:
		reasons = append(reasons, "The cluster has no nodes.")
	case fitting == 0:
		reasons = append(reasons, fmt.Sprintf("No node can take it. Of %s, %s.", counted(len(s.nodes), "node"), ruledOut))
	case limit != "":
	case k.inLocalityWait:
		where := map[scope]string{hostScope: "hosts", rackScope: "racks"}[k.reach]
		reasons = append(reasons, fmt.Sprintf("It waits up to %s for the %s it prefers; there is room on %s elsewhere.",
			s.config.LocalityWait.within(k.reach), where, counted(fitting, "node")))
	default:
		reasons = append(reasons, fmt.Sprintf("There is room on %s, and it has not been handed out yet.", counted(fitting, "node")))
	}
	if made := s.preemptingFor(k); made > 0 {
		reasons = append(reasons, fmt.Sprintf("Preemption is making room for %s.", counted(made, "container")))
	}
	for _, r := range s.reservations {
		if r.ask == k && r.node != nil && !r.preempting {
			reasons = append(reasons, fmt.Sprintf("Room on %s is kept for it as containers there end.", r.node.host))
		}
	}
	return reasons
}

func (s *Scheduler) amount(dim int, amount int64) string {
	if dim == memoryDim {
		return fmt.Sprintf("%d MiB", amount)
	}
	return fmt.Sprintf("%d %s", amount, s.names[dim])
}

// An objection is the first thing that rules a node out for an ask.
type objection struct {
	one, many string // the words that follow "1" and "2", such as "is " and "are "
	detail    string // follows either
}

// survey counts the nodes that could take an ask now, and lists how many of the
// others each objection rules out, commonest first.
func (s *Scheduler) survey(k *ask) (fitting int, ruledOut string) {
	counts := map[objection]int{}
	for _, n := range s.nodes {
		counts[s.objectionTo(n, k)]++
	}
	fitting = counts[objection{}]
	delete(counts, objection{})
	var clauses []string
	for _, o := range slices.SortedFunc(maps.Keys(counts), func(a, b objection) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.many, b.many), cmp.Compare(a.detail, b.detail))
	}) {
		predicate := o.many
		if counts[o] == 1 {
			predicate = o.one
		}
		clauses = append(clauses, fmt.Sprintf("%d %s%s", counts[o], predicate, o.detail))
	}
	return fitting, strings.Join(clauses, ", ")
}

func (s *Scheduler) objectionTo(n *node, k *ask) objection {
	_, allowed := k.match(n)
	switch {
	case n.partition.label != k.label && k.label == "":
		return objection{"is ", "are ", "kept for requests with a label"}
	case n.partition.label != k.label:
		return objection{"lacks the label ", "lack the label ", k.label}
	case !allowed:
		return objection{"is ", "are ", "outside its strict locality"}
	case n.closed:
		return objection{"is ", "are ", "draining or excluded"}
	case !n.inService():
		return objection{"is ", "are ", "blacklisted by the cluster"}
	case k.blacklisted().covers(n):
		return objection{"is ", "are ", "blacklisted by the application"}
	}
	if unmet := k.firstUnmet(k.constraints, n); unmet >= 0 {
		return objection{"fails its need for ", "fail its need for ", k.constraints[unmet].String()}
	}
	if dim := n.offer.shortOf(k.size); dim >= 0 {
		switch name := s.names[dim]; {
		case slices.Contains(n.blacklistedFor, name):
			return objection{"is blacklisted for ", "are blacklisted for ", name}
		case n.capacity.at(dim) >= k.size[dim]:
			return objection{"is ", "are ", "too small once the memory reserve is set aside"}
		default:
			return objection{"is too small in ", "are too small in ", name}
		}
	}
	if n.room.holds(k.size) {
		return objection{}
	}
	if dim := n.free().shortOf(k.size); dim >= 0 {
		return objection{"is short of free ", "are short of free ", s.names[dim]}
	}
	return objection{"is ", "are ", "reserved for a request that has waited longer"}
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
