package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

const (
	// window is how many packets may await their acknowledgement, as in Java. It bounds a writer's memory.
	window = 80
	// heartbeatNumber marks an empty packet that keeps an idle pipeline open.
	heartbeatNumber = -1
)

// nodeTimeout is how long data nodes wait for each other, and for a writer.
func (c *Client) nodeTimeout() time.Duration {
	if configured := c.options.Conf.Int("dfs.client.socket-timeout", 0); configured > 0 {
		return time.Duration(configured) * time.Millisecond
	}
	return ioTimeout
}

// pipelineTimeout grows with each node, as the nodes' own do. So the node before a silent one gives
// up first, and can name it.
func (c *Client) pipelineTimeout(nodes int) time.Duration {
	return c.nodeTimeout() + time.Duration(nodes)*5*time.Second
}

// pipeline is one connection to a chain of data nodes. After any error it is of no further use.
type pipeline struct {
	conn     *transferConn
	replicas []replica
	timeout  time.Duration

	sending chan struct{} // held while a packet is written
	// acks has the number of each packet that all nodes hold. Before it is closed, fault is set.
	acks    chan int64
	fault   *nodeError
	running sync.WaitGroup
	stop    chan struct{}
}

func (c *Client) newPipeline(conn *transferConn, replicas []replica) *pipeline {
	p := &pipeline{
		conn: conn, replicas: replicas, timeout: c.pipelineTimeout(len(replicas)),
		sending: make(chan struct{}, 1), acks: make(chan int64, window), stop: make(chan struct{}),
	}
	p.running.Go(func() {
		defer close(p.acks)
		p.fault = p.receiveAcks()
		p.conn.socket.Close() // This ends a write that is stuck.
	})
	p.running.Go(func() { p.sendHeartbeats(c.nodeTimeout() / 2) })
	return p
}

func (p *pipeline) close() {
	close(p.stop)
	p.conn.socket.Close()
	p.running.Wait()
}

// send reports no error of its own. After a failed write the reading of acknowledgements is about to
// fail too, and may first learn which node is to blame.
func (p *pipeline) send(encoded []byte) {
	p.sending <- struct{}{}
	defer func() { <-p.sending }()
	// Setting a deadline fails only on a closed connection.
	_ = p.conn.socket.SetWriteDeadline(time.Now().Add(p.timeout))
	if _, err := p.conn.out.Write(encoded); err != nil {
		_ = p.conn.socket.SetReadDeadline(time.Now().Add(time.Second))
		p.conn.out = failedWriter{err}
	}
}

// failedWriter keeps anything from following half a packet.
type failedWriter struct{ err error }

func (w failedWriter) Write([]byte) (int, error) { return 0, w.err }

func (p *pipeline) sendHeartbeats(interval time.Duration) {
	heartbeat := newPacket(nil, checksum{}, heartbeatNumber, 0, nil, false, false)
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			p.send(heartbeat.encoded)
		case <-p.stop:
			return
		}
	}
}

func (p *pipeline) receiveAcks() *nodeError {
	for {
		var ack hdfspb.PipelineAck
		if err := p.conn.receive(&ack); err != nil {
			return p.blameFirst(err)
		}
		// There is a reply for each node up to the first that has failed, or is about to restart.
		failed := slices.IndexFunc(ack.Reply, func(reply hdfspb.Status) bool { return reply != hdfspb.Status_SUCCESS })
		switch {
		case failed >= 0 && failed < len(p.replicas):
			return &nodeError{p.replicas[failed], fmt.Errorf("the pipeline reports %v", ack.Reply[failed])}
		case len(ack.Reply) != len(p.replicas):
			return p.blameFirst(fmt.Errorf("%w: %d replies from %d nodes", errProtocol, len(ack.Reply), len(p.replicas)))
		case ack.GetSeqno() == heartbeatNumber:
			continue
		}
		select {
		case p.acks <- ack.GetSeqno():
		case <-p.stop:
			return p.blameFirst(errors.New("the pipeline is closed"))
		}
	}
}

func (p *pipeline) blameFirst(err error) *nodeError { return &nodeError{p.replicas[0], err} }

// await waits for the next acknowledgement, which must be that of the given packet.
func (p *pipeline) await(number int64) *nodeError {
	select {
	case acked, open := <-p.acks:
		if !open {
			return p.fault
		} else if acked != number {
			return p.blameFirst(fmt.Errorf("%w: packet %d is acknowledged in place of %d", errProtocol, acked, number))
		}
		return nil
	case <-time.After(p.timeout):
		return p.blameFirst(fmt.Errorf("no answer in %v", p.timeout))
	}
}

// blame finds the node that kept a pipeline from being set up.
func blame(replicas []replica, response *hdfspb.BlockOpResponse, err error) *nodeError {
	bad := slices.IndexFunc(replicas, func(r replica) bool { return r.String() == response.GetFirstBadLink() })
	if bad > 0 {
		err = errors.New(cmp.Or(response.GetMessage(), "the node before it in the pipeline got no good answer"))
	}
	return &nodeError{replicas[max(bad, 0)], err}
}
