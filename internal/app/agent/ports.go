package agent

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
)

// A portRange includes both of its ends.
type portRange struct{ first, last int }

func (r portRange) has(port int) bool { return r.first <= port && port <= r.last }

var (
	// usualPorts lie above those of Hadoop's own servers, and below those that Linux gives out.
	usualPorts = portRange{20000, 29999}
	allPorts   = portRange{10000, 65535}
)

// heldPorts are ports that no other agent on the node will take, until release or this process's end.
type heldPorts struct {
	numbers []int
	locks   []io.Closer
}

// takePorts finds free ports. It avoids the ephemeral ones if it can, since any outgoing connection
// could take one of those before the command binds it.
func takePorts(count int) (held heldPorts, err error) {
	ephemeral := ephemeralPorts()
	for _, search := range []struct{ within, except portRange }{{usualPorts, ephemeral}, {allPorts, ephemeral}, {within: allPorts}} {
		if err = held.fill(count, search.within, search.except); err != nil {
			break
		}
	}
	if err == nil && len(held.numbers) < count {
		err = errors.New("all are in use")
	}
	if err != nil {
		held.release()
		return heldPorts{}, fmt.Errorf("find a free port: %w", err)
	}
	return held, nil
}

// fill starts at a random port, so that one which has just been given up is seldom used again soon.
func (h *heldPorts) fill(count int, within, except portRange) error {
	size := within.last - within.first + 1
	for i, start := 0, rand.IntN(size); i < size && len(h.numbers) < count; i++ {
		port := within.first + (start+i)%size
		if except.has(port) {
			continue
		}
		if lock, err := claimPort(port); err == nil {
			h.numbers, h.locks = append(h.numbers, port), append(h.locks, lock)
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return err
		}
	}
	return nil
}

func (h heldPorts) release() {
	for _, lock := range h.locks {
		lock.Close()
	}
}
