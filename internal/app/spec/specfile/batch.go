package specfile

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file reads and checks the keys for batch work: tasks, stages and results.

// ResolveResults makes a local folder for results absolute, starting from dir. It leaves a URL as it is.
func ResolveResults(folder, dir string) string {
	if urlPattern().MatchString(folder) {
		return folder
	}
	return absolutePath(folder, dir)
}

// ParseTable returns the tasks of a table whose path is from the current folder.
func ParseTable(path string) *spec.Tasks {
	return &spec.Tasks{Table: absolutePath(path, ""), Retries: spec.DefaultTaskRetries}
}

// tasks reads a count, a path, or a mapping.
func (r *reader) tasks(v yamlfile.Value) *spec.Tasks {
	if !v.IsMapping() {
		text, _ := r.Text(v)
		return ParseTasks(text, r.opts.Dir)
	}
	tasks, idleGiven := &spec.Tasks{Retries: spec.DefaultTaskRetries}, false
	r.Object(v, yamlfile.Fields{
		"count":     yamlfile.Integer(r.Reader, &tasks.Count),
		"file":      r.String(&tasks.File),
		"table":     r.String(&tasks.Table),
		"retries":   yamlfile.Integer(r.Reader, &tasks.Retries),
		"timeout":   r.Unmarshaled(&tasks.Timeout),
		"speculate": r.Bool(&tasks.Speculate),
		"open":      r.Bool(&tasks.Open),
		"idle": func(v yamlfile.Value) {
			idleGiven = true
			r.Unmarshaled(&tasks.Idle)(v)
		},
	})
	r.InheritUnreadable(v, v.Child("count"), v.Child("file"), v.Child("table"), v.Child("open"))
	if tasks.Open && !idleGiven {
		tasks.Idle.Duration = spec.DefaultIdle
	}
	tasks.File, tasks.Table = absolutePath(tasks.File, r.opts.Dir), absolutePath(tasks.Table, r.opts.Dir)
	return tasks
}

func (c *checker) batch(key string, s *spec.Service) {
	if s.Tasks != nil {
		c.tasks(key+".tasks", s.Tasks)
	}
	if len(s.Collect) > 0 && s.Restart == spec.RestartAlways {
		c.fail(key+".collect", `a service with "restart: always" never finishes, so it has no results`)
	}
	for i, pattern := range s.Collect {
		c.pattern(fmt.Sprintf("%s.collect[%d]", key, i), pattern)
	}
}

func (c *checker) tasks(key string, t *spec.Tasks) {
	switch {
	case t.Count != 0 && t.IsShipped() || t.File != "" && t.Table != "":
		c.fail(key, "set only one of count, file and table")
	case t.Open && (t.Count != 0 || t.Table != ""):
		c.fail(key+".open", "the tasks of an open queue are lines, so it can start with a file, but not with a count or a table")
	case t.File != "":
		c.localFile(key, t.File, fs.ModeNamedPipe)
	case t.Table != "":
		c.localFile(key+".table", t.Table, fs.ModeNamedPipe)
	case !t.Open && t.Count == 0:
		c.fail(key, `needs a count, a file, a table or "open: true"; a count must be at least 1`)
	case !t.Open:
		c.between(key, t.Count, 1, spec.MaxTasks)
	}
	if !t.Open && !t.Idle.IsZero() {
		c.fail(key+".idle", `applies only with "open: true"; other workers end as soon as no task is left`)
	}
	c.between(key+".retries", t.Retries, 0, spec.MaxTaskRetries)
}

func (c *checker) pattern(key, pattern string) {
	_, err := path.Match(pattern, "")
	switch {
	case path.IsAbs(pattern) || strings.HasPrefix(pattern, "~/") || slices.Contains(strings.Split(pattern, "/"), ".."):
		c.fail(key, "%q reaches outside the working folder, and only what is inside can be collected", pattern)
	case err != nil:
		c.fail(key, `%q is not a valid pattern; write \[ for a bracket`, pattern)
	default:
		c.label(key, pattern)
	}
}

// stage checks a service that another comes after. It is nil if there is no such service.
func (c *checker) stage(key, name string, earlier *spec.Service) {
	if earlier != nil && earlier.Restart == spec.RestartAlways {
		c.fail(key, `%s has "restart: always", so it never finishes; to wait until it is ready, use "depends"`, name)
	}
}
