package rm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestATokenServesOnlyItsOwnPurpose(t *testing.T) {
	w := newTestCluster(t, Config{Key: []byte("one")}, 1)
	m, other := w.unmanaged(), w.unmanaged()
	_, own, err := w.MasterToken(m.app)
	require.NoError(t, err)
	response := m.ask(anywhere(1, 2, size(1024, 1)))
	require.Len(t, response.NodeTokens, 1)
	forNode, first, second := response.NodeTokens[0].Token, response.Granted[0], response.Granted[1]

	bearer, err := w.AuthenticateMaster(own)
	require.NoError(t, err)
	assert.Equal(t, m.attempt, bearer)
	bearer, err = w.AuthenticateNode("node1:8041", forNode)
	require.NoError(t, err)
	assert.Equal(t, m.attempt, bearer)

	errorOf := func(_ records.AttemptID, err error) error { return err }
	swapped, moved := first, first
	swapped.Token, moved.Node = second.Token, "node2:8041"
	_, othersOwn, _ := w.MasterToken(other.app)
	for name, err := range map[string]error{
		"none":                        errorOf(w.AuthenticateMaster(records.Token{})),
		"a node's at the RM":          errorOf(w.AuthenticateMaster(forNode)),
		"another's password":          errorOf(w.AuthenticateMaster(records.Token{Identifier: own.Identifier, Password: othersOwn.Password})),
		"another cluster's":           errorOf(NewCore(Config{Key: []byte("two")}, epoch).AuthenticateMaster(own)),
		"a master's at a node":        errorOf(w.AuthenticateNode("node1:8041", own)),
		"a container's at a node":     errorOf(w.AuthenticateNode("node1:8041", first.Token)),
		"another node's":              errorOf(w.AuthenticateNode("node2:8041", forNode)),
		"another container's":         m.start(swapped),
		"a container on another node": m.start(moved),
		"another's container":         other.start(first),
	} {
		assert.ErrorIs(t, err, records.ErrDenied, name)
	}
	assert.NoError(t, m.start(first))
}

func TestTokensRollDailyAndTheOldOneLastsItsGrace(t *testing.T) {
	m := newTestCluster(t, Config{MasterExpiry: 48 * time.Hour}, 1).unmanaged()
	_, old, _ := m.MasterToken(m.app)
	one := anywhere(1, 1, size(1024, 1))
	assert.Len(t, m.ask(one).NodeTokens, 1)
	assert.Empty(t, m.ask(one).NodeTokens, "sent once")

	m.pass(defaultTokenLife)
	response := m.ask(one)
	assert.Len(t, response.NodeTokens, 1)
	assert.Zero(t, m.beat().MasterToken, "sent once")

	m.pass(defaultTokenGrace - 1)
	_, err := m.AuthenticateMaster(old)
	assert.NoError(t, err)
	m.pass(1)
	_, err = m.AuthenticateMaster(old)
	assert.ErrorIs(t, err, records.ErrDenied)
	_, err = m.AuthenticateMaster(response.MasterToken)
	assert.NoError(t, err)
}

func TestARolledTokenSurvivesRestartsThatLoseItsReply(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	m.RollTokens()
	rolled := m.beat().MasterToken
	require.NotZero(t, rolled)
	m.Restart()
	m.Restart()
	m.register()
	assert.Equal(t, rolled, m.beat().MasterToken)
}
