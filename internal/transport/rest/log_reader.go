package rest

import (
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// logReader returns the credential with which logs are read. A master is not given the cluster's
// secret, but the token in its token file opens the logs of its own application.
func logReader(config site.Config) credential {
	if config.Secret != "" || config.TokenFile == "" {
		return secret(config)
	}
	held, _ := tokens.ReadFiles(config.TokenFile) // With no credential, the cluster says what it needs.
	if token, found := held.Find(tokens.KindMaster); found {
		return tokenFor("", records.Token{Identifier: token.Identifier, Password: token.Password})
	}
	return credential{}
}
