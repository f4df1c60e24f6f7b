package specfile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file reads and checks the keys that say how a running service is checked, stopped, replaced and logged.

// dependentKeys holds a service's keys whose defaults depend on its other keys, and so are read after those.
type dependentKeys map[string]yamlfile.Value

func (d dependentKeys) keep(key string) func(yamlfile.Value) {
	return func(v yamlfile.Value) { d[key] = v }
}

func (r *reader) readDependent(written dependentKeys, s *spec.Service) {
	if s.Restart == spec.RestartAlways {
		s.MaxRestarts = spec.Unlimited
	}
	if s.Gang == spec.GangRestartsTogether {
		s.RestartDelay = spec.Duration{} // Every member would be idle meanwhile.
	}
	if s.NeedsStop() {
		s.Stop = spec.NewStop(s)
	}
	if v, given := written["max_restarts"]; given {
		yamlfile.Integer(r.Reader, &s.MaxRestarts)(v)
	}
	if v, given := written["restart_delay"]; given {
		r.Unmarshaled(&s.RestartDelay)(v)
	}
	if v, given := written["stop"]; given {
		s.Stop = r.stop(v, spec.NewStop(s))
	}
	if v, given := written["update"]; given {
		s.Update = new(s.UpdatePolicy())
		r.Object(v, yamlfile.Fields{
			"max_unavailable": yamlfile.Integer(r.Reader, &s.Update.MaxUnavailable),
			"timeout":         r.Unmarshaled(&s.Update.Timeout),
			"min_ready":       r.Unmarshaled(&s.Update.MinReady),
		})
	}
}

func (r *reader) check(v yamlfile.Value, check *spec.Check) *spec.Check {
	r.Object(v, yamlfile.Fields{
		"port": func(v yamlfile.Value) {
			if text, readable := r.Text(v); portName().MatchString(text) {
				check.Port.Name = text
			} else if readable {
				yamlfile.Integer(r.Reader, &check.Port.Number)(v)
			}
		},
		"http":     r.String(&check.HTTP),
		"command":  r.command(&check.Command),
		"script":   r.script(&check.Script),
		"interval": r.Unmarshaled(&check.Interval),
		"timeout":  r.Unmarshaled(&check.Timeout),
		"failures": yamlfile.Integer(r.Reader, &check.Failures),
	})
	r.InheritUnreadable(v, v.Child("port"), v.Child("script"), v.Child("command"))
	return check
}

func (r *reader) live(v yamlfile.Value) *spec.Check {
	check := r.check(v, spec.NewLive())
	if check.Timeout.IsZero() {
		check.Timeout.Duration = max(check.Interval.Duration, time.Second)
	}
	return check
}

func (r *reader) stop(v yamlfile.Value, stop *spec.Stop) *spec.Stop {
	r.Object(v, yamlfile.Fields{
		"delay":  r.Unmarshaled(&stop.Delay),
		"script": r.script(&stop.Script),
		"signal": r.String(&stop.Signal),
		"grace":  r.Unmarshaled(&stop.Grace),
	})
	stop.Signal = strings.TrimPrefix(strings.ToUpper(stop.Signal), "SIG")
	return stop
}

func (r *reader) logs(v yamlfile.Value) *spec.Logs {
	logs := spec.NewLogs()
	r.Object(v, yamlfile.Fields{"max_size": r.Unmarshaled(&logs.MaxSize), "keep": yamlfile.Integer(r.Reader, &logs.Keep)})
	return logs
}

func (r *reader) gang(v yamlfile.Value) spec.Gang {
	together, restart := true, ""
	if v.IsMapping() {
		r.Object(v, yamlfile.Fields{"restart": yamlfile.Choice(r.Reader, &restart, "all")})
	} else {
		r.Bool(&together)(v)
	}
	switch {
	case restart == "all":
		return spec.GangRestartsTogether
	case together:
		return spec.GangStartsTogether
	}
	return spec.NoGang
}

var portName = lazyregexp.New(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

func (c *checker) operating(key string, s *spec.Service) {
	if !slices.Contains([]spec.Restart{spec.RestartOnFailure, spec.RestartAlways, spec.RestartNever}, s.Restart) {
		c.fail(key+".restart", "expected on_failure, always or never, found %.40q", s.Restart)
	} else if s.Restart == spec.RestartNever && s.MaxRestarts != 0 {
		c.fail(key+".max_restarts", `a service with "restart: never" has no restarts`)
	}
	if s.Tasks != nil {
		c.besideTasks(key, s)
		return
	}
	c.ports(key+".ports", s.Ports)
	if s.Ready != nil {
		c.healthCheck(key+".ready", s.Ready, s.Ports)
	}
	if s.Live != nil {
		c.healthCheck(key+".live", s.Live, s.Ports)
		c.positive(key+".live.timeout", s.Live.Timeout)
	}
	if s.Stop != nil {
		c.argument(key+".stop.script", s.Stop.Script)
		if !slices.Contains(spec.Signals, s.Stop.Signal) {
			c.fail(key+".stop.signal", "expected one of %s, found %.40q", strings.Join(spec.Signals, ", "), s.Stop.Signal)
		}
	} else if s.NeedsStop() {
		c.fail(key+".stop", "required beside ports, live and a gang that restarts together")
	}
	if s.Logs != nil {
		c.between(key+".logs.keep", s.Logs.Keep, 1, spec.MaxKeptLogs)
		if s.Logs.MaxSize < spec.MinLogSize {
			c.fail(key+".logs.max_size", "must be at least %s, found %s", spec.Size(spec.MinLogSize), s.Logs.MaxSize)
		}
	}
}

func (c *checker) update(key string, update spec.Update) {
	c.between(key+".max_unavailable", update.MaxUnavailable, 1, spec.MaxInstances)
	c.positive(key+".timeout", update.Timeout)
}

// besideTasks refuses the keys that are about one long-running command, which a worker does not have.
func (c *checker) besideTasks(key string, s *spec.Service) {
	for _, other := range []struct {
		key, what string
		given     bool
	}{
		{"ready", "ready check", s.Ready != nil}, {"live", "live check", s.Live != nil}, {"ports", "ports", len(s.Ports) > 0},
		{"stop", "stop of its own", s.Stop != nil && !s.NeedsStop()}, {"logs", "rotation of logs", s.Logs != nil},
		{"restart", "restart policy; tasks.retries says how often a task runs again", s.Restart != spec.RestartOnFailure},
		{"gang", "gang that restarts together", s.Gang == spec.GangRestartsTogether},
	} {
		if other.given {
			c.fail(key+"."+other.key, "a service with tasks has no %s", other.what)
		}
	}
}

func (c *checker) ports(key string, names []string) {
	if len(names) > spec.MaxPorts {
		c.fail(key, "there are %d, over the limit of %d", len(names), spec.MaxPorts)
		return
	}
	byVariable := map[string]string{}
	for i, name := range names {
		variable := spec.PortVariable(name)
		if !portName().MatchString(name) {
			c.fail(fmt.Sprintf("%s[%d]", key, i), `expected a name such as http, of up to 64 letters, digits, "_" and "-", found %.70q; `+
				"each instance is given a free port, in a variable such as %s", name, spec.PortVariable("http"))
		} else if other, taken := byVariable[variable]; taken {
			c.fail(fmt.Sprintf("%s[%d]", key, i), "%s and %s would both be %s", other, name, variable)
		}
		byVariable[variable] = name
	}
}

func (c *checker) healthCheck(key string, check *spec.Check, ports []string) {
	hasPort := !check.Port.IsZero()
	switch {
	case check.HTTP != "" && (!hasPort || !strings.HasPrefix(check.HTTP, "/")):
		c.fail(key+".http", "expected a path beside a port, such as {port: 8080, http: /health}")
	case hasPort == (check.Script != "" || len(check.Command) > 0), check.Script != "" && len(check.Command) > 0:
		c.fail(key, "set exactly one of port, command and script")
	case check.Port.Name != "" && !slices.Contains(ports, check.Port.Name):
		c.fail(key+".port", "expected a number or one of the service's ports, found %q; add \"ports: [%[1]s]\"", check.Port.Name)
	case hasPort && check.Port.Name == "":
		c.between(key+".port", check.Port.Number, 1, math.MaxUint16)
	}
	c.argument(key+".script", check.Script)
	c.command(key+".command", check.Command)
	c.positive(key+".interval", check.Interval)
	c.between(key+".failures", check.Failures, 1, math.MaxInt32)
}

func (c *checker) positive(key string, duration spec.Duration) {
	if duration.IsZero() {
		c.fail(key, "must be more than 0")
	}
}
