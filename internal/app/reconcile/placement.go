package reconcile

import (
	"container/list"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// ask is the pending instances of one group that want the same places. They
// share a tag, and so one request id at the resource manager, however many
// they are.
type ask struct {
	group *group
	tag   string
	// hosts, if set, narrows the group's own locality to strictly these.
	hosts []string
	// preferred means that its instances will settle for other hosts later.
	preferred bool
	queue     list.List // of *instance
}

// groupOf returns the service, or "#" and the request id, that a tag belongs to.
func groupOf(tag string) string {
	key, _, _ := strings.Cut(tag, "/")
	return key
}

// tag returns that of an ask for some hosts, or for any if hosts is empty. It has the revision, so that a
// grant that was on its way during an update is not taken for one of the new size.
func (g *group) tag(hosts string) string {
	tag := g.key
	if hosts != "" {
		tag += "/" + hosts
	}
	if g.Revision > submittedRevision {
		tag += "/@" + strconv.Itoa(g.Revision)
	}
	return tag
}

// requestWaiting asks for a container for each instance that may have one.
func (r *Reconciler) requestWaiting(g *group, now time.Time) {
	// The allocation_timeout starts now for every waiting instance, even one that anti-affinity
	// keeps from asking yet.
	for e := g.waiting.Back(); e != nil; e = e.Prev() {
		if in := e.Value.(*instance); in.since.IsZero() {
			r.startClock(in, now)
		}
	}
	if g.spec.AntiAffinity {
		r.requestSpread(g, now)
		return
	}
	for g.waiting.Len() > 0 {
		in := front(&g.waiting)
		if r.prefersLastHost(in) {
			r.enqueue(in, r.askFor(g, g.tag(in.lastHost), []string{in.lastHost}, true), now)
		} else {
			r.enqueue(in, r.askFor(g, g.tag(""), nil, false), now)
		}
	}
}

func (r *Reconciler) prefersLastHost(in *instance) bool {
	// A worker leaves nothing on its node that is worth waiting for.
	return in.lastHost != "" && in.holdsOut() && in.group.spec.Tasks == nil && r.nodes.offers(in.lastHost)
}

// holdsOut reports whether the instance still insists on the hosts that it prefers.
func (in *instance) holdsOut() bool { return !in.relaxed && !in.group.spec.LocalityWait.IsZero() }

// requestSpread keeps one request outstanding that names every host free of
// the group. Two at once could both land on the same host.
func (r *Reconciler) requestSpread(g *group, now time.Time) {
	if a := g.spread; a != nil && a.queue.Len() > 0 {
		in := front(&a.queue)
		if hosts, _ := r.spreadHosts(in); slices.Equal(hosts, a.hosts) {
			return
		}
		r.withdraw(in)
		g.waiting.MoveToFront(in.place)
	}
	if g.waiting.Len() == 0 {
		return
	}
	in := front(&g.waiting)
	if hosts, preferred := r.spreadHosts(in); len(hosts) > 0 {
		g.spread = r.askFor(g, g.tag("*"), hosts, preferred)
		r.enqueue(in, g.spread, now)
	}
}

// spreadHosts returns the hosts on which an instance with anti-affinity may ask for a container.
// With preferred, they are only those that it would like best.
func (r *Reconciler) spreadHosts(in *instance) (hosts []string, preferred bool) {
	g := in.group
	if r.prefersLastHost(in) && g.hosts[in.lastHost] == 0 {
		return []string{in.lastHost}, true
	}
	var named []string
	for _, node := range r.nodes.open(g) {
		if host := node.ID.Host(); g.hosts[host] == 0 {
			hosts = append(hosts, host)
			if g.names(node) {
				named = append(named, host)
			}
		}
	}
	if g.spec.RelaxLocality && len(named) > 0 && in.holdsOut() {
		return slices.Compact(named), true
	}
	return slices.Compact(hosts), false
}

func (r *Reconciler) askFor(g *group, tag string, hosts []string, preferred bool) *ask {
	if r.asks[tag] == nil {
		r.asks[tag] = &ask{group: g, tag: tag, hosts: hosts, preferred: preferred}
	}
	return r.asks[tag]
}

func (a *ask) request() records.Request {
	service := a.group.spec
	request := records.Request{
		Resource: a.group.resource(),
		Priority: records.Priority(service.Priority),
		Label:    service.NodeLabel,
		Tag:      a.tag,
		Hosts:    a.hosts,
		Strict:   true,
	}
	if a.hosts == nil {
		request.Hosts, request.Racks, request.Strict = service.Nodes, service.Racks, !service.RelaxLocality
	}
	return request
}

// enqueue requests a container for an instance. Requests in a row under one tag become one operation.
func (r *Reconciler) enqueue(in *instance, a *ask, now time.Time) {
	r.move(in, pending)
	in.join(&a.queue)
	in.ask = a
	if a.preferred {
		place := in.place
		r.at(now.Add(a.group.spec.LocalityWait.Duration), func(time.Time) {
			if in.place == place {
				in.relaxed = true
				r.withdraw(in)
			}
		})
	}
	if last := len(r.effects.Operations) - 1; last >= 0 {
		if request, ok := r.effects.Operations[last].(operations.Request); ok && request.Request.Tag == a.tag {
			request.Count++
			r.effects.Operations[last] = request
			return
		}
	}
	r.emit(operations.Request{Request: a.request(), Count: 1})
}

// withdraw cancels a pending instance's request, and leaves it waiting.
func (r *Reconciler) withdraw(in *instance) {
	a := in.ask
	r.move(in, waiting)
	if a.queue.Len() == 0 {
		r.closeAsk(a)
		return
	}
	r.cancel(a.tag, 1)
}

// cancel emits a cancel, as part of the last operation if that is one for the same tag.
func (r *Reconciler) cancel(tag string, count int) {
	if last := len(r.effects.Operations) - 1; last >= 0 {
		if cancel, ok := r.effects.Operations[last].(operations.Cancel); ok && cancel.Tag == tag {
			cancel.Count += min(count, operations.All-cancel.Count)
			r.effects.Operations[last] = cancel
			return
		}
	}
	r.emit(operations.Cancel{Tag: tag, Count: count})
}

func (r *Reconciler) withdrawAll(a *ask) {
	for a.queue.Len() > 0 {
		r.move(front(&a.queue), waiting)
	}
	r.closeAsk(a)
}

// closeAsk cancels whatever is left under an empty ask's tag. There can be
// something: a cancel finds nothing to withdraw when the grant is already on
// its way here, and that grant may then meet a later request.
func (r *Reconciler) closeAsk(a *ask) {
	delete(r.asks, a.tag)
	r.cancel(a.tag, operations.All)
}

// launchHeld starts the group's granted containers, unless it is a gang that still lacks some.
func (r *Reconciler) launchHeld(g *group, now time.Time) {
	if !g.runs() {
		return
	}
	if g.isGang() && !r.gangComplete(g, now) {
		return
	}
	for g.held.Len() > 0 {
		r.assign(front(&g.held))
	}
}

// assign decides that a held container is to be launched.
func (r *Reconciler) assign(in *instance) {
	r.move(in, assigned)
	in.since = time.Time{}
	r.unsaved.instance(in)
	r.queueLaunch(in.container)
}

// startClock notes when an instance began to want a container.
func (r *Reconciler) startClock(in *instance, now time.Time) {
	in.since = now
	g := in.group
	if limit := g.spec.AllocationTimeout.Duration; limit > 0 {
		r.at(now.Add(limit), func(time.Time) {
			if in.since.Equal(now) && in.state <= held && !g.overdue {
				g.overdue = true
				r.effects.Overdue = append(r.effects.Overdue, g.key)
			}
		})
	}
}

// GiveUp fails the instances of an overdue service that still lack containers.
func (r *Reconciler) GiveUp(service string, explanation records.Explanation, now time.Time) {
	g := r.groups[service]
	if g == nil {
		return // A rollout has removed it meanwhile.
	}
	g.overdue = false
	limit := g.spec.AllocationTimeout.Duration
	late := slices.DeleteFunc(g.newestFirst(backingOff, held), func(in *instance) bool {
		return in.since.IsZero() || limit == 0 || now.Sub(in.since) < limit
	})
	if len(late) == 0 {
		return
	}
	var reasons []string
	for _, wait := range r.waitsOf(g, explanation, now) {
		reasons = append(reasons, wait.Reason)
	}
	r.abandon(g, late, fmt.Sprintf("%d of %d instances got no container within the allocation_timeout of %s. %s",
		len(late), g.counts.active(), limit, strings.Join(slices.Compact(reasons), " ")), now)
}

// Refused takes the news that the cluster can never meet the requests of a tag.
func (r *Reconciler) Refused(tag string, reason string, now time.Time) {
	if a := r.asks[tag]; a != nil {
		r.abandon(a.group, a.group.newestFirst(backingOff, pending), "the cluster refused the request: "+reason, now)
	}
}

// abandon fails instances that cannot be placed. A gang fails whole.
func (r *Reconciler) abandon(g *group, instances []*instance, reason string, now time.Time) {
	switch {
	case g.trialFrom > 0:
		for _, in := range instances {
			if in.since = (time.Time{}); in.state == pending {
				r.withdraw(in)
				r.delayRequest(in, now, now.Add(longestBackoff))
			}
		}
		r.failTrial(fmt.Sprintf("service %s: %s", g.key, reason), now)
		return
	case g.restartsTogether():
		instances = g.newestFirst(backingOff, ready)
	case g.isGang():
		instances = g.newestFirst(backingOff, held)
	}
	for _, in := range instances {
		r.retire(in, failed)
	}
	r.events.add(api.Event{Type: api.EventRefused, Request: g.requestID(), Service: g.service(), Count: len(instances), Reason: reason})
	switch {
	case g.request != nil:
		g.request.Error = reason
		r.unsaved.group(g)
	case g.spec.AllowFailures:
		r.summary.Done = true
		r.failures.add(api.Container{
			Name: instances[0].name(), Service: g.key, Index: instances[0].index,
			State: api.ContainerFailed, Diagnostics: reason,
		})
	default:
		r.fail(failure{cause: api.CauseNeverGranted}, "Service %s failed: %s", g.key, reason)
	}
}
