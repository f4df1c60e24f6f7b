package master

import (
	"fmt"
	"net"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/appmaster"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/journal"
)

// skeinPort is where an attempt serves Skein's protocol.
type skeinPort struct {
	skein.Access
	listener net.Listener
	// moved means that an earlier attempt had another address.
	moved bool
}

// openSkeinPort takes the last attempt's port if it can, so that containers and clients that know only
// that address go on working.
func (a *attempt) openSkeinPort() (*skeinPort, error) {
	var last string
	a.state.UpdateParts(func(parts state.Parts) { last = parts.Skein.Address() })
	_, port, _ := net.SplitHostPort(last)
	wanted, _ := strconv.Atoi(port) // It is 0 in the first attempt.
	listener, err := a.ListenForSkein(wanted)
	if err != nil {
		return nil, fmt.Errorf("opening the port for Skein's protocol: %w", err)
	}
	address := addressOf(a.Host, listener)
	return &skeinPort{skein.Access{Address: address, Identity: a.SkeinIdentity}, listener, last != "" && last != address}, nil
}

// serveSkein must be called before the first step, so that the journal has the address before any container does.
func (a *attempt) serveSkein() {
	a.state.UpdateParts(func(parts state.Parts) {
		if parts.Skein.SetAddress(a.skein.Address); !a.skein.moved {
			return
		}
		a.Logger.Warn("Skein's protocol has a new address, which the containers of earlier attempts do not know", "address", a.skein.Address)
		if err := skein.AfterMove(parts.Reconciler); err != nil {
			a.abort(err)
		}
	})
	service := &appmaster.Service{State: a.state, Logger: a.Logger, Manifest: a.Manifest, TrackingURL: a.trackingURL()}
	a.background.Go(func() { a.abort(rpc.Serve(a.ctx, a.skein.listener, a.skein.Identity, service.Calls(), a.Logger)) })
}

// startOverIfDue empties the journal if the application is to run again from the beginning, and returns what is left.
func (a *attempt) startOverIfDue(saved journal.Entries) (journal.Entries, error) {
	outcome, err := reconcile.SavedOutcome(saved)
	if err != nil || !skein.StartsOver(a.Spec, outcome, int(a.Container.Attempt.Number)) {
		return saved, err
	}
	a.Logger.Info("starting over, since the last attempt failed", "diagnostics", outcome.Diagnostics)
	var changes []journal.Change
	for key := range saved {
		changes = append(changes, journal.Delete(key))
	}
	return journal.Entries{}, a.journal.Write(a.ctx, changes...)
}
