package master

import (
	"fmt"
	"net"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/appmaster"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	skeinsaved "github.com/bobbin/bobbin/internal/app/skein/saved"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/journal"
)

// skeinPort is where an attempt serves Skein's protocol.
type skeinPort struct {
	skein.Access
	listener net.Listener
}

// openSkeinPort takes the last attempt's port if it can, so that containers and clients that know only that
// address go on working. It also takes out of the journal, and of saved, what the attempt does not inherit.
func (a *attempt) openSkeinPort(saved journal.Entries) error {
	last, err := skeinsaved.Address(saved)
	if err != nil {
		return err
	}
	outcome, err := reconcile.SavedOutcome(saved)
	if err != nil {
		return err
	}
	number, wanted := int(a.Container.Attempt.Number), 0
	// An application that starts over takes a new port, so that its old containers can change nothing.
	if skein.InheritanceOf(a.Spec, number, outcome, false) == skein.Everything {
		_, port, _ := net.SplitHostPort(last)
		wanted, _ = strconv.Atoi(port) // It is 0 in the first attempt.
	}
	listener, err := a.ListenForSkein(wanted)
	if err != nil {
		return fmt.Errorf("opening the port for Skein's protocol: %w", err)
	}
	a.skein = &skeinPort{skein.Access{Address: addressOf(a.Host, listener), Identity: a.SkeinIdentity}, listener}
	moved := last != "" && last != a.skein.Address
	if moved {
		a.Logger.Info("Skein's protocol has a new address, which earlier containers and clients do not know", "address", a.skein.Address)
	}
	return a.keepOnly(skein.InheritanceOf(a.Spec, number, outcome, moved), saved)
}

func (a *attempt) keepOnly(inheritance skein.Inheritance, saved journal.Entries) error {
	var changes []journal.Change
	for key := range saved {
		if inheritance == skein.Nothing || inheritance == skein.OnlyTheStore && !state.IsStoreEntry(key) {
			changes = append(changes, journal.Delete(key))
			delete(saved, key)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	a.Logger.Warn("starting the application over", "withItsStore", inheritance == skein.OnlyTheStore)
	return a.journal.Write(a.ctx, changes...)
}

// serveSkein must be called before the first step, so that the journal has the address before any container does.
func (a *attempt) serveSkein() {
	a.state.UpdateParts(func(parts state.Parts) { parts.Skein.SetAddress(a.skein.Address) })
	service := &appmaster.Service{State: a.state, Logger: a.Logger, Manifest: a.Manifest, TrackingURL: a.trackingURL()}
	a.background.Go(func() { a.abort(rpc.Serve(a.ctx, a.skein.listener, a.skein.Identity, service.Calls(), a.Logger)) })
}
