// Package ending says why an application did not succeed, from nothing but the resource manager's
// report. That outlives the master and its files, and needs no logs.
//
// A spec's master puts the cause on the last line of its diagnostics, since both clusters keep the end
// of a text that is too long. For any other end, the cause is read from the cluster's own words.
package ending

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// ExitCannotGoOn is the exit code of a spec's master that leaves the rest to the next attempt. It is
// EX_TEMPFAIL of sysexits.h.
const ExitCannotGoOn = 75

// notItsOwnFault has the exit codes of a master that gave up on the cluster, or that KILL or TERM ended.
var notItsOwnFault = []records.ExitStatus{ExitCannotGoOn, 137, 143}

// Report is the resource manager's report, with the cause of a failure taken out of its diagnostics.
type Report struct {
	records.ApplicationReport
	// Cause is empty while the application runs, and if it has succeeded.
	Cause api.Cause `json:"cause,omitempty"`
	// ExitStatus is that of the task, container or master that failed, if one did.
	ExitStatus *int `json:"exitStatus,omitempty"`
}

// Diagnostics returns what a spec's master tells the resource manager. Every failure gets the last
// line, so text that a user has supplied is never in its place.
func Diagnostics(outcome api.Outcome) string {
	if outcome.Status == api.Succeeded {
		return outcome.Diagnostics
	}
	line := "Cause: " + string(cmp.Or(outcome.Cause, defaultCause(outcome.Status)))
	if outcome.ExitStatus != nil {
		line += fmt.Sprintf(", exit status %d", *outcome.ExitStatus)
	}
	if outcome.Diagnostics == "" {
		return line + "."
	}
	return outcome.Diagnostics + "\n" + line + "."
}

// defaultCause is the cause of a result that the user's own code, or the user, has chosen.
func defaultCause(status api.FinalStatus) api.Cause {
	switch status {
	case api.Succeeded:
		return ""
	case api.Killed:
		return api.CauseKilled
	}
	return api.CauseCommand
}

var (
	causeLine = lazyregexp.New(`\n?Cause: (command|memory|killed|never_granted|cluster)(?:, exit status (-?\d+))?\.$`)

	// In each of these, the first wording is YARN's and the second the embedded cluster's. Neither
	// cluster lets the reason that a user gives for a kill stand at the start in these words.
	lifetimeEnded = lazyregexp.New(`^(Attempt recovered after RM restart)*(Application is killed by ResourceManager as it has exceeded the lifetime|killed because its lifetime ended)`)
	masterFailed  = lazyregexp.New(`^(Application \S+ failed \d+ times|Unmanaged application \S+ failed|attempt \d+ of \d+)`)
	masterExit    = lazyregexp.New(`(?:exited with +exitCode:|ended before it unregistered: exit) (-?\d+)`)

	clusterStopped = lazyregexp.New(`^the cluster (was shut down|stopped) while the application was running`)
	// overMemory is how a YARN node explains its kill of a master that then exits with a code of its own.
	overMemory = lazyregexp.New(`Diagnostics: (?:\[[^\]]*\])?Container \[pid=[^\]]*\] is running .*?beyond (?:the ')?((?i)physical|virtual)'? memory limit`)
)

// Explain adds the cause to a report.
func Explain(app records.ApplicationReport) Report {
	report := Report{ApplicationReport: app}
	switch {
	case !app.State.Ended():
	case app.State == records.ApplicationFinished:
		report.explainResult()
	case clusterStopped().MatchString(app.Diagnostics):
		report.Cause = api.CauseCluster
	case app.State == records.ApplicationFailed:
		report.explainFailure()
	case lifetimeEnded().MatchString(app.Diagnostics):
		report.Cause = api.CauseDeadline
	default:
		report.Cause = api.CauseKilled
	}
	return report
}

// DescribeCause says why an application has not succeeded, and quotes none of its diagnostics.
func DescribeCause(app records.ApplicationReport) string {
	return Explain(app).Outcome().DescribeCause()
}

// StateOf describes an application in one word: its result if it has one, and otherwise its state.
func StateOf(app records.ApplicationReport) string {
	if app.State == records.ApplicationFinished && app.FinalStatus != records.Undefined && app.FinalStatus != "" {
		return strings.ToLower(string(app.FinalStatus))
	}
	return strings.ToLower(string(app.State))
}

// Outcome returns the report of an application that has ended in the form of a master's own.
func (r Report) Outcome() api.Outcome {
	return api.Outcome{Status: api.FinalStatus(StateOf(r.ApplicationReport)), Diagnostics: r.BriefDiagnostics(), Cause: r.Cause, ExitStatus: r.ExitStatus}
}

// BriefDiagnostics leaves out the pages that YARN adds to the news of a master's death.
func (r Report) BriefDiagnostics() string {
	diagnostics := strings.TrimSpace(r.Diagnostics)
	if r.State == records.ApplicationFailed && MasterExit(diagnostics) != records.ExitUnknown {
		diagnostics, _, _ = strings.Cut(diagnostics, "\n")
	}
	return diagnostics
}

// explainResult handles an end that the master reported.
func (r *Report) explainResult() {
	r.Cause = defaultCause(api.FinalStatus(strings.ToLower(string(r.FinalStatus))))
	line := causeLine().FindStringSubmatch(r.Diagnostics)
	if r.Cause == "" || line == nil {
		return
	}
	r.Diagnostics, r.Cause = strings.TrimSuffix(r.Diagnostics, line[0]), api.Cause(line[1])
	if code, err := strconv.Atoi(line[2]); err == nil {
		r.ExitStatus = &code
	}
}

// explainFailure handles an application that the cluster refused, or whose last master died.
func (r *Report) explainFailure() {
	exit := MasterExit(r.Diagnostics)
	if exit != records.ExitUnknown {
		r.ExitStatus = new(int(exit))
	}
	switch {
	case exit == records.ExitUnknown && !masterFailed().MatchString(r.Diagnostics):
		r.Cause = api.CauseNeverGranted
	case exit == records.ExitPhysicalMemory || exit == records.ExitVirtualMemory:
		r.Cause = api.CauseMemory
	case exit >= 0 && !slices.Contains(notItsOwnFault, exit):
		r.Cause = api.CauseCommand
	default:
		r.Cause = api.CauseCluster
	}
}

// MasterExit finds the master's exit status in the diagnostics of an attempt, or of a failed
// application. That is the only place where either cluster reports it.
func MasterExit(diagnostics string) records.ExitStatus {
	if match := overMemory().FindStringSubmatch(diagnostics); match != nil && strings.EqualFold(match[1], "virtual") {
		return records.ExitVirtualMemory
	} else if match != nil {
		return records.ExitPhysicalMemory
	}
	if match := masterExit().FindStringSubmatch(diagnostics); match != nil {
		if code, err := strconv.Atoi(match[1]); err == nil {
			return records.ExitStatus(code)
		}
	}
	return records.ExitUnknown
}
