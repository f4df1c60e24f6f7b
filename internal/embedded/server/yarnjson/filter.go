package yarnjson

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

var (
	applicationStates = []records.ApplicationState{
		records.ApplicationNew, records.ApplicationNewSaving, records.ApplicationSubmitted, records.ApplicationAccepted,
		records.ApplicationRunning, records.ApplicationFinished, records.ApplicationFailed, records.ApplicationKilled,
	}
	finalStatuses = []records.FinalStatus{records.Undefined, records.Succeeded, records.Failed, records.Killed}
	nodeStates    = []records.NodeState{
		records.NodeNew, records.NodeRunning, records.NodeUnhealthy, records.NodeDecommissioning,
		records.NodeDecommissioned, records.NodeLost, records.NodeRebooted, records.NodeShutdown,
	}
)

// AppQuery is the filters of YARN's list of applications.
type AppQuery struct {
	filter            records.ApplicationFilter
	limit             int
	name              string
	finalStatuses     []records.FinalStatus
	started, finished period
}

// period runs between two Unix times in milliseconds, both included.
type period struct{ begin, end int64 }

func (p period) holds(at int64) bool { return p.begin <= at && at <= p.end }

// ParseAppQuery reads the filters in a request's query.
func ParseAppQuery(r *http.Request) (q AppQuery, err error) {
	query := r.URL.Query()
	q.name = query.Get("name")
	q.filter = records.ApplicationFilter{
		Types: words(query["applicationTypes"]), Tags: words(query["applicationTags"]),
		User: query.Get("user"), Queue: query.Get("queue"),
	}
	if q.filter.States, err = choices("state", slices.Concat(query["states"], query["state"]), applicationStates); err != nil {
		return q, err
	}
	if q.finalStatuses, err = choices("final status", query["finalStatus"], finalStatuses); err != nil {
		return q, err
	}
	if q.started, err = parsePeriod(r, "startedTime"); err != nil {
		return q, err
	}
	if q.finished, err = parsePeriod(r, "finishedTime"); err != nil {
		return q, err
	}
	limit, err := web.QueryInt(r, "limit", math.MaxInt32)
	if err == nil && limit < 1 {
		err = httpapi.BadRequestf("limit must be at least 1, not %d", limit)
	}
	q.limit = int(min(limit, math.MaxInt32))
	return q, err
}

// Select has list apply the filters that it knows, and applies the rest itself. The limit keeps
// the last, which are the newest.
func (q AppQuery) Select(list func(records.ApplicationFilter) []records.ApplicationReport) []records.ApplicationReport {
	apps := slices.DeleteFunc(list(q.filter), func(app records.ApplicationReport) bool {
		return q.name != "" && q.name != app.Name ||
			len(q.finalStatuses) > 0 && !slices.Contains(q.finalStatuses, app.FinalStatus) ||
			!q.started.holds(millis(app.Started)) || !q.finished.holds(millis(app.Finished))
	})
	return apps[max(len(apps)-q.limit, 0):]
}

// SelectNodes applies the "states" filter of a request's query.
func SelectNodes(r *http.Request, nodes []records.Node) ([]records.Node, error) {
	states, err := choices("node state", r.URL.Query()["states"], nodeStates)
	if len(states) == 0 {
		return nodes, err
	}
	return slices.DeleteFunc(nodes, func(node records.Node) bool { return !slices.Contains(states, node.State) }), nil
}

func parsePeriod(r *http.Request, prefix string) (p period, err error) {
	if p.begin, err = web.QueryInt(r, prefix+"Begin", 0); err != nil {
		return p, err
	}
	if p.end, err = web.QueryInt(r, prefix+"End", math.MaxInt64); err != nil {
		return p, err
	}
	if p.begin < 0 || p.begin > p.end {
		return p, httpapi.BadRequestf("%sBegin must be from 0 to %[1]sEnd", prefix)
	}
	return p, nil
}

// words reads a parameter that may be repeated, or hold several values between commas.
func words(values []string) []string {
	var all []string
	for word := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if word = strings.TrimSpace(word); word != "" {
			all = append(all, word)
		}
	}
	return all
}

func choices[T ~string](what string, values []string, known []T) ([]T, error) {
	var chosen []T
	for _, word := range words(values) {
		choice := T(strings.ToUpper(word))
		if !slices.Contains(known, choice) {
			return nil, httpapi.BadRequestf("the %s %.100q is not one of %v", what, word, known)
		}
		chosen = append(chosen, choice)
	}
	return chosen, nil
}
