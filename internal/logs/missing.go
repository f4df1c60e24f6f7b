package logs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// A launchState is how far a container's launch is known to have come. Logs that a node lacks are
// missing only if the container's command ran.
type launchState int

const (
	// notLaunched is a grant that was never used, or whose launch failed.
	notLaunched launchState = iota
	// maybeLaunched is a launch whose answer nobody recorded.
	maybeLaunched
	// launchAccepted means that the node took the launch. The container may still have been stopped
	// while its files were fetched, before it had any logs.
	launchAccepted
)

// launchFiles are the logs that a YARN node writes before it starts the command.
var launchFiles = []string{"prelaunch.out", "prelaunch.err", "launch_container.sh", "directory.info"}

// exitedItself reports whether the container's end shows that it had a process.
func (c *Container) exitedItself() bool {
	return c.Exit >= 0 || c.Exit == records.ExitPhysicalMemory || c.Exit == records.ExitVirtualMemory || c.Exit == records.ExitExcessLogs
}

// missing says what a container's last poll shows to be missing. Failure is that poll's error.
func (s *stream) missing(f *follower, failure error) error {
	c := f.container
	switch {
	case failure != nil && len(f.files) == 0 && neverRan(c, failure):
		return nil
	case failure != nil:
		return fmt.Errorf("logs of %s on %s are missing: %w", c, c.Node, failure)
	}
	sizes := sizesOf(f.listing)
	for _, file := range f.files {
		if _, exists := sizes[file.name]; !exists {
			return fmt.Errorf("%s of %s may be cut short: %s no longer has it", file.name, c, c.Node)
		}
	}
	var names []string
	for _, file := range f.listing {
		names = append(names, file.Name)
	}
	commandWrote := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(launchFiles, name) })
	// A node that rolls Bobbin's logs takes all of an ended container's files but this one.
	taken := s.app.aggregated.rolling.Load() && slices.Equal(names, []string{"prelaunch.out"})
	switch {
	case (len(names) == 0 || taken) && c.exitedItself():
		return fmt.Errorf("logs of %s are missing: %s no longer has them", c, c.Node)
	case !commandWrote && c.Exit != records.ExitSuccess:
		return nil
	case len(f.files) == 0 && s.options.Files != nil:
		return fmt.Errorf("%s has no %s: its log files are %s", c, strings.Join(s.options.Files, " or "), strings.Join(names, ", "))
	}
	// Another framework's containers may call their files anything, but Bobbin's have these two.
	for _, name := range []string{Stdout, Stderr} {
		wanted := s.options.Files == nil || slices.Contains(s.options.Files, name)
		if wanted && c.listed && c.exitedItself() && !slices.Contains(names, name) {
			return fmt.Errorf("%s of %s is missing: %s no longer has it", name, c, c.Node)
		}
	}
	return nil
}

// neverRan reports whether a container whose logs could not be listed has none.
func neverRan(c *Container, failure error) bool {
	switch {
	case c.exitedItself():
		return false
	case c.launch == notLaunched:
		return true
	case !errors.Is(failure, records.ErrNotFound):
		return false
	case c.launch == maybeLaunched || !c.Ended:
		return true
	}
	// A node that took the launch and knows nothing of it has lost the logs, as in a restart, unless
	// it has handed in all that it had.
	return errors.Is(failure, errNoneUploaded) && c.Exit != records.ExitAborted
}
