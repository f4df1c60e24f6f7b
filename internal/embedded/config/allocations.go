package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// Hadoop's defaults, where they are not the scheduler's.
const (
	fairThreshold   = 0.5
	fairMasterShare = 0.5
)

// maxWarnings is several for each of the most queues. A file with more is refused, not cut short.
const maxWarnings = 10 * maxPools

// Why some elements are not honoured.
const (
	noUsers        = "the embedded cluster does not tell users apart"
	noReservations = "the embedded cluster has no reservation system"
	noPlacement    = "an application goes to the queue that it names, or else to default"
)

// notHonoured gives the reason for each of Hadoop's elements that has no effect here.
var notHonoured = map[string]string{
	"user": noUsers, "userMaxAppsDefault": noUsers, "aclSubmitApps": noUsers, "aclAdministerApps": noUsers,
	"reservation": noReservations, "reservation-agent": noReservations, "reservation-planner": noReservations,
	"reservation-policy": noReservations, "aclAdministerReservations": noReservations,
	"aclListReservations": noReservations, "aclSubmitReservations": noReservations,
	"include": "Hadoop does not follow an XInclude in this file either, so put its content here",
}

// An allocationReader turns a Fair scheduler allocation file into the scheduler's settings. It
// notes each problem and goes on, so that one pass finds them all.
type allocationReader struct {
	name     string
	file     File
	problems yamlfile.Problems

	defaults scheduler.PoolConfig // what a queue has unless it says otherwise
	queues   map[string]*queue    // by the name of the pool

	// These say where Hadoop would create a queue that the file does not list.
	createsAnywhere, createsInParents bool
}

// A setting is an element with one value. It is a mistake if read returns an error.
type setting struct {
	name string
	read valueReader
}

// A place is an element, and the name of the pool that it is in, if any.
type place struct {
	*element
	pool string
}

func parseAllocations(text []byte, name string) (File, error) {
	top, problem := parseXML(text)
	if problem != nil {
		problem.File = name
		return File{}, yamlfile.Problems{*problem}
	}
	if top.name != "allocations" {
		return File{}, yamlfile.Problems{{File: name, Message: describeOtherXML(top)}}
	}
	r := &allocationReader{
		name: name, queues: map[string]*queue{}, createsAnywhere: true,
		defaults: scheduler.PoolConfig{MemoryOnly: true, MasterShare: new(fairMasterShare)},
	}
	r.file.Policy.Preemption.Threshold = new(fairThreshold)
	r.readTop(top)
	r.makePools()

	byLine := func(a, b yamlfile.Problem) int { return cmp.Compare(a.Line, b.Line) }
	if slices.SortStableFunc(r.problems, byLine); len(r.problems) > 0 {
		return File{}, r.problems
	}
	slices.SortStableFunc(r.file.Warnings, byLine)
	return r.file, nil
}

func (r *allocationReader) readTop(top *element) {
	r.checkContainer(place{element: top})
	r.queueNamed(scheduler.RootQueue, top)
	var queues, others []*element
	for _, e := range top.children {
		switch e.name {
		case "queue", "pool":
			queues = append(queues, e)
		case "queuePlacementPolicy":
			r.readPlacement(e)
		default:
			others = append(others, e)
		}
	}
	r.readSettings("", others, r.topSettings())
	for _, e := range queues {
		if !strings.EqualFold(e.attribute("name"), scheduler.RootQueue) {
			r.collectQueue(e, scheduler.RootQueue)
			continue
		}
		if len(queues) > 1 {
			r.warn(place{e, scheduler.RootQueue}, "has other queues beside it, which are taken to be inside it; %s", hadoopRefuses)
		}
		r.queues[scheduler.RootQueue].element = e
		r.collectContent(e, scheduler.RootQueue)
	}
}

// topSettings lists the settings at the top of the file. Of two for one thing, the later counts.
func (r *allocationReader) topSettings() []setting {
	preemption := &r.file.Policy.Preemption
	policy := func(at place, text string) error {
		if r.setPolicy(&r.defaults, at, text); r.defaults.Order == scheduler.FIFO {
			r.warn(at, "is fifo, which is applied only to queues without children; %s", hadoopRefuses)
		}
		return nil
	}
	return []setting{
		{"queueMaxResourcesDefault", r.readMaximum(&r.defaults)},
		{"queueMaxAppsDefault", readCount(&r.defaults.MaxApplications)},
		{"queueMaxAMShareDefault", readMasterShare(&r.defaults.MasterShare)},
		{"defaultQueueSchedulingPolicy", policy},
		{"defaultMinSharePreemptionTimeout", r.readTimeout(&preemption.BelowMin)},
		{"fairSharePreemptionTimeout", r.readTimeout(&preemption.BelowShare)},
		{"defaultFairSharePreemptionTimeout", r.readTimeout(&preemption.BelowShare)},
		{"defaultFairSharePreemptionThreshold", readThreshold(&preemption.Threshold)},
	}
}

// olderNames are other names that Hadoop takes for a setting.
var olderNames = map[string]string{"schedulingMode": "schedulingPolicy", "defaultQueueSchedulingMode": "defaultQueueSchedulingPolicy"}

// readSettings reads the elements that are among the known settings, and names all the others. As
// in Hadoop, the last of several with one name counts.
func (r *allocationReader) readSettings(pool string, elements []*element, known []setting) {
	last := map[string]*element{}
	for _, e := range elements {
		name := cmp.Or(olderNames[e.name], e.name)
		if !slices.ContainsFunc(known, func(s setting) bool { return s.name == name }) {
			r.warnUnused(place{e, pool}, known)
			continue
		}
		if earlier := last[name]; earlier != nil {
			r.warn(place{earlier, pool}, "has no effect, since line %d sets it again", e.line)
		}
		last[name] = e
	}
	for _, s := range known {
		if e := last[s.name]; e != nil {
			r.readSetting(place{e, pool}, s)
		}
	}
}

func (r *allocationReader) readSetting(at place, s setting) {
	if len(at.children) > 0 || at.text() == "" {
		r.fail(at, "needs a single value, as text")
		return
	}
	r.checkAttributes(at)
	if err := s.read(at, at.text()); err != nil {
		r.fail(at, "is %.80q: %v", at.text(), err)
	}
}

func (r *allocationReader) warnUnused(at place, known []setting) {
	if reason, listed := notHonoured[at.name]; listed || len(r.file.Warnings) == maxWarnings {
		r.warn(at, "is not honoured: %s", reason)
		return
	}
	names := append([]string{"queue"}, slices.Sorted(maps.Keys(notHonoured))...)
	for _, s := range known {
		names = append(names, s.name)
	}
	hint := ""
	if closest := yamlfile.Closest(at.name, names); closest != "" {
		hint = fmt.Sprintf("; did you mean <%s>?", closest)
	}
	r.warn(at, "is not honoured: Apache Hadoop's Fair scheduler has no such element here%s", hint)
}

// readPlacement finds out whether queues are created on demand, and names the rules that would send
// an application anywhere else than this cluster does.
func (r *allocationReader) readPlacement(policy *element) {
	r.createsAnywhere, r.createsInParents = false, false
	specified := false
	for _, rule := range policy.children {
		at, name := place{element: rule}, rule.attribute("name")
		toDefault := name == "default" && scheduler.PoolName(rule.attribute("queue")) == scheduler.DefaultPool
		switch {
		case name == "specified" && !specified:
			specified, r.createsAnywhere = true, strings.EqualFold(cmp.Or(rule.attribute("create"), "true"), "true")
		case toDefault && r.createsAnywhere:
		case toDefault && specified:
			r.warn(at, "of <queuePlacementPolicy> is honoured only for an application that names no queue; one that names an unknown queue is refused")
		default:
			r.createsInParents = r.createsInParents || name == "nestedUserQueue"
			r.warn(at, "of <queuePlacementPolicy> is not honoured: %s", noPlacement)
		}
	}
}

// checkContainer names the text and the unknown attributes of an element that holds others.
func (r *allocationReader) checkContainer(at place, attributes ...string) {
	if text := at.text(); text != "" {
		r.warn(at, "holds the text %.40q, which has no effect", text)
	}
	r.checkAttributes(at, attributes...)
}

func (r *allocationReader) checkAttributes(at place, known ...string) {
	for _, attribute := range at.attributes {
		// Those that declare or have a namespace are addressed to XML tools.
		if name := attribute.Name; name.Space == "" && name.Local != "xmlns" && !slices.Contains(known, name.Local) {
			r.warn(at, "has the attribute %.40q, which has no effect", name.Local)
		}
	}
}

// hadoopRefuses ends a warning about something whose meaning is plain, but which a site cannot have.
const hadoopRefuses = "Hadoop would refuse this file"

func (r *allocationReader) warn(at place, format string, args ...any) {
	if len(r.file.Warnings) == maxWarnings && len(r.problems) == 0 {
		r.fail(at, "is past the limit of %d parts that are not honoured; is this an allocation file?", maxWarnings)
	}
	if len(r.file.Warnings) < maxWarnings {
		r.file.Warnings = append(r.file.Warnings, r.problem(at, fmt.Sprintf(format, args...)))
	}
}

func (r *allocationReader) fail(at place, format string, args ...any) {
	switch {
	case len(r.problems) < yamlfile.MaxProblems:
		r.problems = append(r.problems, r.problem(at, fmt.Sprintf(format, args...)))
	case len(r.problems) == yamlfile.MaxProblems:
		r.problems = append(r.problems, yamlfile.Problem{File: r.name, Line: at.line, Message: "too many problems; the rest are not listed"})
	}
}

func (r *allocationReader) problem(at place, message string) yamlfile.Problem {
	tag := fmt.Sprintf("<%.60s>", at.name)
	for _, key := range []string{"name", "href"} {
		if value := at.attribute(key); value != "" {
			tag = fmt.Sprintf("<%.60s %s=%.100q>", at.name, key, value)
		}
	}
	problem := yamlfile.Problem{File: r.name, Line: at.line, Message: tag + " " + message}
	if at.pool == scheduler.RootQueue {
		problem.Key = "queue root"
	} else if at.pool != "" {
		problem.Key = "queue root." + at.pool
	}
	return problem
}
