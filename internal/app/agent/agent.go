// Package agent is the part of the bobbin program that runs inside a service's containers. The resident
// agent gives a command its ports, checks it, stops it and rotates its output. The worker runs tasks. A
// service that needs neither runs its command with nothing of ours beside it.
package agent

import (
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
	settingsFile    = "agent"
	readyScriptFile = "ready-script"
	liveScriptFile  = "live-script"
	stopScriptFile  = "stop-script"
)

// ScriptCommand returns the command that runs one of the container's secrets as a script.
func ScriptCommand(name string) []string {
	return []string{"bash", "-c", `. "$` + records.SecretsVariable + "/" + name + `"`}
}

// Launch returns the command, variables and secrets with which a service's containers run its own
// command, with what that needs of the agent around it. The hidden commands that it names call
// Main and RunWorker.
func Launch(service *spec.Service) records.Launch {
	command, secrets := slices.Clone(service.Command), map[string][]byte{}
	if service.Script != "" {
		command, secrets[ScriptFile] = ScriptCommand(ScriptFile), []byte(service.Script)
	}
	env, assignments := service.Env.Split()
	if service.HasAgent() {
		addSettings(secrets, service, command, assignments)
		return records.Launch{Command: []string{program, "agent"}, Env: env, Secrets: secrets}
	}
	if len(assignments) > 0 {
		code, texts := AssignmentCode(assignments)
		command, secrets[assignmentsFile] = AfterSecret(assignmentsFile, command), []byte(code)
		maps.Copy(env, texts)
	}
	// What the worker runs for each task is all of the above.
	if service.Tasks != nil {
		command = append([]string{program, "worker", "--"}, command...)
		settings{Tasks: service.Tasks, Collect: service.Collect}.addTo(secrets)
	}
	return records.Launch{Command: command, Env: env, Secrets: secrets}
}
