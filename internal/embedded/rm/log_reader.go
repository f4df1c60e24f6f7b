package rm

import (
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// AuthenticateLogReader returns the application whose logs a master token opens. Nodes keep honouring
// older tokens, so the one that a master was launched with serves for as long as it runs.
func (m *Manager) AuthenticateLogReader(token records.Token) (records.ApplicationID, error) {
	return call(m, func(c *Core, token records.Token) (records.ApplicationID, error) {
		bearer, valid := c.signer.verify(tokens.KindMaster, "", token)
		if !valid {
			return records.ApplicationID{}, records.Refusal(records.ErrDenied, "this cluster did not issue that master token")
		}
		return bearer.attempt.Application, nil
	}, token)
}
