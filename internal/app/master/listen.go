package master

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// listen takes a free port of the range. It starts at a random one, so that
// masters on one node seldom try the same.
func listen(host string, ports spec.PortRange) (listener net.Listener, err error) {
	size := ports.Last - ports.First + 1
	start := rand.IntN(size)
	for i := range size {
		port := ports.First + (start+i)%size
		if listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil || ports.IsZero() {
			return listener, err
		}
	}
	return nil, fmt.Errorf("the master needs two free ports in %s on %s, or three with Skein's protocol: %w", ports, host, err)
}

// listenAgain is listen, but first tries a port that was used before, unless that is 0.
func listenAgain(host string, port int, ports spec.PortRange) (net.Listener, error) {
	if port != 0 {
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
			return listener, nil
		}
	}
	return listen(host, ports)
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// addressOf returns the host:port by which others reach a listener.
func addressOf(host string, listener net.Listener) string {
	return net.JoinHostPort(host, strconv.Itoa(portOf(listener)))
}
