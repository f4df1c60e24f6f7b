package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
)

// mayStart reports whether a service has nothing left to wait for.
func (r *Reconciler) mayStart(g *group) bool {
	return !slices.ContainsFunc(g.spec.Depends, r.unready) && !slices.ContainsFunc(g.spec.After, r.unfinished)
}

// unready reports whether a service still holds back those that depend on it.
func (r *Reconciler) unready(service string) bool {
	g := r.groups[service]
	return g != nil && (!g.dependenciesMet || g.counts.active() > g.counts.sum(unready, ready) || g.spec.InstanceRules().HoldsBackDependents(g.indexes))
}

// unfinished reports whether a service still holds back those that come after it. Any failure that it
// has had is one that it allows, or the application would be ending.
func (r *Reconciler) unfinished(service string) bool {
	g := r.groups[service]
	switch {
	case g == nil:
		return false
	case !g.dependenciesMet || g.counts.active() > 0 || g.owesTasks() || g.wasCutShort():
		return true
	}
	return g.tasks == nil && len(g.instances) == 0 // It has been scaled to nothing, and may be scaled up again.
}

// awaitsStage reports whether a service has yet to start, because one that it comes after has not finished.
func (r *Reconciler) awaitsStage(g *group) bool {
	return !g.dependenciesMet && slices.ContainsFunc(g.spec.After, r.unfinished)
}

// wasCutShort reports whether the user has stopped instances that the service cannot do without.
func (g *group) wasCutShort() bool { return len(g.stopped) > 0 && !g.spec.AllowFailures }

// endIfStageCutShort ends the application when a stage is over that later ones would wait for in vain.
// One that has lost all its instances is idle, and is not over.
func (r *Reconciler) endIfStageCutShort(g *group) {
	if !g.wasCutShort() || g.counts.active() > 0 || len(g.instances) == 0 {
		return
	}
	for _, later := range g.dependents {
		if !later.dependenciesMet && slices.Contains(later.spec.After, g.key) {
			r.End(api.Outcome{Status: api.Killed, Diagnostics: fmt.Sprintf("%s; so %s cannot start", g.describeStopped(), later.key)})
		}
	}
}

func (r *Reconciler) describeDependencies(g *group) string {
	var reasons []string
	add := func(format string, services []string, holdsBack func(string) bool) {
		services = slices.DeleteFunc(slices.Clone(services), func(name string) bool { return !holdsBack(name) })
		if len(services) > 0 {
			reasons = append(reasons, fmt.Sprintf(format, strings.Join(services, " and ")))
		}
	}
	add("Depends on %s, which must be ready first.", g.spec.Depends, r.unready)
	add("Comes after %s, which must finish first.", g.spec.After, r.unfinished)
	return strings.Join(reasons, " ")
}

// resumed returns the tasks or instances that an earlier application has done.
func (g *group) resumed() api.Ranges {
	if g.spec.Results == nil {
		return nil
	}
	return g.spec.Results.Succeeded
}

// skipResumed finishes the instances that an earlier application has done. If that leaves no work, a new
// application is over at once. Its servers would otherwise start, and wait for ever for a stage to end them.
func (r *Reconciler) skipResumed() {
	resumes, workLeft := false, r.spec.Master.Script != ""
	for _, g := range r.services {
		resumes = resumes || len(g.resumed()) > 0
		if g.tasks != nil {
			workLeft = workLeft || !g.tasks.IsDrained()
			continue
		}
		for _, span := range g.resumed() {
			for index := span[0]; index <= span[1] && g.instances[index] != nil; index++ {
				r.finish(g.instances[index], succeeded)
			}
		}
		workLeft = workLeft || g.spec.Results != nil && g.counts.active() > 0
	}
	if resumes && !workLeft {
		r.End(api.Outcome{Status: api.Succeeded})
	}
}
