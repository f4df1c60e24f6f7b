// Package tokenstest makes delegation tokens and token files for tests.
package tokenstest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
)

// Token returns a token with a random password, and an identifier in a name node's form.
func Token(kind, service string, life tokens.Delegation) tokens.Token {
	identifier := []byte{0}
	for _, name := range []string{life.Owner, "renewer", ""} {
		identifier = writable.AppendBytes(identifier, []byte(name))
	}
	identifier = writable.AppendInt(writable.AppendInt(identifier, life.Issued.UnixMilli()), life.End.UnixMilli())
	return tokens.Token{Alias: service, Kind: kind, Service: service, Identifier: identifier, Password: []byte(rand.Text())}
}

// Week returns the default life of a token that is issued now.
func Week(owner string) tokens.Delegation {
	now := time.UnixMilli(time.Now().UnixMilli())
	return tokens.Delegation{Owner: owner, Issued: now, End: now.Add(7 * 24 * time.Hour)}
}

// File writes a token file that lasts as long as the test, and returns its path.
func File(t testing.TB, credentials tokens.Credentials) string {
	path := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(path, credentials.Marshal(), 0o600))
	return path
}
