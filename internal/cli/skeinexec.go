package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/skein/standin"
	"github.com/bobbin/bobbin/internal/embedded/rundir"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/rmclient"
)

// These are a shell's exit codes for a program that it cannot run.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// programEnd is how a program ended that the command ran for the user. The command ends in the same way.
type programEnd struct{ *os.ProcessState }

func (e programEnd) Error() string { return e.String() }

// cannotRun is a program that could not be started.
type cannotRun struct{ error }

func (e cannotRun) Unwrap() error { return e.error }

func (e cannotRun) exitCode() int {
	if errors.Is(e.error, exec.ErrNotFound) || errors.Is(e.error, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}

func (c *cli) skeinProtocolCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "skein", Short: "Serve Python programs that were written for Skein"}
	cmd.AddCommand(c.skeinExecCommand(), c.globalDriverCommand(), c.launchedDriverCommand())
	return cmd
}

func (c *cli) skeinExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- CMD ARG...",
		Short: "Run a program so that its skein.Client() reaches Bobbin",
		Long: `Run a program so that its skein.Client() starts Bobbin in place of Java, on the
chosen cluster, and exit as the program does. Any other use of java or yarn
reaches the real one, and neither has to be installed.

With no cluster named or running, the program gets a private one, which ends
with it. That cluster's logs are kept for 7 days if the program fails.`,
		Example: "  bobbin skein exec -- python app.py\n  bobbin skein exec --cluster yarn -- dask-gateway-server -f config.py",
		Args:    argumentCount(1, anyNumber),
		RunE: func(cmd *cobra.Command, args []string) error {
			if runtime.GOOS == "windows" {
				return errors.New(`"skein exec" does not work on Windows, and nor does Skein's client`)
			}
			_, err := c.connect()
			if errors.Is(err, rmclient.ErrNoCluster) {
				return c.onPrivateCluster(func(folder string) error { return c.runProgram(folder, args) })
			} else if err != nil {
				return err
			}
			return c.becomeProgram(args)
		},
	}
	cmd.Flags().SetInterspersed(false) // The program's flags are its own, even with no "--".
	return cmd
}

// standInsIn makes the stand-ins for the cluster that the command is connected to, and finds the program among them.
func (c *cli) standInsIn(folder, name string) (path string, env []string, err error) {
	connection := standin.Connection{
		Cluster: c.rm.Options().Cluster, Secret: c.options.Secret, Private: c.private,
		Staging: c.options.Staging, User: c.options.User, Principal: c.options.Principal,
	}
	if c.logLevel != hclog.NoLevel {
		connection.LogLevel = c.logLevel.String()
	}
	if connection.Keytab = c.options.Keytab; connection.Keytab != "" { // The program may change its folder.
		if connection.Keytab, err = filepath.Abs(connection.Keytab); err != nil {
			return "", nil, err
		}
	}
	standIns, err := standin.Create(folder, connection)
	if err != nil {
		return "", nil, fmt.Errorf("make the stand-ins for java and yarn: %w", err)
	}
	if path, err = exec.LookPath(name); err != nil && !errors.Is(err, exec.ErrDot) {
		return "", nil, cannotRun{err}
	}
	return path, standIns.Environ(), nil
}

// becomeProgram leaves no process of Bobbin's beside the program. It returns only if it fails.
func (c *cli) becomeProgram(args []string) error {
	c.sweepRunsMeanwhile()()
	folder, err := rundir.CreateForExec(os.TempDir())
	if err != nil {
		return err
	}
	path, env, err := c.standInsIn(folder, args[0])
	if err != nil {
		return err
	}
	return become(path, args, env)
}

// runProgram runs the program as a child, since this process holds its cluster.
func (c *cli) runProgram(folder string, args []string) error {
	path, env, err := c.standInsIn(folder, args[0])
	if err != nil {
		return err
	}
	state, err := runAttached(path, args, env)
	if err == nil && !state.Success() {
		return programEnd{state}
	}
	return err
}

// standIn does the work of bobbin when it is called as java or yarn. It returns only if it has no program to become.
func (c *cli) standIn(call standin.Call) int {
	path, err := call.Real()
	args := append([]string{path}, call.Arguments()...)
	if forJava, forDriver, is := call.DriverArguments(); is {
		path, err = ownPath()
		args = append([]string{path, "skein", launchedDriver, "--stand-ins", string(c.standIns)}, forDriver...)
		for _, option := range forJava {
			if level, is := strings.CutPrefix(option, "-Dskein.log.level="); is {
				args = append(args, "--skein-log-level", level)
			}
		}
	} else if call.AsksForClassPath() && errors.Is(err, fs.ErrNotExist) {
		return exitSucceeded // With no Hadoop, the class path is empty.
	}
	if err == nil {
		err = become(path, args, os.Environ())
	}
	fmt.Fprintln(c.stderr, "bobbin:", plaintext.Printable(err.Error()))
	return cannotRun{err}.exitCode()
}

// ownPath returns a path of this program that outlasts the stand-in through which it was called.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// useEnclosingCluster gives a command that runs under "skein exec" the cluster of that, unless it names another.
func (c *cli) useEnclosingCluster() {
	if c.standIns != "" && c.options.Cluster == "" && os.Getenv("BOBBIN_CLUSTER") == "" {
		if enclosing, err := c.standIns.Connection(); err == nil { // It may have ended, and left this command behind.
			c.useConnection(enclosing)
		}
	}
}

// useConnection fills in the connection's flags that were not given.
func (c *cli) useConnection(given standin.Connection) {
	c.options.Cluster, c.options.Secret, c.private = given.Cluster, given.Secret, given.Private
	c.options.Staging, c.options.User = cmp.Or(c.options.Staging, given.Staging), cmp.Or(c.options.User, given.User)
	if c.options.Keytab == "" {
		c.options.Keytab, c.options.Principal = given.Keytab, cmp.Or(c.options.Principal, given.Principal)
	}
	c.logLevel = cmp.Or(c.logLevel, hclog.LevelFromString(given.LogLevel))
}
