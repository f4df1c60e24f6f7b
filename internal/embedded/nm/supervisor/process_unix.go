//go:build unix

package supervisor

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// A Process is a running job, seen from the program that started it.
type Process struct {
	cmd  *exec.Cmd
	mark uint64
	// The job, and then any signals, are sent to the supervisor on control. Closing control tells
	// it to stop. The exit comes back on report. Both carry gob, because JSON would alter bytes
	// that are not UTF-8.
	control, report *os.File
	orders          *gob.Encoder
}

// Start runs job under a new supervisor. The caller must call Wait.
func Start(job Job) (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	controlIn, control, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer controlIn.Close()
	report, reportOut, err := os.Pipe()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer reportOut.Close()

	cmd := &exec.Cmd{
		Path:       self,
		Args:       []string{programName},
		Env:        append(os.Environ(), "GOMAXPROCS=1"),
		ExtraFiles: []*os.File{controlIn, reportOut},
		// Its own session shields it from signals sent to our process group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		control.Close()
		report.Close()
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	controlIn.Close()
	orders := gob.NewEncoder(control)
	// A failed write means that the supervisor died, which Wait reports.
	_ = orders.Encode(job)
	return &Process{cmd: cmd, mark: markOf(job.Dir), control: control, report: report, orders: orders}, nil
}

// PID is the supervisor's process id. The job's processes are below it.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop sends the job's processes TERM and, after the job's delay, KILL. It
// does not wait, and is safe to repeat.
func (p *Process) Stop() { p.control.Close() }

var signalNumbers = map[records.Signal]syscall.Signal{
	records.SignalQuit: syscall.SIGQUIT, records.SignalTerm: syscall.SIGTERM, records.SignalKill: syscall.SIGKILL,
}

// Signal has a valid signal sent to the command's process group, once the command has started and
// unless it has ended. It does not wait.
func (p *Process) Signal(signal records.Signal) {
	_ = p.orders.Encode(signalNumbers[signal]) // This fails only if the job is ending.
}

// Wait returns once the command and everything it started have ended.
func (p *Process) Wait() Exit {
	defer p.control.Close()
	defer p.report.Close()
	var exit Exit
	if err := gob.NewDecoder(p.report).Decode(&exit); err == nil {
		_ = p.cmd.Wait() // the report says all there is to know
		return exit
	}
	// The supervisor died without a report. What it left is killed before Wait collects it,
	// because until then no other session can have the same id.
	killAll(func(process proctree.Process) bool { return process.Session == p.PID() || process.Mark() == p.mark })
	return Exit{
		Code:   codeSignalBase + int(syscall.SIGKILL),
		Reason: fmt.Sprintf("the container's supervisor died (%v)", p.cmd.Wait()),
	}
}

// KillRemains ends what is left of the jobs that ran in these folders. Something can be left only if
// a supervisor was killed together with the program that started it.
func KillRemains(dirs []string) {
	marks := make(map[uint64]bool, len(dirs))
	for _, dir := range dirs {
		marks[markOf(dir)] = true
	}
	if len(marks) > 0 {
		killAll(func(process proctree.Process) bool { return marks[process.Mark()] })
	}
}

// markOf returns a number that is far from any real limit, and from "unlimited".
func markOf(dir string) uint64 {
	sum := sha256.Sum256([]byte(dir))
	return binary.BigEndian.Uint64(sum[:])>>2 | 1<<62
}

// killAll ends the processes that match, and those below them.
func killAll(matches func(proctree.Process) bool) {
	errAlive := errors.New("processes remain")
	// The sweeps end after a second, so that a process stuck in the kernel cannot hold up the exit.
	sweeps := retry.Policy{First: sweepInterval, Longest: sweepInterval, For: time.Second, While: retry.Is(errAlive)}
	_ = sweeps.Do(context.Background(), func() error { // Nothing more can be done about a failure.
		tree, err := proctree.Read()
		for _, process := range tree.Select(matches) {
			if syscall.Kill(process.PID, syscall.SIGKILL) == nil && !process.Zombie {
				err = errAlive
			}
		}
		return err
	})
}
