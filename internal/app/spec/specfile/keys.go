package specfile

import (
	"path"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file is the schema: which keys exist, and where each one's value goes.

func (r *reader) spec(v value) *spec.Spec {
	s := spec.New()
	r.object(v, fields{
		"name":         r.string(&s.Name),
		"queue":        r.string(&s.Queue),
		"user":         r.string(&s.User),
		"node_label":   r.string(&s.NodeLabel),
		"tags":         r.strings(&s.Tags),
		"file_systems": r.strings(&s.FileSystems),
		"max_attempts": integer(r, &s.MaxAttempts),
		"acls":         func(v value) { r.acls(v, &s.ACLs) },
		"master":       func(v value) { r.master(v, &s.Master) },
		"services": func(v value) {
			for _, e := range r.entries(v) {
				s.Services[e.name] = r.service(e.value)
			}
		},
	})
	for _, service := range s.Services {
		if service.NodeLabel == "" {
			service.NodeLabel = s.NodeLabel
		}
	}
	if len(s.Services) == 0 && s.Master.Script == "" && len(r.problems) == 0 {
		r.fail(v, "there is nothing to run; add a service under \"services\", or a master.script")
	}
	return s
}

func (r *reader) acls(v value, a *spec.ACLs) {
	r.object(v, fields{
		"enable":        r.bool(&a.Enable),
		"view_users":    r.strings(&a.ViewUsers),
		"view_groups":   r.strings(&a.ViewGroups),
		"modify_users":  r.strings(&a.ModifyUsers),
		"modify_groups": r.strings(&a.ModifyGroups),
		"ui_users": func(v value) {
			var users []string
			if r.strings(&users)(v); len(users) > 0 {
				r.warn(v, "ignored: the tracking page is read-only and open to all who reach it, and the full page is the owner's alone")
			}
		},
	})
	granted := len(a.ViewUsers)+len(a.ViewGroups)+len(a.ModifyUsers)+len(a.ModifyGroups) > 0
	switch {
	case granted && !a.Enable:
		r.warn(v, "ignored without \"enable: true\"")
	case granted:
		r.warn(v, "these apply to YARN's reports, logs and kill; only the owner can use kv, scale and the other control commands")
	}
}

func (r *reader) master(v value, m *spec.Master) {
	r.object(v, fields{
		"resources": func(v value) { r.resources(v, &m.Resources) },
		"script":    r.string(&m.Script),
		"files":     r.files(&m.Files),
		"env":       r.env(&m.Env),
		"ports":     r.unmarshaled(&m.Ports),
		"log_level": choice(r, &m.LogLevel, "all", "trace", "debug", "info", "warn", "error", "fatal", "off"),
		"log_config": func(v value) {
			r.warn(v, "ignored: the master does not use log4j; set log_level instead")
		},
		"security": func(v value) {
			r.warn(v, "ignored: each application gets a fresh certificate and secret")
		},
	})
	// log4j has two levels more than we do.
	switch m.LogLevel {
	case "all":
		m.LogLevel = "trace"
	case "fatal":
		m.LogLevel = "error"
	}
}

func (r *reader) service(v value) *spec.Service {
	s := spec.NewService()
	s.RelaxLocality = false
	var commands []string
	r.object(v, fields{
		"instances":          integer(r, &s.Instances),
		"priority":           integer(r, &s.Priority),
		"resources":          func(v value) { r.resources(v, &s.Resources) },
		"script":             r.string(&s.Script),
		"command":            r.command(&s.Command),
		"commands":           r.strings(&commands),
		"env":                r.env(&s.Env),
		"files":              r.files(&s.Files),
		"depends":            r.strings(&s.Depends),
		"ready":              func(v value) { s.Ready = r.ready(v) },
		"tasks":              func(v value) { s.Tasks = r.tasks(v) },
		"max_restarts":       integer(r, &s.MaxRestarts),
		"failure_window":     r.unmarshaled(&s.FailureWindow),
		"restart_delay":      r.unmarshaled(&s.RestartDelay),
		"allow_failures":     r.bool(&s.AllowFailures),
		"node_label":         r.string(&s.NodeLabel),
		"nodes":              r.strings(&s.Nodes),
		"racks":              r.strings(&s.Racks),
		"relax_locality":     r.bool(&s.RelaxLocality),
		"locality_wait":      r.unmarshaled(&s.LocalityWait),
		"anti_affinity":      r.bool(&s.AntiAffinity),
		"gang":               r.bool(&s.Gang),
		"allocation_timeout": r.unmarshaled(&s.AllocationTimeout),
	})
	if len(s.Nodes)+len(s.Racks) == 0 {
		s.RelaxLocality = true
	}
	if len(commands) > 0 {
		if s.Script != "" {
			r.fail(value{key: childKey(v.key, "commands")}, "set only one of script, command and commands")
		}
		s.Script = chainCommands(commands)
	}
	if r.faulty[childKey(v.key, "command")] || r.faulty[childKey(v.key, "commands")] {
		r.faulty[childKey(v.key, "script")] = true
	}
	return s
}

// chainCommands gives Skein's older "commands" their meaning: one shell, in
// order, stopping at the first that fails. "set -e" would miss a failing "a && b".
func chainCommands(commands []string) string {
	var script strings.Builder
	for _, command := range commands {
		// The ":" keeps a command that is only a comment from being an empty group.
		script.WriteString("{ :; " + strings.TrimSpace(command) + "\n} || exit\n")
	}
	return script.String()
}

func (r *reader) command(into *[]string) func(value) {
	return func(v value) {
		r.strings(into)(v)
		if v.kind() == yaml.ScalarNode && len(*into) == 1 && strings.ContainsAny((*into)[0], " \t\n") {
			r.fail(v, `expected a list of arguments, such as [echo, hello]; for a shell line, use "script"`)
		}
	}
}

func (r *reader) resources(v value, res *spec.Resources) {
	r.object(v, fields{
		"memory": r.parsed(res.Memory.Set),
		"vcores": integer(r, &res.VCores),
		"gpus":   integer(r, &res.GPUs),
		"fpgas":  integer(r, &res.FPGAs),
		"named": func(v value) {
			res.Named = map[string]int64{}
			for _, e := range r.entries(v) {
				var amount int64
				integer(r, &amount)(e.value)
				res.Named[e.name] = amount
			}
		},
	})
}

func (r *reader) env(into *map[string]string) func(value) {
	return func(v value) {
		*into = map[string]string{}
		for _, e := range r.entries(v) {
			(*into)[e.name], _ = r.text(e.value)
		}
	}
}

// files reads a mapping of names to files, or a list of paths that keep their names.
func (r *reader) files(into *map[string]spec.File) func(value) {
	return func(v value) {
		files := map[string]spec.File{}
		*into = files
		add := func(name string, file spec.File, at value) {
			key := childKey(v.key, name)
			r.lines[key] = r.lineOf(at)
			r.faulty[key] = r.faulty[key] || r.faulty[at.key] || r.faulty[childKey(at.key, "source")]
			if _, taken := files[name]; taken {
				r.fail(at, "two files are named %q", name)
			}
			files[name] = file
		}
		if v.kind() != yaml.MappingNode {
			for _, item := range r.items(v) {
				file := r.file(item)
				add(path.Base(filepath.ToSlash(file.Source)), file, item)
			}
			return
		}
		for _, e := range r.entries(v) {
			add(strings.TrimPrefix(e.name, "./"), r.file(e.value), e.value)
		}
	}
}

func (r *reader) file(v value) spec.File {
	var written spec.File
	if v.kind() == yaml.MappingNode {
		r.object(v, fields{
			"source":     r.string(&written.Source),
			"type":       choice(r, &written.Type, "file", "archive"),
			"visibility": choice(r, &written.Visibility, "application", "private", "public"),
			"size":       integer(r, &written.Size),
			"timestamp":  integer(r, &written.Timestamp),
		})
		// As milliseconds, anything below this is before 1973.
		if written.Timestamp > 0 && written.Timestamp < 1e11 {
			r.warn(value{key: childKey(v.key, "timestamp")}, "this looks like seconds, and nodes expect milliseconds")
		}
	} else {
		r.string(&written.Source)(v)
	}
	return ResolveFile(written, r.opts.Dir)
}

func (r *reader) ready(v value) *spec.Ready {
	ready := &spec.Ready{Interval: spec.Duration{Duration: 500 * time.Millisecond}}
	var script string
	r.object(v, fields{
		"port":     integer(r, &ready.Port),
		"http":     r.string(&ready.HTTP),
		"command":  r.command(&ready.Command),
		"script":   r.string(&script),
		"interval": r.unmarshaled(&ready.Interval),
		"timeout":  r.unmarshaled(&ready.Timeout),
	})
	if script != "" {
		if ready.Command != nil {
			r.fail(v, "set only one of script and command")
		}
		ready.Command = spec.ScriptArgv(script)
	}
	if r.faulty[childKey(v.key, "port")] || r.faulty[childKey(v.key, "script")] || r.faulty[childKey(v.key, "command")] {
		r.faulty[v.key] = true
	}
	return ready
}

// tasks reads a count, a path, or a mapping that gives either with retries.
func (r *reader) tasks(v value) *spec.Tasks {
	if v.kind() != yaml.MappingNode {
		text, _ := r.text(v)
		return ParseTasks(text, r.opts.Dir)
	}
	tasks := &spec.Tasks{Retries: spec.DefaultTaskRetries}
	r.object(v, fields{
		"count":   integer(r, &tasks.Count),
		"file":    r.string(&tasks.File),
		"retries": integer(r, &tasks.Retries),
	})
	if r.faulty[childKey(v.key, "count")] || r.faulty[childKey(v.key, "file")] {
		r.faulty[v.key] = true
	}
	tasks.File = absolutePath(tasks.File, r.opts.Dir)
	return tasks
}
