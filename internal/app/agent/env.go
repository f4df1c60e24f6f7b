package agent

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// A value such as $PWD/cache is known only in the container, and differs between a worker's tasks. So a
// bash sets it there and then becomes the command. Bobbin itself would be slower to start, and a node
// could kill a small container for its address space. Where the agent is there anyway, it does this itself.

// assignmentsFile names the launch's secret with the code that sets the variables.
const assignmentsFile = "assignments"

// AfterSecret returns a command that first runs the bash code in one of the launch's secrets. The path of
// bash is given in full because the spec may have replaced PATH.
func AfterSecret(name string, command []string) []string {
	return append([]string{"/bin/bash", "-c", `. "$` + records.SecretsVariable + "/" + name + `"; exec -- "$@"`, "bash"}, command...)
}

// AssignmentCode returns the bash code that makes the assignments. That holds only the names of
// variables. Each text between references travels in a variable of its own, which the code removes.
func AssignmentCode(assignments []spec.Assignment) (code string, texts map[string]string) {
	texts = map[string]string{}
	carry := func(text string) (reference string) {
		name := fmt.Sprintf("BOBBIN_TEXT_%d", len(texts))
		texts[name] = text
		return "${" + name + "}"
	}
	var script strings.Builder
	for _, assignment := range assignments {
		script.WriteString("export " + assignment.Name + `="`)
		if assignment.Name == "PATH" && !assignment.Value.RefersTo("PATH") {
			script.WriteString("${PATH%%:*}:") // The folder with bobbin stays first, as it does before a PATH of plain text.
		}
		for _, part := range assignment.Value {
			switch {
			case part.Variable == "":
				script.WriteString(carry(part.Text))
			case spec.IsOptional(part.Variable):
				script.WriteString("${" + part.Variable + "-" + carry(part.Text) + "}")
			default:
				script.WriteString("${" + part.Variable + "}")
			}
		}
		script.WriteString("\"\n")
	}
	return script.String() + "unset -v " + strings.Join(slices.Sorted(maps.Keys(texts)), " ") + "\n", texts
}

// environment returns the variables of a process: those of base, then own, and then the assignments,
// which may refer to both. No assignment changes one of own.
func environment(base []string, own map[string]string, assignments []spec.Assignment) map[string]string {
	env := make(map[string]string, len(base))
	for _, entry := range base {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	bobbinFolder, _, _ := strings.Cut(env["PATH"], string(filepath.ListSeparator))
	maps.Copy(env, own)
	for _, assignment := range assignments {
		if _, isOwn := own[assignment.Name]; isOwn {
			continue
		}
		env[assignment.Name] = assignment.Value.Expand(env)
		if assignment.Name == "PATH" && !assignment.Value.RefersTo("PATH") {
			env["PATH"] = bobbinFolder + string(filepath.ListSeparator) + env["PATH"]
		}
	}
	return env
}

// entriesOf returns variables in the form in which a process is given them.
func entriesOf(env map[string]string) []string {
	entries := make([]string, 0, len(env))
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}
