package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
)

func ephemeralPorts() portRange {
	var ports portRange
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &ports.first, &ports.last); err != nil {
		return portRange{32768, 60999} // Linux's default
	}
	return ports
}

// claimPort locks a port, and proves that it can be bound, for TCP and UDP and without SO_REUSEADDR.
//
// The lock is an abstract socket. Like a port, its name is shared by all users of the node's network,
// and is free again however its holder ends. It does not listen, so nothing can reach it.
func claimPort(port int) (lock io.Closer, err error) {
	lock, err = bind(syscall.AF_UNIX, syscall.SOCK_STREAM, &syscall.SockaddrUnix{Name: "@bobbin-port-" + strconv.Itoa(port)})
	if err != nil {
		return nil, err
	}
	for _, kind := range []int{syscall.SOCK_STREAM, syscall.SOCK_DGRAM} {
		for family, address := range map[int]syscall.Sockaddr{
			syscall.AF_INET: &syscall.SockaddrInet4{Port: port}, syscall.AF_INET6: &syscall.SockaddrInet6{Port: port},
		} {
			socket, err := bind(family, kind, address)
			if err == nil {
				socket.Close()
			} else if family == syscall.AF_INET || errors.Is(err, syscall.EADDRINUSE) { // A node may have IPv6 turned off.
				lock.Close()
				return nil, err
			}
		}
	}
	return lock, nil
}

func bind(family, kind int, address syscall.Sockaddr) (io.Closer, error) {
	fd, err := syscall.Socket(family, kind|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	socket := os.NewFile(uintptr(fd), "socket")
	if err := syscall.Bind(fd, address); err != nil {
		socket.Close()
		return nil, os.NewSyscallError("bind", err)
	}
	return socket, nil
}
