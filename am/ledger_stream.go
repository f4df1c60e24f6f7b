package am

// grantsInStream is how many grants in two replies make a stream, for a master that polls.
const grantsInStream = 32

// A turn says what a heartbeat may carry.
//
// A count is too high by the grants that the master has yet to hear of, and the resource manager
// grants that many again. So while grants stream in, heartbeats come in pairs. The first fetches
// the grants and carries no counts. The second follows at once with the counts, and carries no
// releases, since the resource manager goes on granting while it works through those.
type turn uint8

const (
	anyChange turn = iota
	noCounts
	noReleases
)

// grantStream follows the grants, to choose the next heartbeat's turn.
type grantStream struct {
	// least is zero where the cluster pushes news, as the master then hears of each grant at once.
	least      int
	lastGrants int
	next       turn
}

// heard takes the number of grants in a reply, and of the requests that are pending after it.
func (s *grantStream) heard(grants, pending int) {
	switch {
	case s.least == 0 || pending == 0 || s.lastGrants+grants < s.least:
		s.next = anyChange
	case s.next == noReleases:
		s.next = noCounts
	default:
		s.next = noReleases
	}
	s.lastGrants = grants
}
