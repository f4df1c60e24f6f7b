package master

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// masterEnv returns the variables that the master's process shares with its script.
func masterEnv(s *spec.Spec) spec.Env { return skein.OrdinaryEnv(s, s.Master.Env) }

// scriptEnv returns the environment of a master.script that runs in folder.
func scriptEnv(l launcher, folder string, own map[string]string) []string {
	env := currentEnv()
	bobbinFolder, _, _ := strings.Cut(env["PATH"], string(filepath.ListSeparator))
	texts, assignments := masterEnv(l.spec).Split()
	delete(texts, "PATH") // The node has set it already, behind the folder with bobbin.
	for _, layer := range []map[string]string{l.inherited(), texts, l.variables(l.spec.Master.Resources), own, {"PWD": folder}} {
		maps.Copy(env, layer)
	}
	for _, assignment := range assignments {
		env[assignment.Name] = assignment.Value.Expand(env)
		if assignment.Name == "PATH" && !assignment.Value.RefersTo("PATH") {
			env["PATH"] = bobbinFolder + string(filepath.ListSeparator) + env["PATH"]
		}
	}
	entries := make([]string, 0, len(env))
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// setOwnEnv gives the master's process those of its variables that have references, which its launch
// could not hold. HOME and PATH are left as they are, since a script's start from the node's.
func setOwnEnv(wanted spec.Env) (err error) {
	env := currentEnv()
	_, assignments := wanted.Split()
	for _, assignment := range assignments {
		if env[assignment.Name] = assignment.Value.Expand(env); !spec.CanReferTo(assignment.Name) {
			err = errors.Join(err, os.Setenv(assignment.Name, env[assignment.Name]))
		}
	}
	return err
}

func currentEnv() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
