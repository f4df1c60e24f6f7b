package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// The spec's defaults.
var (
	firstBackoff = spec.NewService().RestartDelay.Duration
	localityWait = spec.NewService().LocalityWait.Duration
)

var (
	epoch     = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	unlimited = records.Resource{}
)

// world plays the cluster, the journal and the clock for one reconciler.
type world struct {
	t require.TestingT
	*Reconciler
	spec    *spec.Spec
	now     time.Time
	hosts   []string
	attempt records.AttemptID
	serial  int64

	saved journal.Entries
	// slowJournal holds back releases, launches and stops until sync, as a write does that has
	// reached the disk but has not returned.
	slowJournal bool
	unsynced    []Effects
	// slowNodes leaves launches unanswered and stops undone until the test acts.
	slowNodes bool

	asked     []records.Request // oldest first
	live      map[records.ContainerID]*liveContainer
	blacklist map[string]bool
	probes    []records.ContainerID
	needed    *NeededFiles
	lastPort  int
	// log holds what was done to the cluster, until the test takes it.
	log []string
}

type liveContainer struct {
	records.Container
	// The launch sets name and spec.
	name    string
	spec    *spec.Service
	agent   playedAgent
	leaving bool
}

// specOf reads services in YAML, in which each gets a size and a script unless it has its own.
func specOf(t require.TestingT, services ...string) *spec.Spec {
	if len(services) == 0 {
		return spec.New()
	}
	var text strings.Builder
	for _, service := range services {
		name, keys, _ := strings.Cut(service, ":")
		fmt.Fprintf(&text, "  %s: {<<: {resources: {memory: 1024, vcores: 1}, script: x},%s}\n", name, keys)
	}
	s, _, err := specfile.Parse(strings.NewReader("services:\n"+text.String()), specfile.Options{})
	require.NoError(t, err)
	return s
}

// newWorld starts an application on the hosts a, b, c and d.
func newWorld(t require.TestingT, services ...string) *world {
	w := &world{
		t: t, spec: specOf(t, services...), now: epoch, hosts: []string{"a", "b", "c", "d"}, saved: journal.Entries{},
		attempt: records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}},
		live:    map[records.ContainerID]*liveContainer{}, blacklist: map[string]bool{},
	}
	w.restart()
	return w
}

func node(host string, state records.NodeState) records.Node {
	return records.Node{ID: records.NodeID(host + ":1"), Rack: "/r", State: state, Capacity: records.Resource{MemoryMiB: 4096, VCores: 4}}
}

// restart begins a new attempt, which is told of every live container but the late ones.
func (w *world) restart(late ...records.ContainerID) {
	var err error
	w.attempt.Number, w.serial = w.attempt.Number+1, 1
	w.asked, w.unsynced, w.probes = nil, nil, nil
	w.Reconciler, err = New(w.spec, asWritten, maps.Clone(w.saved), 1, w.now)
	require.NoError(w.t, err)
	var survivors []records.Container
	for _, id := range w.liveIDs() {
		if w.live[id].agent.asleep = false; !slices.Contains(late, id) {
			survivors = append(survivors, w.live[id].Container)
		}
	}
	w.InheritBlacklist(slices.Sorted(maps.Keys(w.blacklist)), w.now)
	w.Registered(survivors, w.now)
	for _, host := range w.hosts {
		w.UpdateNodes([]records.Node{node(host, records.NodeRunning)})
	}
	w.settle()
}

func (w *world) liveIDs() []records.ContainerID {
	return slices.SortedFunc(maps.Keys(w.live), records.ContainerID.Compare)
}

// settle reconciles until nothing more happens by itself.
func (w *world) settle() {
	for busy := true; busy; {
		effects := w.Reconcile(w.now)
		for _, change := range effects.Changes {
			if w.saved[change.Key] = change.Value; change.Value == nil {
				delete(w.saved, change.Key)
			}
		}
		for _, operation := range effects.Operations {
			w.apply(operation)
		}
		for _, launch := range effects.Launches {
			require.Contains(w.t, string(w.saved[instanceKeyOf(w.containers[launch.Container], launch)]), launch.Container.String(), "launched before the journal has it")
		}
		w.probes, w.needed = append(w.probes, effects.Probes...), cmp.Or(effects.NeededFiles, w.needed)
		for _, id := range effects.Notified {
			if c := w.live[id]; c != nil {
				c.agent.asleep = false
			}
		}
		if w.unsynced = append(w.unsynced, effects); !w.slowJournal {
			w.perform()
		}
		busy = len(effects.Operations)+len(effects.Releases)+len(effects.Launches)+len(effects.Stops)+len(effects.Overdue) > 0
		if next, set := w.NextTimer(); set && !next.After(w.now) {
			busy = true
		}
	}
}

func instanceKeyOf(c *container, launch Launch) string {
	return fmt.Sprintf("%s%s/%d", instancePrefix, c.instance.group.key, launch.Index)
}

// perform carries out the effects that have waited for the journal.
func (w *world) perform() {
	for _, effects := range w.unsynced {
		for _, id := range effects.Releases {
			w.leave("release", id, records.ExitAborted)
		}
		for _, launch := range effects.Launches {
			w.launch(launch)
		}
		for _, id := range effects.Stops {
			w.leave("stop", id, records.ExitStopped)
		}
		for _, service := range effects.Overdue {
			w.GiveUp(service, records.Explanation{Reasons: []string{"The queue is full."}}, w.now)
		}
	}
	w.unsynced = nil
}

func (w *world) sync() {
	w.perform()
	w.settle()
}

func (w *world) note(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func (w *world) apply(operation operations.Operation) {
	switch o := operation.(type) {
	case operations.Request:
		require.NoError(w.t, o.Request.Validate())
		w.asked = append(w.asked, slices.Repeat([]records.Request{o.Request}, o.Count)...)
		if w.note("request %d %s", o.Count, groupOf(o.Request.Tag)); o.Request.Strict {
			w.log[len(w.log)-1] += " on " + strings.Join(o.Request.Hosts, ",")
		}
	case operations.Cancel:
		before := len(w.asked)
		for i := before - 1; i >= 0 && before-len(w.asked) < o.Count; i-- {
			if w.asked[i].Tag == o.Tag {
				w.asked = slices.Delete(w.asked, i, i+1)
			}
		}
		if n := before - len(w.asked); n > 0 {
			w.note("cancel %d %s", n, groupOf(o.Tag))
		}
	case operations.Blacklist:
		for _, host := range o.Add {
			w.blacklist[host] = true
		}
		for _, host := range o.Remove {
			delete(w.blacklist, host)
		}
	}
}

func (w *world) launch(launch Launch) {
	c := w.live[launch.Container]
	if c == nil {
		return // It ended while the journal was being written.
	}
	require.Empty(w.t, c.name, "%s is launched twice", c.ID)
	require.False(w.t, c.leaving, "%s is launched after its release", c.ID)
	c.name, c.spec = launch.Name, launch.Spec
	w.note("launch %s on %s", launch.Name, c.Node.Host())
	if !w.slowNodes {
		w.Started(c.ID, w.now)
	}
}

func (w *world) leave(verb string, id records.ContainerID, status records.ExitStatus) {
	c := w.live[id]
	if c == nil {
		return
	}
	if c.leaving = true; c.name == "" {
		w.note("%s unused on %s", verb, c.Node.Host())
	} else {
		w.note("%s %s", verb, c.name)
	}
	if !w.slowNodes {
		w.complete(id, status)
	}
}

func (w *world) complete(id records.ContainerID, status records.ExitStatus) {
	delete(w.live, id)
	blameless := status == records.ExitAborted || status == records.ExitPreempted || status == records.ExitDisksFailed || status == records.ExitStopped
	w.Exited(id, Exit{Status: status, Diagnostics: "first line\nsecret stderr", ClusterFault: blameless}, w.now)
}

// allocate meets the oldest request that the host can, without telling the reconciler.
func (w *world) allocate(host string) (records.Container, bool) {
	i := slices.IndexFunc(w.asked, func(r records.Request) bool { return !r.Strict || slices.Contains(r.Hosts, host) })
	if i < 0 || w.blacklist[host] {
		return records.Container{}, false
	}
	w.serial++
	c := records.Container{ID: records.NewContainerID(w.attempt, 0, w.serial), Node: node(host, "").ID, Resource: w.asked[i].Resource, Tag: w.asked[i].Tag}
	w.asked = slices.Delete(w.asked, i, i+1)
	w.live[c.ID] = &liveContainer{Container: c}
	return c, true
}

// grant meets one request on each host in turn.
func (w *world) grant(hosts ...string) {
	for _, host := range hosts {
		c, found := w.allocate(host)
		require.True(w.t, found, "nothing is asked of %s", host)
		w.Granted(c, w.now)
		w.settle()
	}
}

// id finds the newest live container that was launched under a name.
func (w *world) id(name string) records.ContainerID {
	for _, id := range slices.Backward(w.liveIDs()) {
		if w.live[id].name == name {
			return id
		}
	}
	require.FailNow(w.t, "no such container", name)
	return records.ContainerID{}
}

func (w *world) exit(name string, status records.ExitStatus) {
	w.complete(w.id(name), status)
	w.settle()
}

// wait moves the clock, stopping at each timer as the master does.
func (w *world) wait(duration time.Duration) {
	end := w.now.Add(duration)
	for next, set := w.NextTimer(); set && !next.After(end); next, set = w.NextTimer() {
		w.now = next
		w.settle()
	}
	w.now = end
}

// do settles after a command that must succeed.
func (w *world) do(err error) {
	require.NoError(w.t, err)
	w.settle()
}

// expect checks, and forgets, what was done to the cluster since the last call.
func (w *world) expect(want ...string) {
	if helper, ok := w.t.(interface{ Helper() }); ok {
		helper.Helper()
	}
	require.Equal(w.t, strings.Join(want, "; "), strings.Join(w.log, "; "))
	w.log = nil
}

func (w *world) forgetLog() { w.log = nil }

func (w *world) service(name string) api.ServiceStatus {
	status, err := w.ServiceStatus(name)
	require.NoError(w.t, err)
	return status
}

func (w *world) why() (reasons []string) {
	for _, wait := range w.Why(records.Explanation{}, w.now) {
		reasons = append(reasons, fmt.Sprintf("%d %s: %s", wait.Count, wait.Service, wait.Reason))
	}
	return reasons
}

func (w *world) request(priority, count int, command ...string) int {
	id, err := w.Request(api.Request{Resources: records.Resource{MemoryMiB: 128}, Priority: &priority, Count: new(count), Command: command}, unlimited)
	w.do(err)
	return id
}

func (w *world) scaleTo(service string, instances int) error {
	return w.Scale(service, api.Scale{Instances: &instances})
}

func asWritten(s *spec.Spec) *spec.Spec { return s }

func named(containers ...string) api.Removal { return api.Removal{Containers: containers} }
