package state

import (
	"bytes"
	"encoding/json"

	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/records"
)

// nodeTokenPrefix, then the node, is where the journal keeps a node's token.
const nodeTokenPrefix = "token/"

// nodeTokens keeps the latest token for each node that a master has used. With it, a later attempt
// can ask the node how a container really ended.
type nodeTokens struct {
	byNode  map[records.NodeID]records.NodeToken
	unsaved []journal.Change
}

func restoreNodeTokens(saved journal.Entries) (*nodeTokens, error) {
	n := &nodeTokens{byNode: map[records.NodeID]records.NodeToken{}}
	return n, saved.Restore(nodeTokenPrefix, func(_ string, encoded json.RawMessage) error {
		var token records.NodeToken
		err := json.Unmarshal(encoded, &token)
		n.byNode[token.Node] = token
		return err
	})
}

func (n *nodeTokens) takeChanges() (changes []journal.Change) {
	changes, n.unsaved = n.unsaved, nil
	return changes
}

// KeepNodeToken has the next step save a token, if it is new.
func (s *State) KeepNodeToken(token records.NodeToken) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodeTokens; !bytes.Equal(n.byNode[token.Node].Token.Password, token.Token.Password) {
		n.byNode[token.Node] = token
		n.unsaved = append(n.unsaved, journal.Set(nodeTokenPrefix+string(token.Node), token))
	}
}

// NodeTokenFor returns the token of the node on which an earlier attempt launched a container, if the
// container is still wanted and its end is not yet known.
func (s *State) NodeTokenFor(container records.ContainerID) (token records.NodeToken, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, found = s.nodeTokens.byNode[s.parts.Reconciler.NodeOfMissing(container)]
	return token, found
}
