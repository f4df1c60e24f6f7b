//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// become replaces this process with a program. It returns only if it fails.
func become(path string, args, env []string) error {
	return cannotRun{fmt.Errorf("%s: %w", path, syscall.Exec(path, args, env))}
}

// runAttached runs a program on this process's standard streams, and passes signals on to it. The program
// stays in this process group, so that a shell's job control covers both.
func runAttached(path string, args, env []string) (*os.ProcessState, error) {
	passed := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}
	signals := make(chan os.Signal, len(passed))
	signal.Notify(signals, slices.DeleteFunc(passed, signal.Ignored)...)
	defer signal.Stop(signals)
	program, err := os.StartProcess(path, args, &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return nil, cannotRun{err}
	}
	ended := inBackground(program.Wait)
	for {
		select {
		case end := <-ended:
			return end.value, end.err
		case received := <-signals:
			// A terminal sends its keys' signals to the whole group, and a second Ctrl-C would cut the program's cleanup short.
			if fromKeys := received == syscall.SIGINT || received == syscall.SIGQUIT; !fromKeys || !inForeground() {
				_ = program.Signal(received) // It may just have ended.
			}
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && group == own
}

// exitCode returns the code that a shell would show. If a signal ended the program, it ends this process
// too, since a shell stops a script at Ctrl-C only if the command died of it.
func (e programEnd) exitCode() int {
	status, _ := e.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		return e.ExitCode()
	}
	// Go would ignore the other signals, or print its stacks.
	if slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL}, status.Signal()) {
		signal.Reset(status.Signal())
		_ = syscall.Kill(os.Getpid(), status.Signal())
		time.Sleep(time.Second) // Another thread may be the one to take the signal.
	}
	return 128 + int(status.Signal())
}
