package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// tcpListen is the state of a listening socket in /proc/net/tcp.
const tcpListen = 0x0A

// checkOwnPort fails unless a process of this container listens on the port. Containers share their
// node's ports, so whatever answers there could be another instance, or another user's server.
func checkOwnPort(port int) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	listeners, err := listenersOn(proc, port)
	if err != nil {
		return err
	}
	processes, err := containerProcesses(proc)
	if err != nil {
		return err
	}
	for _, process := range processes {
		open, err := process.FileDescriptorTargets()
		// Linux hides the files of a process that has gained a privilege, such as that of binding a low port.
		hidden := errors.Is(err, fs.ErrPermission) && len(listeners) > 0
		if hidden || slices.ContainsFunc(open, func(file string) bool { return slices.Contains(listeners, file) }) {
			return nil
		}
	}
	return fmt.Errorf("port %d is held by a process outside this container", port)
}

// listenersOn returns the sockets that listen on a port, as /proc names a process's open files.
func listenersOn(proc procfs.FS, port int) (sockets []string, err error) {
	version4, err := proc.NetTCP() //nolint:staticcheck // Its successor needs a netlink library, for a check that is seldom made.
	if err != nil {
		return nil, err
	}
	version6, err := proc.NetTCP6()                    //nolint:staticcheck // As above.
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // A node may have IPv6 turned off.
		return nil, err
	}
	for _, socket := range append(version4, version6...) {
		if socket.St == tcpListen && socket.LocalPort == uint64(port) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return sockets, nil
}

// containerProcesses finds this container's processes. A node gives each container a session of its
// own, and a daemon that leaves the session still has the container's id in its environment.
func containerProcesses(proc procfs.FS) (procfs.Procs, error) {
	session, err := unix.Getsid(0)
	if err != nil {
		return nil, err
	}
	id := "CONTAINER_ID=" + os.Getenv("CONTAINER_ID")
	all, err := proc.AllProcs()
	return slices.DeleteFunc(all, func(process procfs.Proc) bool {
		if its, err := unix.Getsid(process.PID); err == nil && its == session {
			return false
		}
		env, _ := process.Environ() // It fails for another user's process, or one that has ended.
		return !slices.Contains(env, id)
	}), err
}
