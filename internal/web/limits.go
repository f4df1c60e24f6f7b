package web

import "time"

// These limits keep a server's memory from growing with the number of its callers. The sizes in
// the comments were measured over TLS. docs/monitoring.md lists the limits for users.
const (
	// maxHeaderBytes leaves room for a browser's cookies and a Kerberos ticket.
	maxHeaderBytes = 32 << 10
	maxHeaderLines = 100

	// maxStrangers is how many connections may have yet to show a credential. One takes up to 150 KB.
	maxStrangers = 768
	// sparedStrangers of them get all of headerTime, even when others wait to connect.
	sparedStrangers = 128
	headerTime      = 30 * time.Second
	// maxIdle is how many connections are kept between calls, at 35 KB each. The oldest makes way
	// for the next, and its client connects again when it has a call to make.
	maxIdle = 2048

	// maxReads is how many GETs are served as usual, at 45 KB each. Long polls are GETs, so they
	// never keep out the change that they wait for.
	maxReads = 1024
	// maxDetached is how many more GETs are served at less cost, as detach does. There is one for
	// each of 10,000 containers, and some to spare.
	maxDetached = 11 << 10
	// maxChanges is how many calls with any other method are served at once.
	maxChanges = 2048

	// smallBytes is the size up to which a body or a reply needs no room of its own, so that large
	// ones never hold up a worker or a heartbeat.
	smallBytes = 16 << 10
	// maxBodyBytes bounds the larger bodies together. Decoding one and writing it to a journal takes
	// several times its size.
	maxBodyBytes = 8 << 20
	bodyQueue    = maxChanges / 2
	// maxReplyBytes bounds the larger replies together. Their queue is short, since a reply that
	// waits is in memory already.
	maxReplyBytes = 32 << 20
	replyQueue    = 32

	// maxTurns is how many calls a handler that is [Costly] serves at once.
	maxTurns  = 2
	turnQueue = 256

	// maxRelays is how many calls a [Relay] passes on at once. Each has a second connection, and
	// buffers for both directions.
	maxRelays  = 128
	relayQueue = 256

	// queueTime is how long a call waits for room before it is told to come back. It is less than
	// the time that our clients wait for an answer.
	queueTime = 20 * time.Second
	// When a room is full, a caller may take greetingGrace over its handshake and header, and
	// transferGrace over a body or a reply.
	greetingGrace = time.Second
	transferGrace = 2 * time.Second
)
