//go:build unix

package agent

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
)

func signalNamed(name string) syscall.Signal { return unix.SignalNum("SIG" + name) }

// catchSignals keeps the agent alive through the signals that are sent to its group, and through a
// broken pipe. Go already ignores others, such as USR1.
//
// A signal that is caught here has its default action in the command, and one that is ignored stays so
// there. That is right for a node that runs under nohup, unless it is the signal that stops the command.
func catchSignals(stop *spec.Stop) <-chan os.Signal {
	caught := []os.Signal{syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE}
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if !signal.Ignored(sig) || stop != nil && signalNamed(stop.Signal) == sig {
			caught = append(caught, sig)
		}
	}
	const waiting = 16
	signals := make(chan os.Signal, waiting)
	signal.Notify(signals, caught...)
	return signals
}

// exitAs ends this process as the command ended, so that a node can say which signal that was. Go would
// catch the signal, or print its stacks, so a shell takes this process's place and dies of it.
func exitAs(exit proctree.Exit) {
	if exit.Signal != 0 {
		script := fmt.Sprintf("ulimit -c 0; kill -%d $$; exit %d", exit.Signal, exit.Code)
		_ = syscall.Exec("/bin/sh", []string{"sh", "-c", script}, nil) // If it fails, the code says as much.
	}
	os.Exit(exit.Code)
}
