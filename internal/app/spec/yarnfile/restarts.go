package yarnfile

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file translates what follows the end of a command: another run, or the end of the application.

// restarts turns Hadoop's two counts into one. There a node reruns a failed command several times
// before its container has failed, and the service fails when too many containers have.
func (d *draft) restarts() {
	out := d.out
	out.Restart = d.restart
	threshold := d.property(d.component, "container-failure-per-component.threshold")
	containers := d.number(threshold, 10, 0, math.MaxInt32)
	reruns := d.number(d.property(d.component, "container-failure.retry.max"), 10, -1, math.MaxInt32)
	interval := d.property(d.component, "container-failure.retry-interval-ms")
	pause := d.duration(interval, 30*time.Second, time.Millisecond)
	memory := d.duration(d.property(d.component, "container-failure.validity-interval-ms"), 10*time.Minute, time.Millisecond)
	window := d.duration(d.property(nil, "failure-count-reset.window"), 6*time.Hour, time.Second)

	if d.restart == spec.RestartNever {
		out.AllowFailures = containers > 0
		if threshold.text != "" && out.AllowFailures && containers < out.Instances {
			d.warn(threshold.at, "ignored for %s: under NEVER, the other instances go on however many fail", d.name.text)
		}
		return
	}
	if interval.text != "" && reruns != 0 {
		out.RestartDelay = pause
	}
	// A node that forgets failures as fast as they can happen never runs out of reruns.
	endless := reruns < 0 || !memory.IsZero() && pause.Seconds()*float64(reruns) >= memory.Seconds()
	if endless || d.hasHealthThreshold() {
		out.MaxRestarts = spec.Unlimited
		return
	}
	out.MaxRestarts, out.FailureWindow = int(min((int64(containers)+1)*(int64(reruns)+1)-1, math.MaxInt32)), window
}

// hasHealthThreshold reports whether the count of failed containers is switched off, in favour of a
// rule that cannot be honoured. It leaves the property unused, so that it gets its warning.
func (d *draft) hasHealthThreshold() bool {
	const name = propertyPrefix + "container-health-threshold.percent"
	percent, own := d.properties[name]
	if !own {
		percent = d.service.properties[name]
	}
	return d.number(percent, 0, math.MinInt, 100) > 0
}

// ending gives the application a master.script, if a spec's own rules would not end it as Hadoop does.
// There a failure under NEVER lets the rest finish and then fails the service, while allow_failures
// would let it succeed. And a component can be named whose end is the service's.
func (t *translator) ending(s *spec.Spec, drafts []*draft) {
	var decisive []string
	var instances int
	var allowsFailures, endless bool
	for _, d := range drafts {
		if isTrue(t.property(d.component, "container-state-report-as-service-state")) && d.restart != spec.RestartAlways {
			decisive = append(decisive, regexp.QuoteMeta(d.name.text))
		}
		instances += d.out.Instances
		allowsFailures = allowsFailures || d.out.AllowFailures
		endless = endless || d.restart == spec.RestartAlways && d.out.Instances > 0
	}
	if instances == 1 && !endless {
		// Nothing else could be cut short, so the spec's own rules will do.
		for _, d := range drafts {
			d.out.AllowFailures = false
		}
		return
	}
	var rules string
	if len(decisive) > 0 {
		rules = fmt.Sprintf(whenOneEnds, quote(strings.Join(decisive, "|")))
	}
	if !endless && (allowsFailures || rules != "") {
		rules += whenAllEnd
	}
	if rules != "" {
		s.Master.Script = fmt.Sprintf(watchScript, rules)
	}
}

const (
	watchScript = `# This ends the application when YARN Services would, with the same result.
is() { grep -Eq "^($1) +($2) " <<<"$status"; }
fail() { echo "$status" >&2; exit 1; }
while sleep 1; do
  status=$(bobbin status current) || continue
%sdone
exit 1
`
	whenOneEnds = `  is %[1]s failed && fail
  is %[1]s finished && exit 0
`
	whenAllEnd = `  is '[^ :]+' 'waiting|starting|running' && continue
  is '[^ :]+' failed && fail
  is '[^ :]+' finished && exit 0
`
)
