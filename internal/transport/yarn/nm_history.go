package yarn

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// A node answers a signal or a restart before it acts, and reports on neither. All that tells what it
// has done is the container's diagnostics, to which it adds a dated entry for each step.

// These begin the entries that matter.
const (
	entrySignal       = "Sent signal "
	entryRestart      = "Container will be Restarted"
	entryUpgrade      = "Container will be Re-initialized"
	entryRollback     = "Container upgrade will be Rolled-back"
	entryAutoRollback = "Container Re-init Auto Rolled-Back"
	entryFetchFailed  = "Container aborting re-initialization.. "
	entryFailure      = "Exception from container-launch"
	entryRetryable    = "Diagnostic message from attempt"
	entryFailedExit   = "Container exited with a non-zero exit code "
)

const datePattern = `\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\]`

var entryDate = lazyregexp.New(datePattern)

// The date tells an entry from an earlier one with the same text.
type entry struct{ date, text string }

// A history is a container's entries, oldest first. A node keeps only the last 10,000 characters.
type history []entry

func parseHistory(diagnostics string) history {
	var entries history
	dates := entryDate().FindAllString(diagnostics, -1)
	for i, text := range entryDate().Split(diagnostics, -1)[1:] {
		entries = append(entries, entry{dates[i], text})
	}
	return entries
}

// last returns the newest entry that begins with any of the texts, or an empty one.
func (h history) last(beginnings ...string) entry {
	for _, e := range slices.Backward(h) {
		if slices.ContainsFunc(beginnings, e.begins) {
			return e
		}
	}
	return entry{}
}

func (e entry) begins(text string) bool { return strings.HasPrefix(e.text, text) }

// added returns the newest entry that begins with the text, unless the earlier history had it too.
func (h history) added(earlier history, beginning string) (entry, bool) {
	e := h.last(beginning)
	return e, e.date != "" && e.date != earlier.last(beginning).date
}

// rolledBack says why the last upgrade was rolled back, or is empty if it was not.
func (h history) rolledBack() string {
	switch e := h.last(entryUpgrade, entryRollback, entryAutoRollback); {
	case e.begins(entryRollback):
		return "it was rolled back"
	case e.begins(entryAutoRollback):
		exit := strings.TrimPrefix(h[:slices.Index(h, e)].last(entryFailedExit).text, entryFailedExit)
		if code, _, found := strings.Cut(exit, "."); found {
			return "its command ended with exit " + code + ", so the node rolled it back"
		}
		return "its command failed, so the node rolled it back"
	}
	return ""
}

// signalEntry matches the whole of an entry about a signal.
var signalEntry = lazyregexp.New(datePattern + entrySignal + `[^\n]*\n`)

// ofLastRun leaves out of a container's diagnostics the signals, and what concerns its earlier runs. What
// is left starts with the reason for its end, as it does for a container that ran once.
func ofLastRun(diagnostics string) string {
	diagnostics = signalEntry().ReplaceAllString(diagnostics, "")
	entries := parseHistory(diagnostics)
	changes := []string{entryRestart, entryUpgrade, entryRollback, entryAutoRollback, entryFetchFailed}
	if entries.last(append(changes, entryRetryable)...).date == "" {
		return diagnostics
	}
	var kept string
	for _, e := range slices.Backward(entries) {
		if slices.ContainsFunc(changes, e.begins) {
			break
		}
		if kept = e.date + e.text + kept; e.begins(entryFailure) || e.isKill() {
			break
		}
	}
	return kept
}

func (e entry) isKill() bool {
	// This gives a negative status for the node's own reasons, and the one that it is given otherwise.
	return decodeExit(0, e.text) != 0
}
