package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// settings is what the resident agent or the worker needs to know of its service. It carries no version, because
// the master that writes it and the agent are the same program.
type settings struct {
	Command []string
	// Assignments are those of the service's variables that refer to others.
	Assignments []spec.Assignment
	Ports       []string
	// Ready and Live have no Script: it has become their Command.
	Ready, Live *spec.Check
	// Stop has no Script either. StopCommand runs it.
	Stop        *spec.Stop
	StopCommand []string
	Logs        *spec.Logs
	AwaitsPeers bool
	// OutlivesCommand is set for a gang that restarts together.
	OutlivesCommand bool
	// Tasks is set for a worker, which has no use for the fields above.
	Tasks *spec.Tasks
	// Collect has the patterns of the files that are results.
	Collect []string
}

// addSettings adds a service's settings to the secrets of its launch, with the scripts that they name.
func addSettings(secrets map[string][]byte, service *spec.Service, command []string, assignments []spec.Assignment) {
	withoutScript := func(check *spec.Check, file string) *spec.Check {
		if check == nil || check.Script == "" {
			return check
		}
		secrets[file], check = []byte(check.Script), new(*check)
		check.Script, check.Command = "", ScriptCommand(file)
		return check
	}
	s := settings{
		Command: command, Assignments: assignments, Ports: service.Ports, Stop: service.Stop, Logs: service.Logs, Collect: service.Collect,
		Ready: withoutScript(service.Ready, readyScriptFile), Live: withoutScript(service.Live, liveScriptFile),
		AwaitsPeers: service.AwaitsPeers(), OutlivesCommand: service.Gang == spec.GangRestartsTogether,
	}
	if s.Stop != nil && s.Stop.Script != "" {
		secrets[stopScriptFile], s.Stop = []byte(s.Stop.Script), new(*s.Stop)
		s.Stop.Script, s.StopCommand = "", ScriptCommand(stopScriptFile)
	}
	s.addTo(secrets)
}

func (s settings) addTo(secrets map[string][]byte) {
	secrets[settingsFile], _ = json.Marshal(s) // Strings and numbers always encode.
}

func readSettings() (s settings, err error) {
	encoded, err := os.ReadFile(filepath.Join(os.Getenv(records.SecretsVariable), settingsFile))
	if err == nil {
		err = json.Unmarshal(encoded, &s)
	}
	if err != nil {
		return s, fmt.Errorf("read the agent's settings: %w", err)
	}
	return s, nil
}
