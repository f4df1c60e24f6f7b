package am

import (
	"context"

	"github.com/bobbin/bobbin/records"
)

func (m *Master) useTokens(tokens []records.NodeToken) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, token := range tokens {
		m.nodeTokens[token.Node] = token
		m.nodes.SetToken(token)
	}
}

// NodeToken returns the secret with which the master calls a node on which it has been granted a
// container. Its one use is to be saved for a later attempt's EarlierStatus.
func (m *Master) NodeToken(node records.NodeID) records.NodeToken {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.nodeTokens[node]
}

// EarlierStatus asks a node about a container of an earlier attempt, given that attempt's NodeToken.
//
// When a master dies, YARN reports as aborted every container that its node had not yet reported
// running, even one that goes on to finish before the node hears of this. Only the node knows, and
// only until the exit is acknowledged, so set Options.SaveExits and ask from the Completed callback.
func (m *Master) EarlierStatus(ctx context.Context, id records.ContainerID, token records.NodeToken) (records.ContainerStatus, error) {
	m.mu.Lock()
	if _, own := m.nodeTokens[token.Node]; !own {
		m.nodeTokens[token.Node] = token
		m.nodes.SetToken(token)
	}
	m.mu.Unlock()
	return m.nodes.Status(ctx, records.Container{ID: id, Node: token.Node})
}
