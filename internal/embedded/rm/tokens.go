package rm

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// YARN's names for the kinds of token, beside tokens.KindMaster.
const (
	kindNode      = "NMToken"
	kindContainer = "ContainerToken"
)

const (
	identifierBytes = 24
	passwordBytes   = 16
)

// claim is what a token says of its bearer. The serial is a key generation in
// master and node tokens, and the container's number in container tokens.
type claim struct {
	attempt records.AttemptID
	serial  int64
}

// signer issues tokens that can be checked without remembering them. The signature also covers
// the kind and the node, so a token is no use for another purpose or on another node.
type signer struct{ mac hash.Hash }

func newSigner(key []byte) signer { return signer{mac: hmac.New(sha256.New, key)} }

func (s signer) issue(kind string, node records.NodeID, c claim) records.Token {
	id := binary.BigEndian.AppendUint64(nil, uint64(c.attempt.Application.ClusterTime))
	id = binary.BigEndian.AppendUint32(id, uint32(c.attempt.Application.Sequence))
	id = binary.BigEndian.AppendUint32(id, uint32(c.attempt.Number))
	id = binary.BigEndian.AppendUint64(id, uint64(c.serial))
	return records.Token{Identifier: id, Password: s.sign(kind, node, id), Kind: kind}
}

func (s signer) verify(kind string, node records.NodeID, token records.Token) (claim, bool) {
	id := token.Identifier
	if len(id) != identifierBytes || !hmac.Equal(token.Password, s.sign(kind, node, id)) {
		return claim{}, false
	}
	application := records.ApplicationID{
		ClusterTime: int64(binary.BigEndian.Uint64(id)),
		Sequence:    int32(binary.BigEndian.Uint32(id[8:])),
	}
	return claim{
		attempt: records.AttemptID{Application: application, Number: int32(binary.BigEndian.Uint32(id[12:]))},
		serial:  int64(binary.BigEndian.Uint64(id[16:])),
	}, true
}

func (s signer) sign(kind string, node records.NodeID, identifier []byte) []byte {
	s.mac.Reset()
	s.mac.Write(identifier)
	s.mac.Write([]byte(kind + "\x00" + string(node)))
	return s.mac.Sum(nil)[:passwordBytes]
}

// RollTokens replaces the tokens, as YARN does daily, by starting a new key generation. Each
// master gets its new token with its next heartbeat, and new node tokens with its next grants.
// Older master tokens work for Config.TokenGrace more.
func (c *Core) RollTokens() {
	c.rolled = append(c.rolled, c.now)
	for _, app := range c.live {
		clear(app.attempt.nodeTokens)
		c.notify(app)
	}
}

// generation counts the rolls so far; c.rolled[g] is when generation g ended.
func (c *Core) generation() int64 { return int64(len(c.rolled)) }

// rollIfDue replaces the tokens if they are older than Config.TokenLife. Heartbeats call it, so
// that an idle cluster needs no timer.
func (c *Core) rollIfDue() {
	last := c.started
	if len(c.rolled) > 0 {
		last = c.rolled[len(c.rolled)-1]
	}
	if c.now.Sub(last) >= c.config.TokenLife {
		c.RollTokens()
	}
}

func (c *Core) masterToken(a *attempt) records.Token {
	return c.signer.issue(tokens.KindMaster, "", claim{a.ID, c.generation()})
}

// AuthenticateMaster returns the attempt that a master token was issued to,
// which may have ended since.
func (c *Core) AuthenticateMaster(token records.Token) (records.AttemptID, error) {
	bearer, valid := c.signer.verify(tokens.KindMaster, "", token)
	if !valid {
		return records.AttemptID{}, records.Refusal(records.ErrDenied, "this cluster did not issue that master token")
	}
	if bearer.serial < c.generation() && c.now.Sub(c.rolled[bearer.serial]) >= c.config.TokenGrace {
		return records.AttemptID{}, records.Refusal(records.ErrDenied,
			"the token of %s was replaced more than %s ago: use the one that came with a heartbeat", bearer.attempt, c.config.TokenGrace)
	}
	return bearer.attempt, nil
}

// Password returns the password that goes with the identifier of a token for a node, or of a master
// token if node is empty. The identifier is not checked, so the result must not be given out.
func (c *Core) Password(node records.NodeID, identifier []byte) []byte {
	if node == "" {
		return c.signer.sign(tokens.KindMaster, "", identifier)
	}
	return c.signer.sign(kindNode, node, identifier)
}

// AuthenticateNode returns the attempt that a token for this node was issued
// to. As on YARN, a node keeps honouring an attempt's older tokens.
func (c *Core) AuthenticateNode(node records.NodeID, token records.Token) (records.AttemptID, error) {
	bearer, valid := c.signer.verify(kindNode, node, token)
	if !valid {
		return records.AttemptID{}, records.Refusal(records.ErrDenied, "this cluster did not issue that token for the node %s", node)
	}
	return bearer.attempt, nil
}

// nodeTokensFor returns tokens for those of the containers' nodes that the attempt has none for yet.
func (c *Core) nodeTokensFor(a *attempt, containers []records.Container) []records.NodeToken {
	var issued []records.NodeToken
	for i := range containers {
		if node := containers[i].Node; !a.nodeTokens[node] {
			a.nodeTokens[node] = true
			issued = append(issued, records.NodeToken{Node: node, Token: c.signer.issue(kindNode, node, claim{a.ID, c.generation()})})
		}
	}
	return issued
}
