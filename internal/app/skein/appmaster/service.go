// Package appmaster answers the calls of skein.AppMaster from a master's state.
package appmaster

import (
	"net/http"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/state"
)

// Service answers for one attempt.
type Service struct {
	State  *state.State
	Logger hclog.Logger
}

// Calls returns the handler of all the calls.
func (s *Service) Calls() http.Handler {
	calls := http.NewServeMux()
	s.addStoreCalls(calls)
	return calls
}
