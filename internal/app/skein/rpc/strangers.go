package rpc

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxStrangers bounds the connections that have yet to show the certificate, and so the memory that
	// anyone on the network can make a server use.
	maxStrangers = 256
	// strangerGrace is how long one of them may keep its place while a newer one waits for it.
	strangerGrace = 2 * time.Second
)

type stranger struct {
	conn    net.Conn
	arrived time.Time
}

// strangers holds those connections, oldest first.
type strangers struct {
	places  chan struct{}
	mu      sync.Mutex
	waiting []stranger
}

func newStrangers() *strangers { return &strangers{places: make(chan struct{}, maxStrangers)} }

// follow is an http.Server's ConnState. The server accepts no further connection while this waits for a place.
func (s *strangers) follow(conn net.Conn, state http.ConnState) {
	if state != http.StateNew {
		s.leave(conn)
		return
	}
	for {
		select {
		case s.places <- struct{}{}:
			s.mu.Lock()
			defer s.mu.Unlock()
			s.waiting = append(s.waiting, stranger{conn, time.Now()})
			return
		case <-s.oldestOverstays():
			s.closeOldest()
		}
	}
}

// oldestOverstays returns nil if there is a free place.
func (s *strangers) oldestOverstays() <-chan time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) < maxStrangers {
		return nil
	}
	return time.After(time.Until(s.waiting[0].arrived.Add(strangerGrace)))
}

func (s *strangers) closeOldest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == maxStrangers {
		go s.waiting[0].conn.Close() // TLS may wait to say goodbye.
		s.waiting = s.waiting[1:]
		<-s.places
	}
}

func (s *strangers) leave(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.waiting, func(known stranger) bool { return known.conn == conn }); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		<-s.places
	}
}
