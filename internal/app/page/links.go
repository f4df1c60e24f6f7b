package page

import (
	"maps"
	"net/url"
	"strconv"

	"github.com/bobbin/bobbin/internal/logs"
)

// The parameters of the pages that lead off the application's own. All others, such as filters and the
// numbers of tables' pages, go along in every link, so that the way back leads to the same list.
const (
	specKey       = "spec"
	valueKey      = "key"
	containerKey  = "container"
	generationKey = "generation"
	filesKey      = "files"
	tasksKey      = "tasks"
	taskStateKey  = "having"
	taskRowsKey   = "rows"
	taskKey       = "task"
	// logKey names a container and fileKey one of its logs, but its stdout and stderr have those words for keys.
	logKey  = "log"
	fileKey = "file"
	// startKey and endKey bound the part of a log that is one task's.
	startKey = "start"
	endKey   = "end"
	// fromKey or beforeKey says which stretch of a log to show, and downloadKey asks for all of it.
	fromKey     = "from"
	beforeKey   = "before"
	downloadKey = "download"
)

var ownKeys = []string{
	specKey, valueKey, containerKey, generationKey, filesKey, tasksKey, taskStateKey, taskRowsKey, taskKey,
	logKey, fileKey, logs.Stdout, logs.Stderr, startKey, endKey, fromKey, beforeKey, downloadKey,
}

// links makes a page's links. Each is a bare query string.
type links struct{ kept url.Values }

func newLinks(query url.Values) links {
	kept := url.Values{}
	for key := range query {
		if value := query.Get(key); value != "" {
			kept.Set(key, value)
		}
	}
	for _, key := range ownKeys {
		kept.Del(key)
	}
	return links{kept}
}

func (l links) to(page string) string {
	if len(l.kept) == 0 {
		return "?" + page
	}
	return "?" + page + "&" + l.kept.Encode()
}

func parameter(key, value string) string { return key + "=" + url.QueryEscape(value) }

// Back leads to the application's page.
func (l links) Back() string { return "?" + l.kept.Encode() }

// Filter leads to the list of containers, with one more filter.
func (l links) Filter(key, value string) string {
	query := maps.Clone(l.kept)
	query.Set(key, value)
	query.Del("containers")
	return "?" + query.Encode() + "#containers"
}

// Spec, Value, Container, Tasks and Task lead to the pages of those names.
func (l links) Spec() string               { return l.to(specKey) }
func (l links) Value(key string) string    { return l.to(parameter(valueKey, key)) }
func (l links) Container(id string) string { return l.to(parameter(containerKey, id)) }
func (l links) Tasks(service, state string) string {
	return l.to(parameter(tasksKey, service) + "&" + parameter(taskStateKey, state))
}
func (l links) Task(service string, task int) string {
	return l.to(parameter(taskKey, service+"/"+strconv.Itoa(task)))
}

// Member leads to a gang's member as it was at the end of a generation.
func (l links) Member(id string, generation int) string {
	return l.to(parameter(containerKey, id) + "&" + parameter(generationKey, strconv.Itoa(generation)))
}

// Log leads to the end of one of a container's logs. With no file, that is a master's own log.
func (l links) Log(container, file string) string {
	switch file {
	case logs.Stdout, logs.Stderr:
		return l.to(parameter(file, container))
	case "":
		return l.to(parameter(logKey, container))
	}
	return l.to(parameter(logKey, container) + "&" + parameter(fileKey, file))
}

// withOffset adds a place in a log to the link to that log.
func withOffset(link, key string, offset int64) string {
	return link + "&" + parameter(key, strconv.FormatInt(offset, 10))
}

// span leads to the end of a part of a log.
func (l links) span(container, file string, of logs.Span) string {
	link := l.Log(container, file)
	if of.Start != logs.WholeLog.Start {
		link = withOffset(link, startKey, of.Start)
	}
	if of.End != logs.WholeLog.End {
		link = withOffset(link, endKey, of.End)
	}
	return link
}
