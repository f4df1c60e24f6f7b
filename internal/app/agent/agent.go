// Package agent is the part of the bobbin program that runs inside a service's containers: the ready
// check, and the worker that runs tasks. A service that needs neither runs its command with no agent.
package agent

import (
	"encoding/json"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
)

// program is the bobbin program, from a container's working folder.
const program = staging.Dir + "/bobbin"

// Command returns what a service's containers run: the service's own command, with what it needs of
// the agent around it. The hidden commands that it names call RunWorker and AwaitReady.
func Command(service *spec.Service) []string {
	command := service.Argv()
	if service.Tasks != nil {
		command = append([]string{program, "worker", "--"}, command...)
	}
	if service.Ready != nil {
		// The subshell exits at once, so that the command does not find the check among its children.
		// The check exits when it has passed, and nothing of ours stays in the container.
		check, _ := json.Marshal(service.Ready) // Strings and numbers always encode.
		command = append([]string{"bash", "-c", `(` + program + ` ready "$0" &); exec -- "$@"`, string(check)}, command...)
	}
	return command
}
