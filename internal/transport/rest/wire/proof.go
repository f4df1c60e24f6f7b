package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/url"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// ProofRoute takes a [Challenge] as its query, and answers with a [Proof]. Any program can take the port of a
// cluster that was killed, so a client calls this first on each connection.
const ProofRoute = ClusterRoot + "/proof"

// Challenge asks a listener to show that it knows a credential. It holds nothing secret.
type Challenge struct {
	Nonce string
	// Identifier names a token, which is for Node if that is set, and otherwise a master's. With no
	// identifier, the credential is the cluster's secret.
	Identifier []byte
	Node       records.NodeID
}

// Query writes the challenge for a URL.
func (c Challenge) Query() string {
	return url.Values{"nonce": {c.Nonce}, "identifier": {hex.EncodeToString(c.Identifier)}, "node": {string(c.Node)}}.Encode()
}

// ParseChallenge reverses [Challenge.Query].
func ParseChallenge(query url.Values) (Challenge, error) {
	identifier, err := hex.DecodeString(query.Get("identifier"))
	if err != nil {
		return Challenge{}, httpapi.BadRequestf("identifier must be hexadecimal")
	}
	return Challenge{Nonce: query.Get("nonce"), Identifier: identifier, Node: records.NodeID(query.Get("node"))}, nil
}

// Proof is the answer to a challenge.
type Proof struct {
	Proof []byte `json:"proof"`
}

// Answer returns the proof for a key, which is the cluster's secret or the token's password.
func (c Challenge) Answer(key []byte) Proof {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(c.Nonce))
	return Proof{mac.Sum(nil)}
}
