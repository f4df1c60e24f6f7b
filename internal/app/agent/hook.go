package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/scriptfile"
)

// A hook is a command that the agent runs beside the service's own. Its value is an entry in the
// environment of that command, by which even the orphans that it leaves can be told from the service's.
type hook string

const (
	readyHook hook = "BOBBIN_HOOK=ready"
	liveHook  hook = "BOBBIN_HOOK=live"
	stopHook  hook = "BOBBIN_HOOK=stop"
)

// A hookRunner runs hooks with a command's variables, in the agent's working folder.
type hookRunner struct {
	reaper *proctree.Reaper
	env    []string
}

// run runs argv as a shell would, and fails unless it exits with 0. If ctx ends first, it kills all
// of the hook's processes and returns the cause.
func (h hookRunner) run(ctx context.Context, kind hook, argv []string, files []*os.File) error {
	program, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	attributes := &os.ProcAttr{Env: append(slices.Clip(h.env), string(kind)), Files: files}
	child, err := h.reaper.Start(program, argv, attributes)
	if errors.Is(err, syscall.ENOEXEC) {
		shell, args := scriptfile.ThroughShell(program, argv)
		child, err = h.reaper.Start(shell, args, attributes)
	}
	if err == nil {
		select {
		case <-child.Ended:
			err = failureOf(child.Exit)
		case <-ctx.Done():
			child.KillTree(string(kind))
			return context.Cause(ctx)
		}
	}
	if err == nil {
		return nil
	}
	if reason := scriptfile.Explain(".", argv); reason != "" {
		return fmt.Errorf("%w; %s", err, reason)
	}
	return err
}

func failureOf(exit proctree.Exit) error {
	switch {
	case exit.Signal != 0:
		return fmt.Errorf("signal: %v", exit.Signal)
	case exit.Code != 0:
		return fmt.Errorf("exit status %d", exit.Code)
	}
	return nil
}
