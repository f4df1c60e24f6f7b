package specfile

import (
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file is the schema: which keys exist, and where each one's value goes.

func (r *reader) spec(v yamlfile.Value) *spec.Spec {
	s := spec.New()
	attemptsGiven := false
	r.Object(v, yamlfile.Fields{
		"name":         r.String(&s.Name),
		"queue":        r.String(&s.Queue),
		"user":         r.String(&s.User),
		"node_label":   r.String(&s.NodeLabel),
		"tags":         r.Strings(&s.Tags),
		"file_systems": r.Strings(&s.FileSystems),
		"max_attempts": func(v yamlfile.Value) {
			attemptsGiven = true
			yamlfile.Integer(r.Reader, &s.MaxAttempts)(v)
		},
		"attempt_window": r.Unmarshaled(&s.AttemptWindow),
		"deadline":       r.Unmarshaled(&s.Deadline),
		"results": func(v yamlfile.Value) {
			r.String(&s.Results)(v)
			s.Results = ResolveResults(s.Results, r.opts.Dir)
		},
		"skein":  r.Bool(&s.Skein),
		"acls":   func(v yamlfile.Value) { r.acls(v, &s.ACLs) },
		"master": func(v yamlfile.Value) { r.master(v, &s.Master) },
		"services": func(v yamlfile.Value) {
			for _, e := range r.Entries(v) {
				s.Services[e.Name] = r.service(e.Value)
			}
		},
	})
	if s.Master.Security != (spec.Security{}) && !s.Skein {
		r.Warn(v.Child("master").Child("security"), "ignored without \"skein: true\": it is the certificate for Skein's protocol")
	}
	if s.Master.Script != "" && !attemptsGiven {
		// Another attempt would run the script again from the top, which only its author can allow.
		s.MaxAttempts = 1
	}
	for _, service := range s.Services {
		if service.NodeLabel == "" {
			service.NodeLabel = s.NodeLabel
		}
	}
	if len(s.Services) == 0 && s.Master.Script == "" && !r.Failed() {
		r.Fail(v, "there is nothing to run; add a service under \"services\", or a master.script")
	}
	return s
}

func (r *reader) acls(v yamlfile.Value, a *spec.ACLs) {
	r.Object(v, yamlfile.Fields{
		"enable":        r.Bool(&a.Enable),
		"view_users":    r.Strings(&a.ViewUsers),
		"view_groups":   r.Strings(&a.ViewGroups),
		"modify_users":  r.Strings(&a.ModifyUsers),
		"modify_groups": r.Strings(&a.ModifyGroups),
		"ui_users":      r.Strings(&a.UIUsers),
	})
	granted := len(a.ViewUsers)+len(a.ViewGroups)+len(a.ModifyUsers)+len(a.ModifyGroups) > 0
	switch {
	case !a.Enable && (granted || len(a.UIUsers) > 0):
		r.Warn(v, "ignored without \"enable: true\"")
	case granted:
		r.Warn(v, "these apply to YARN's reports, logs and kill; only the owner can use kv, scale and the other control commands")
	}
}

func (r *reader) master(v yamlfile.Value, m *spec.Master) {
	r.Object(v, yamlfile.Fields{
		"resources": func(v yamlfile.Value) { r.resources(v, &m.Resources) },
		"script":    r.script(&m.Script),
		"files":     r.files(&m.Files),
		"env":       r.env(&m.Env),
		"ports":     r.Unmarshaled(&m.Ports),
		"log_level": yamlfile.Choice(r.Reader, &m.LogLevel, "all", "trace", "debug", "info", "warn", "error", "fatal", "off"),
		"log_config": func(v yamlfile.Value) {
			r.Warn(v, "ignored: the master does not use log4j; set log_level instead")
		},
		"security": func(v yamlfile.Value) { r.security(v, &m.Security) },
	})
	// Skein takes log4j's levels, two of which our logger lacks.
	switch m.LogLevel {
	case "all":
		m.LogLevel = "trace"
	case "fatal":
		m.LogLevel = "error"
	}
}

func (r *reader) service(v yamlfile.Value) *spec.Service {
	s := spec.NewService()
	s.RelaxLocality = false
	var commands []string
	later := dependentKeys{}
	r.hasTable = v.HasPath("tasks", "table")
	defer func() { r.hasTable = false }()
	r.Object(v, yamlfile.Fields{
		"instances":          yamlfile.Integer(r.Reader, &s.Instances),
		"priority":           yamlfile.Integer(r.Reader, &s.Priority),
		"resources":          func(v yamlfile.Value) { r.resources(v, &s.Resources) },
		"script":             r.script(&s.Script),
		"command":            r.command(&s.Command),
		"commands":           r.code(r.Strings(&commands)),
		"env":                r.env(&s.Env),
		"files":              r.files(&s.Files),
		"depends":            r.Strings(&s.Depends),
		"after":              r.Strings(&s.After),
		"collect":            r.Strings(&s.Collect),
		"ports":              r.Strings(&s.Ports),
		"ready":              func(v yamlfile.Value) { s.Ready = r.check(v, spec.NewReady()) },
		"live":               func(v yamlfile.Value) { s.Live = r.live(v) },
		"stop":               later.keep("stop"),
		"update":             later.keep("update"),
		"logs":               func(v yamlfile.Value) { s.Logs = r.logs(v) },
		"restart":            yamlfile.Choice(r.Reader, &s.Restart, "on_failure", "always", "never"),
		"tasks":              func(v yamlfile.Value) { s.Tasks = r.tasks(v) },
		"control":            r.Bool(&s.Control),
		"max_restarts":       later.keep("max_restarts"),
		"failure_window":     r.Unmarshaled(&s.FailureWindow),
		"restart_delay":      later.keep("restart_delay"),
		"allow_failures":     r.Bool(&s.AllowFailures),
		"node_label":         r.String(&s.NodeLabel),
		"nodes":              r.Strings(&s.Nodes),
		"racks":              r.Strings(&s.Racks),
		"relax_locality":     r.Bool(&s.RelaxLocality),
		"locality_wait":      r.Unmarshaled(&s.LocalityWait),
		"anti_affinity":      r.Bool(&s.AntiAffinity),
		"gang":               func(v yamlfile.Value) { s.Gang = r.gang(v) },
		"allocation_timeout": r.Unmarshaled(&s.AllocationTimeout),
	})
	r.readDependent(later, s)
	if len(s.Nodes)+len(s.Racks) == 0 {
		s.RelaxLocality = true
	}
	if len(commands) > 0 {
		if s.Script != "" {
			r.Fail(v.Child("commands"), "set only one of script, command and commands")
		}
		s.Script = chainCommands(commands)
	}
	r.InheritUnreadable(v.Child("script"), v.Child("command"), v.Child("commands"))
	return s
}

// chainCommands turns Skein's older "commands" key into a script. They run in
// order in one shell, which stops at the first that fails. The script does not
// use "set -e", because that would ignore a failing "a && b".
func chainCommands(commands []string) string {
	var script strings.Builder
	for _, command := range commands {
		// The ":" keeps a command that is only a comment from being an empty group.
		script.WriteString("{ :; " + strings.TrimSpace(command) + "\n} || exit\n")
	}
	return script.String()
}

func (r *reader) command(into *[]string) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		var line commandLine
		for _, item := range r.Items(v) {
			var arg string
			read := r.String(&arg)
			if line.codeIsNext {
				read = r.code(read)
			}
			read(item)
			r.InheritUnreadable(v, item)
			line.add(arg)
			*into = append(*into, arg)
		}
		if v.IsScalar() && len(*into) == 1 && strings.ContainsAny((*into)[0], " \t\n") {
			r.Fail(v, `expected a list of arguments, such as [echo, hello]; for a shell line, use "script"`)
		}
	}
}

func (r *reader) resources(v yamlfile.Value, res *spec.Resources) {
	r.Object(v, yamlfile.Fields{
		"memory": r.Parsed(res.Memory.Set),
		"vcores": yamlfile.Integer(r.Reader, &res.VCores),
		"gpus":   yamlfile.Integer(r.Reader, &res.GPUs),
		"fpgas":  yamlfile.Integer(r.Reader, &res.FPGAs),
		"named": func(v yamlfile.Value) {
			res.Named = map[string]int64{}
			for _, e := range r.Entries(v) {
				var amount int64
				yamlfile.Integer(r.Reader, &amount)(e.Value)
				res.Named[e.Name] = amount
			}
		},
	})
}

// files reads a mapping of names to files, or a list of paths that keep their names.
func (r *reader) files(into *map[string]spec.File) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		files := map[string]spec.File{}
		*into = files
		add := func(name string, file spec.File, at yamlfile.Value) {
			// The checks know a file by its name, even if it was written in a list.
			r.Relocate(v.Child(name), at)
			r.InheritUnreadable(v.Child(name), at, at.Child("source"))
			if err := AddFile(files, name, file); err != nil {
				r.Fail(at, "%v", err)
			}
		}
		if !v.IsMapping() {
			for _, item := range r.Items(v) {
				for _, file := range r.matches(item, false) {
					add(BaseName(file), file, item)
				}
			}
			return
		}
		for _, e := range r.Entries(v) {
			for _, file := range r.matches(e.Value, true) {
				add(strings.TrimPrefix(e.Name, "./"), file, e.Value)
			}
		}
	}
}

// matches reads an entry of "files", and returns each file that it stands for.
func (r *reader) matches(v yamlfile.Value, named bool) []spec.File {
	written := r.file(v)
	if r.Exhausted() {
		return nil
	}
	files, err := ExpandFile(written, named, r.opts.Dir)
	if err != nil {
		r.Fail(v, "%v", err)
	}
	if IsGlob(written.Source) {
		for _, file := range files {
			r.Spend(len(file.Source))
		}
	}
	return files
}

func (r *reader) file(v yamlfile.Value) spec.File {
	var written spec.File
	if v.IsMapping() {
		r.Object(v, yamlfile.Fields{
			"source":     r.String(&written.Source),
			"type":       yamlfile.Choice(r.Reader, &written.Type, "file", "archive"),
			"visibility": yamlfile.Choice(r.Reader, &written.Visibility, "application", "private", "public"),
			"size":       yamlfile.Integer(r.Reader, &written.Size),
			"timestamp":  yamlfile.Integer(r.Reader, &written.Timestamp),
		})
		// Read as milliseconds, a number below this would be a date before 1973.
		if written.Timestamp > 0 && written.Timestamp < 1e11 {
			r.Warn(v.Child("timestamp"), "this looks like seconds, and nodes expect milliseconds")
		}
	} else {
		r.String(&written.Source)(v)
	}
	return written
}
