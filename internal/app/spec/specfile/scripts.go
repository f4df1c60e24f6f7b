package specfile

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/scriptfile"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// script reads text that bash will run. YAML makes every line end a plain LF, but a program that
// copies a Windows file into JSON keeps its CRLF and its byte order mark.
func (r *reader) script(into *string) func(yamlfile.Value) {
	return r.code(func(v yamlfile.Value) {
		r.String(into)(v)
		*into = strings.TrimPrefix(*into, "\ufeff")
		firstLine, _, hasCRLF := strings.Cut(*into, "\r\n")
		// Within quotes a CRLF may be data, as in a request for a server.
		inQuotes := !strings.HasPrefix(firstLine, "#") && (strings.Count(firstLine, `'`)%2 == 1 || strings.Count(firstLine, `"`)%2 == 1)
		switch {
		case !hasCRLF:
		case !inQuotes && strings.Count(*into, "\r\n") == strings.Count(*into, "\n"):
			*into = strings.ReplaceAll(*into, "\r\n", "\n")
		default:
			r.Warn(v, "this has CRLF line ends, which may be meant and are kept; bash takes each CR as part of a word")
		}
	})
}

// ScriptWarnings names the files that a spec ships and seems to run, but that are saved in a way that
// stops a script. A container can tell that of its command, but not of what that command starts.
func ScriptWarnings(s *spec.Spec) (warnings []string) {
	look := func(files map[string]spec.File, code ...string) {
		if len(files) == 0 {
			return
		}
		run := namesRunBy(strings.Join(code, "\n"))
		for _, name := range slices.Sorted(maps.Keys(files)) {
			file := files[name]
			if !isLocal(file) || file.Type != spec.TypeFile || !run[name] && path.Ext(name) != ".sh" {
				continue
			}
			if fault := scriptfile.Fault(file.Source); fault != "" {
				warnings = append(warnings, "the script "+file.Source+" "+fault)
			}
		}
	}
	look(s.Master.Files, s.Master.Script)
	for _, name := range s.ServiceNames() {
		service := s.Services[name]
		code := []string{service.Script, strings.Join(service.Command, " ")}
		if service.Ready != nil {
			code = append(code, service.Ready.Script, strings.Join(service.Ready.Command, " "))
		}
		look(service.Files, code...)
	}
	return slices.Compact(slices.Sorted(slices.Values(warnings)))
}

// runsFile matches ./NAME where a command starts, and NAME after a shell or "source".
var runsFile = lazyregexp.New(`(?m)(?:(?:^|[;&|(]|\b(?:exec|then|do|else|time) |sh -c )[ \t]*\./|\b(?:(?:ba|da|k|z)?sh|source) +(?:\./)?)([^\s;&|()<>]+)`)

func namesRunBy(code string) map[string]bool {
	names := map[string]bool{}
	for _, match := range runsFile().FindAllStringSubmatch(code, -1) {
		names[match[1]] = true
	}
	return names
}
