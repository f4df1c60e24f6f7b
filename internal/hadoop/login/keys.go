package login

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

const (
	keysAlias   = tokens.MasterOnly + ".keys"
	keysVersion = 1
)

// Keys let a master log in to Kerberos as the user who submitted it. They travel as a secret in the
// master's own token file, because every worker's token opens the staging folder.
type Keys struct {
	Version int `json:"version"`
	// Keytab holds the keys of one principal, and Settings is the submitter's krb5.conf.
	Keytab   []byte `json:"keytab"`
	Settings string `json:"settings"`
	// StorageKey is an AES key for what one attempt leaves for the next, and no worker may read.
	StorageKey []byte `json:"storageKey"`
}

// String keeps the keys out of logs.
func (Keys) String() string { return "a master's keys" }

// KeysForMaster returns the keys that an application's master may have, or nil. It may have them
// only if the user named a keytab, and acts for nobody else: a gateway's keytab would let one user's
// application act as every user whom the gateway serves.
func (l *Login) KeysForMaster() (*Keys, error) {
	if l.kerberos.Keytab == "" || len(l.held) > 0 || l.options.WithholdKeytab {
		return nil, nil
	}
	if who, err := l.names(); err != nil || who.proxied != "" {
		return nil, err
	}
	keys := &Keys{Version: keysVersion, StorageKey: make([]byte, 32)}
	rand.Read(keys.StorageKey)
	var err error
	if keys.Keytab, err = l.kerberos.OwnKeytab(); err != nil {
		return nil, err
	}
	keys.Settings, err = l.kerberos.PortableSettings()
	return keys, err
}

// Secret returns the keys as an entry of a token file.
func (k Keys) Secret() tokens.Secret {
	encoded, _ := json.Marshal(k) // Its types cannot fail.
	return tokens.Secret{Alias: keysAlias, Value: encoded}
}

// KeysIn returns the keys in a master's token file, or nil if it has none.
func KeysIn(credentials tokens.Credentials) (*Keys, error) {
	encoded := credentials.Secret(keysAlias)
	if encoded == nil {
		return nil, nil
	}
	var keys Keys
	if json.Unmarshal(encoded, &keys) != nil { // Its error might quote them.
		return nil, errors.New("the keys in the master's token file are damaged")
	}
	if keys.Version != keysVersion {
		return nil, fmt.Errorf("the master's keys have version %d, and this build reads version %d: use the Bobbin that submitted the application",
			keys.Version, keysVersion)
	}
	return &keys, nil
}

func (k Keys) realm() realm {
	return realm{Client: &kerberos.Client{KeytabData: k.Keytab, Settings: k.Settings}, onNode: &kerberos.Client{KeytabData: k.Keytab}}
}

// realm is a Kerberos login. A master's starts from the submitter's settings, which are known to
// work with the keytab, while a node's may not know the user's realm. But the submitter may reach
// the KDC by an address that nodes cannot, so the node's own settings are tried next.
type realm struct {
	*kerberos.Client
	onNode *kerberos.Client
}

// shipped reports whether the login is with Keys.
func (r realm) shipped() bool { return r.onNode != nil }

// Ticket returns a ticket for a service.
func (r realm) Ticket(ctx context.Context, service string) (kerberos.Ticket, error) {
	ticket, err := r.Client.Ticket(ctx, service)
	if errors.Is(err, kerberos.ErrNoKDC) && r.shipped() {
		if ticket, err := r.onNode.Ticket(ctx, service); err == nil {
			return ticket, nil
		}
	}
	return ticket, err
}
