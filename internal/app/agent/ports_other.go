//go:build !linux

package agent

import (
	"io"
	"net"
)

func ephemeralPorts() portRange { return portRange{49152, 65535} }

// claimPort proves that a TCP port can be bound. Its lock is the UDP port of the same number, which the
// command therefore cannot use.
func claimPort(port int) (lock io.Closer, err error) {
	if lock, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		lock.Close()
		return nil, err
	}
	listener.Close()
	return lock, nil
}
