//go:build unix

package supervisor

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/scriptfile"
)

const (
	programName = "container-supervisor"
	controlFD   = 3
	reportFD    = 4

	// sweepInterval is the pause between rounds of KILL. They repeat because a process can fork
	// between being listed and being signalled.
	sweepInterval = 10 * time.Millisecond

	// waitingSignals is how many signals can wait for the command's start.
	waitingSignals = 256
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != programName {
		return
	}
	control := gob.NewDecoder(os.NewFile(controlFD, "control"))
	var job Job
	if err := control.Decode(&job); err != nil {
		syscall.Exit(1)
	}
	// Nobody reads the report if the starter has died.
	_ = gob.NewEncoder(os.NewFile(reportFD, "report")).Encode(supervise(job, control))
	// os.Exit would run the race detector's exit hook, which sleeps a second.
	syscall.Exit(0)
}

// supervise runs job until it ends or control closes, and leaves no process.
func supervise(job Job, control *gob.Decoder) Exit {
	ctx, cancel := context.WithCancel(context.Background())
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	signals := make(chan syscall.Signal, waitingSignals)
	go func() {
		defer cancel()
		readSignals(control, signals)
	}()

	// The files stay open until the supervisor exits.
	const logFlags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	stdout, stdoutErr := os.OpenFile(job.Stdout, logFlags, 0o600)
	stderr, stderrErr := os.OpenFile(job.Stderr, logFlags, 0o600)
	reaper, reaperErr := proctree.NewReaper()
	output, outputErr := proctree.NewOutput(ctx, stdout, stderr)
	if err := cmp.Or(stdoutErr, stderrErr, reaperErr, outputErr); err != nil {
		return Exit{Code: codeCannotRun, Reason: err.Error()}
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	pid, err := spawn(job, output)
	output.Started()
	if err != nil {
		fmt.Fprintln(stderr, err) // A shell would report it here too.
		explainFailure(job, stderr)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return Exit{Code: codeNotFound, Reason: err.Error()}
		}
		return Exit{Code: codeCannotRun, Reason: err.Error()}
	}

	tree := processTree{leader: pid, childEnded: childEnded}
	if tree.awaitLeader(ctx, signals); tree.exit != nil && tree.reap() {
		_, err = reaper.EndLeftovers(ctx, proctree.Ending{Output: output, FilterLimit: job.FilterLimit, KillDelay: job.KillDelay})
	}
	tree.end(job.KillDelay)
	if err := cmp.Or(output.Finish(), err); err != nil {
		fmt.Fprintln(stderr, proctree.Incomplete(err))
		return Exit{Code: cmp.Or(tree.exit.Code, proctree.ExitIncomplete), Reason: proctree.Incomplete(err)}
	}
	if tree.exit.Code != 0 && ctx.Err() == nil {
		explainFailure(job, stderr)
	}
	return *tree.exit
}

// readSignals returns when control closes or cannot be read. It never waits for the channel's reader,
// who leaves when the command ends.
func readSignals(control *gob.Decoder, signals chan<- syscall.Signal) {
	for sig := syscall.Signal(0); control.Decode(&sig) == nil; {
		select {
		case signals <- sig:
		default:
		}
	}
}

// explainFailure adds a line to the log if the way in which a script was saved may be to blame.
func explainFailure(job Job, stderr io.Writer) {
	if reason := scriptfile.Explain(job.Dir, job.Args); reason != "" {
		fmt.Fprintln(stderr, "bobbin:", reason)
	}
}

// spawn starts the command as the leader of a new process group.
func spawn(job Job, output *proctree.Output) (pid int, err error) {
	proctree.SetMark(markOf(job.Dir))
	if err := errors.Join(hideOpenFiles(), os.Chdir(job.Dir), usePath(job.Env)); err != nil {
		return 0, err
	}
	path, err := exec.LookPath(job.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell follows a relative PATH entry too
		return 0, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	return forkExec(path, job.Args, &syscall.ProcAttr{
		Env:   job.Env,
		Files: []uintptr{stdin.Fd(), output.Stdout.Fd(), output.Stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
}

// hideOpenFiles stops the command from inheriting our open files: the two pipes, and whatever
// the cluster inherited from the shell that started it.
func hideOpenFiles() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// usePath makes exec.LookPath search the job's PATH instead of ours.
func usePath(env []string) error {
	path := ""
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	return os.Setenv("PATH", path)
}

func forkExec(path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	// A file that the node has just written cannot be run while another process has it open for
	// writing. A child that the node forked meanwhile has it so until it reaches its own exec.
	whileBusy := retry.Policy{First: sweepInterval, Longest: sweepInterval, For: time.Second, While: retry.Is(syscall.ETXTBSY)}
	err = whileBusy.Do(context.Background(), func() (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	if errors.Is(err, syscall.ENOEXEC) {
		shell, shellArgs := scriptfile.ThroughShell(path, args)
		pid, err = syscall.ForkExec(shell, shellArgs, attr)
	}
	if err != nil {
		return 0, &fs.PathError{Op: "exec", Path: path, Err: err}
	}
	return pid, nil
}

// A processTree is the command, which is its leader, and everything that it started.
type processTree struct {
	leader     int
	childEnded <-chan os.Signal
	exit       *Exit // set once the leader is reaped
}

func (t *processTree) awaitLeader(ctx context.Context, signals <-chan syscall.Signal) {
	for t.reap(); t.exit == nil; t.reap() {
		select {
		case sig := <-signals:
			_ = syscall.Kill(-t.leader, sig) // fails only if the group has ended
		case <-t.childEnded:
		case <-ctx.Done():
			return
		}
	}
}

// end sends TERM to the processes that remain. After killDelay it sends KILL, repeatedly, until
// none remains.
func (t *processTree) end(killDelay time.Duration) {
	if !t.reap() {
		return
	}
	t.signal(syscall.SIGTERM)
	kill := time.NewTimer(killDelay)
	for t.reap() {
		select {
		case <-t.childEnded:
		case <-kill.C:
			t.signal(syscall.SIGKILL)
			kill.Reset(sweepInterval)
		}
	}
}

// reap collects ended children and reports whether any process remains.
func (t *processTree) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			// Without a subreaper, the group can have members that are not our children.
			return !proctree.AdoptsOrphans && syscall.Kill(-t.leader, 0) == nil
		case pid == 0:
			return true
		case pid == t.leader && t.exit == nil:
			t.exit = exitOf(status)
		}
	}
}

// signal sends sig to each process. It takes care to send TERM only once, because many programs
// take a second TERM as an order to skip their clean-up.
func (t *processTree) signal(sig syscall.Signal) {
	// An application's supervisors all stop at once, so none may read the others' processes too.
	below, err := proctree.Descendants(os.Getpid())
	// The process group is signalled in one call, as on YARN. Then no member can see another exit
	// before it has the signal itself, and a process forked since the listing is included. That is
	// safe only until the leader is reaped, because the group's id can then be reused.
	toGroup := err != nil || t.exit == nil
	if toGroup {
		_ = syscall.Kill(-t.leader, sig) // fails only if the group has ended
	}
	for _, process := range below {
		if !toGroup || process.Group != t.leader {
			_ = syscall.Kill(process.PID, sig) // fails only if the process has ended
		}
	}
}

func exitOf(status syscall.WaitStatus) *Exit {
	if status.Signaled() {
		sig := status.Signal()
		return &Exit{Code: codeSignalBase + int(sig), Reason: fmt.Sprintf("ended by signal %d (%v)", int(sig), sig)}
	}
	return &Exit{Code: status.ExitStatus()}
}
