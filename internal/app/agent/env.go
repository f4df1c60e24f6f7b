package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// A value such as $PWD/cache is known only in the container, and differs between a worker's tasks. So a
// bash sets it there and then becomes the command. Bobbin itself would be slower to start, and a node
// could kill a small container for its address space.

// assignmentsFile names the launch's secret with the code that sets the variables.
const assignmentsFile = "assignments"

// withAssignments returns a command that runs the code in assignmentsFile first. The path of bash is
// given in full because the spec may have replaced PATH.
func withAssignments(command []string) []string {
	return append([]string{"/bin/bash", "-c", `. "$` + records.SecretsVariable + "/" + assignmentsFile + `"; exec -- "$@"`, "bash"}, command...)
}

// assignmentCode returns the bash code that makes the assignments. That holds only the names of
// variables. Each text between references travels in a variable of its own, which the code removes.
func assignmentCode(assignments []spec.Assignment) (code string, texts map[string]string) {
	texts = map[string]string{}
	var script strings.Builder
	for _, assignment := range assignments {
		script.WriteString("export " + assignment.Name + `="`)
		if assignment.Name == "PATH" && !assignment.Value.RefersTo("PATH") {
			script.WriteString("${PATH%%:*}:") // The folder with bobbin stays first, as it does before a PATH of plain text.
		}
		for _, part := range assignment.Value {
			name := part.Variable
			if name == "" {
				name = fmt.Sprintf("BOBBIN_TEXT_%d", len(texts))
				texts[name] = part.Text
			}
			script.WriteString("${" + name + "}")
		}
		script.WriteString("\"\n")
	}
	return script.String() + "unset -v " + strings.Join(slices.Sorted(maps.Keys(texts)), " ") + "\n", texts
}
