// Package agent is the part of the bobbin program that runs inside a service's containers: the ready
// check, and the worker that runs tasks. A service that needs neither runs its command with no agent.
package agent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// program is the bobbin program, from a container's working folder.
const program = staging.Dir + "/bobbin"

// These name the launch's secrets that hold a service's own text. As arguments, every user of the
// node could read them in the list of processes.
const (
	ScriptFile      = "script"
	readyFile       = "ready"
	readyScriptFile = "ready-script"
)

// ScriptCommand returns the command that runs one of the container's secrets as a script.
func ScriptCommand(name string) []string {
	return []string{"bash", "-c", `. "$` + records.SecretsVariable + "/" + name + `"`}
}

// Launch returns the command, variables and secrets with which a service's containers run its own
// command, with what that needs of the agent around it. The hidden commands that it names call
// RunWorker and AwaitReady.
func Launch(service *spec.Service) records.Launch {
	command, secrets := slices.Clone(service.Command), map[string][]byte{}
	if service.Script != "" {
		command, secrets[ScriptFile] = ScriptCommand(ScriptFile), []byte(service.Script)
	}
	if service.Ready != nil {
		check := *service.Ready
		if check.Script != "" {
			secrets[readyScriptFile] = []byte(check.Script)
			check.Script, check.Command = "", ScriptCommand(readyScriptFile)
		}
		secrets[readyFile], _ = json.Marshal(check) // Strings and numbers always encode.
		// The subshell exits at once, so that the command does not find the check among its children.
		// The check exits when it has passed, and nothing of ours stays in the container.
		command = append([]string{"bash", "-c", `(` + program + ` ready &); exec -- "$@"`, "bash"}, command...)
	}
	env, assignments := service.Env.Split()
	if len(assignments) > 0 {
		code, texts := assignmentCode(assignments)
		command, secrets[assignmentsFile] = withAssignments(command), []byte(code)
		maps.Copy(env, texts)
	}
	// A service with tasks has no ready check, so what the worker runs for each task is all of the above.
	if service.Tasks != nil {
		command = append([]string{program, "worker", "--"}, command...)
	}
	return records.Launch{Command: command, Env: env, Secrets: secrets}
}
