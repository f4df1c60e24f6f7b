package am

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var nodeA, nodeB = records.Node{ID: "a:1", Rack: "/r1"}, records.Node{ID: "b:1", Rack: "/r2"}

func TestAnInheritedBlacklistIsTheMastersOwn(t *testing.T) {
	l := newTestLedger(t)
	l.inheritBlacklist(records.Registration{Blacklist: []string{"a", "/r2"}, BlacklistKnown: true})
	l.learnNodes([]records.Node{nodeA, nodeB})
	assert.True(t, l.unsent.empty())
	assert.Empty(t, l.blacklistReasons(), "nothing waits")
	l.request(sized(1, 0))
	assert.Equal(t, []string{"The application has blacklisted /r2, a."}, l.blacklistReasons())

	require.NoError(t, l.changeBlacklist(nil, []string{"/r2"}))
	assert.Equal(t, []string{"/r2"}, l.exchange(records.AllocateResponse{}).BlacklistRemove)
	l.registered(testTime, records.Registration{BlacklistKnown: true})
	assert.Equal(t, []string{"a"}, l.heartbeat().BlacklistAdd, "a restarted resource manager is told again")
}

func TestABlacklistThatCannotBeReadIsLifted(t *testing.T) {
	l := newTestLedger(t)
	l.inheritBlacklist(records.Registration{})
	l.request(sized(1, 0))
	assert.True(t, l.needsNodes)
	assert.Contains(t, l.blacklistReasons()[0], "may still apply")

	l.learnNodes([]records.Node{nodeA})
	assert.Empty(t, l.blacklistReasons())
	require.NoError(t, l.changeBlacklist([]string{"b"}, nil))
	assert.Equal(t, []string{"/r1", "a"}, l.exchange(records.AllocateResponse{UpdatedNodes: []records.Node{nodeB}}).BlacklistRemove)
	request := l.heartbeat()
	assert.Equal(t, []string{"/r2"}, request.BlacklistRemove, "a node that joins later is covered too")
	assert.Equal(t, []string{"b"}, request.BlacklistAdd, "this attempt's own entry stays")
}
