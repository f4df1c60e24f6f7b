package staging

import (
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// User returns the name under which the cluster records the caller's applications. It is empty for
// a cluster that needs no login, all of whose applications are the caller's.
func User(cfg site.Config) (string, error) {
	if !cfg.Capabilities().NeedsHadoopLogin {
		return "", nil
	}
	return login.New(cfg.Login()).User()
}
