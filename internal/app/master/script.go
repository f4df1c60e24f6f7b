package master

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// runScript runs master.script, and returns the outcome that its exit gives the application. If the
// master's container is being stopped, the exit says nothing about the script's work. That is an
// error, and the script is left to the next attempt. The node removes what it has left running.
func runScript(ctx context.Context, l launcher) (api.Outcome, error) {
	detector, err := agent.StartStopDetector()
	if err != nil {
		return api.Outcome{}, err
	}
	defer detector.Close()
	outcome := api.Outcome{Status: api.Succeeded}
	if err := execScript(ctx, l); err != nil {
		outcome = api.Outcome{
			Status:      api.Failed,
			Diagnostics: fmt.Sprintf("The master's script (%s) failed: %v", os.Getenv("CONTAINER_ID"), err),
			Cause:       api.CauseCluster, // Unless the script ran, the master could not prepare it on this node.
		}
		if exit, ran := errors.AsType[*exec.ExitError](err); ran {
			outcome.Cause, outcome.ExitStatus = api.CauseCommand, new(proctree.ExitOf(exit.Sys().(syscall.WaitStatus)).Code)
		}
	}
	return outcome, errors.Join(context.Cause(ctx), detector.Check())
}

func execScript(ctx context.Context, l launcher) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range l.programNames() {
		if err := os.Symlink(self, filepath.Join(staging.Dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// The script is the owner's own, so its credential is the owner's secret.
	launch := records.Launch{Command: agent.ScriptCommand(agent.ScriptFile), Env: map[string]string{}, Secrets: l.access(l.manifest.Secret)}
	launch.Secrets[agent.ScriptFile] = []byte(l.spec.Master.Script)
	if l.skein != nil {
		l.skein.AddTo(&launch, l.spec, "", l.spec.Master.Env)
	}
	launch.Env[records.SecretsVariable], err = writeScriptSecrets(launch.Secrets)
	if err != nil {
		return err
	}
	folder, err := makeScriptFolder(l.spec.Master.Files)
	if err != nil {
		return err
	}
	script := exec.CommandContext(ctx, launch.Command[0], launch.Command[1:]...)
	script.Stdout, script.Stderr, script.Dir = os.Stdout, os.Stderr, folder
	script.Env = scriptEnv(l, folder, launch.Env)
	return script.Run()
}

// writeScriptSecrets does for the script what a node does for a container, and returns the secrets' folder.
func writeScriptSecrets(secrets map[string][]byte) (string, error) {
	folder, err := filepath.Abs(filepath.Join(staging.Dir, "secrets"))
	if err != nil {
		return "", err
	}
	err = os.Mkdir(folder, 0o700)
	for name, secret := range secrets {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), secret, 0o600))
	}
	return folder, err
}

// makeScriptFolder returns a working folder with only the script's files, which it moves there. The
// master's own holds the spec and the application's secrets, which a script could publish by accident.
func makeScriptFolder(files map[string]spec.File) (string, error) {
	folder, err := filepath.Abs(staging.Dir + "-script")
	if err != nil {
		return "", err
	}
	err = os.Mkdir(folder, 0o700)
	for name := range files {
		err = errors.Join(err, os.Rename(name, filepath.Join(folder, name)))
	}
	return folder, err
}
