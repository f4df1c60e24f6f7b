package master

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/staging"
)

// runScript runs master.script, whose exit ends the application. If the
// attempt ends first, the node removes what the script has left running.
func (m *master) runScript() {
	outcome := api.Outcome{Status: api.Succeeded}
	if err := m.execScript(); err != nil {
		outcome = api.Outcome{
			Status:      api.Failed,
			Diagnostics: fmt.Sprintf("The master's script (%s) failed: %v", os.Getenv("CONTAINER_ID"), err),
		}
		// A node that ends this container signals the script and the master
		// together. That is for the next attempt, not a failure of the script.
		if exit, ran := errors.AsType[*exec.ExitError](err); ran && (!exit.Exited() || exit.ExitCode() == exitTerminated) {
			_ = clock.Sleep(m.ctx, signalGrace) // The context is checked below.
		}
	}
	if m.ctx.Err() == nil {
		m.update(func(time.Time) { m.core.End(outcome) })
	}
}

const (
	exitTerminated = 128 + 15
	signalGrace    = 500 * time.Millisecond
)

func (m *master) execScript() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range programNames {
		if err := os.Symlink(self, filepath.Join(staging.Dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	argv := spec.ScriptArgv(m.Spec.Master.Script)
	script := exec.CommandContext(m.ctx, argv[0], argv[1:]...)
	script.Stdout, script.Stderr, script.Env = os.Stdout, os.Stderr, os.Environ()
	env := m.inherited()
	maps.Copy(env, m.Spec.Master.Env)
	maps.Copy(env, m.variables(m.Spec.Master.Resources))
	for name, value := range env {
		script.Env = append(script.Env, name+"="+value)
	}
	return script.Run()
}
