package state

import "encoding/json"

// Kept returns the answer remembered for a key, or nil.
func (r *Replies) Kept(key string) json.RawMessage { return r.byKey[key].Body }
