package master

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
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
		}
	}
	return outcome, errors.Join(context.Cause(ctx), detector.Check())
}

func execScript(ctx context.Context, l launcher) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range programNames {
		if err := os.Symlink(self, filepath.Join(staging.Dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	argv := spec.ScriptArgv(l.spec.Master.Script)
	script := exec.CommandContext(ctx, argv[0], argv[1:]...)
	script.Stdout, script.Stderr, script.Env = os.Stdout, os.Stderr, os.Environ()
	env := l.inherited()
	maps.Copy(env, l.spec.Master.Env)
	maps.Copy(env, l.variables(l.spec.Master.Resources))
	for name, value := range env {
		script.Env = append(script.Env, name+"="+value)
	}
	return script.Run()
}
