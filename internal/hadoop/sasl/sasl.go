// Package sasl is the client's side of SASL, the challenge-and-response framework with which
// Hadoop's RPC connections log in. It defines the interface of a login mechanism, chooses whether
// later messages are signed or encrypted, and implements DIGEST-MD5 (RFC 2831), the mechanism that
// tokens use.
package sasl

import (
	"fmt"
	"slices"
)

// Mechanism is one run of a login exchange.
type Mechanism interface {
	// Step answers a challenge. The first is empty if the client speaks first.
	Step(challenge []byte) (response []byte, err error)
	// Finish fails unless the server has proved itself. The layer is nil if only the login is protected.
	Finish() (Layer, error)
}

// Layer protects the messages that follow a login. Each direction is used by one goroutine at a
// time, and in order.
type Layer interface {
	// MaxPayload is the most that one Wrap may take.
	MaxPayload() int
	Wrap(payload []byte) ([]byte, error)
	// Unwrap may overwrite message.
	Unwrap(message []byte) ([]byte, error)
}

// Protection is how much of a connection is guarded. Larger is stronger.
type Protection int

// The values of hadoop.rpc.protection.
const (
	Authentication Protection = iota
	Integrity
	Privacy
)

var protectionNames = []string{"authentication", "integrity", "privacy"}

func (p Protection) String() string { return protectionNames[p] }

// ParseProtection reads one value of hadoop.rpc.protection.
func ParseProtection(name string) (Protection, error) {
	index := slices.Index(protectionNames, name)
	if index < 0 {
		return 0, fmt.Errorf("hadoop.rpc.protection is %q, but must be one of %v", name, protectionNames)
	}
	return Protection(index), nil
}

// Choose picks the first wanted protection that is offered. Failing that it takes a stronger one,
// but never one weaker than all that are wanted. Wanting none means Authentication.
func Choose(wanted, offered []Protection) (Protection, error) {
	if len(wanted) == 0 {
		wanted = []Protection{Authentication}
	}
	for _, protection := range wanted {
		if slices.Contains(offered, protection) {
			return protection, nil
		}
	}
	if len(offered) > 0 && slices.Max(offered) > slices.Min(wanted) {
		return slices.Max(offered), nil
	}
	return 0, fmt.Errorf("hadoop.rpc.protection asks for %v, but the server offers only %v: use the cluster's own core-site.xml", wanted, offered)
}

// MaxBuffer is the size of wrapped message that we ask servers to keep to, and the most we send.
const MaxBuffer = 65536

// PayloadLimit turns the buffer size that a server announced into a Layer's MaxPayload.
func PayloadLimit(serverBuffer int) (int, error) {
	const overhead = 128 // more than any layer's header, padding and checksum
	if serverBuffer <= overhead {
		return 0, fmt.Errorf("the server's buffer of %d bytes is too small to carry a message", serverBuffer)
	}
	return min(serverBuffer, MaxBuffer) - overhead, nil
}
