package state

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/records"
)

var errBacklogged = errors.New("the store's changes are ahead of the journal")

// Transact performs a transaction on the store, and returns once all that it has done and seen is durable.
func (s *State) Transact(ctx context.Context, t kv.Transaction) (kv.Result, error) {
	apply := func(parts Parts) (kv.Result, error) { return parts.Transact(t) }
	if !t.Writes() {
		return Read(ctx, s, apply)
	}
	return ChangeStore(ctx, s, apply)
}

// ChangeStore is Change for a function that writes to the store. It first lets the journal catch up.
func ChangeStore[T any](ctx context.Context, s *State, apply func(Parts) (T, error)) (T, error) {
	for {
		answer, err := Change(ctx, s, func(parts Parts) (none T, _ error) {
			if parts.Store.Backlogged() {
				return none, errBacklogged
			}
			return apply(parts)
		})
		if !errors.Is(err, errBacklogged) {
			return answer, err
		}
	}
}

// Transact performs a transaction, unless it would give a key to an owner that has gone.
func (p Parts) Transact(t kv.Transaction) (kv.Result, error) { return p.Store.Apply(t, p.admitOwner) }

func (p Parts) admitOwner(owner kv.Owner) (kv.Owner, error) {
	ended := records.Refusal(records.ErrInvalid, "%s has ended, so it cannot own a key", owner)
	if owner.Container.IsZero() {
		unfinished, err := p.Reconciler.IsUnfinished(owner.Service, owner.Index)
		if err == nil && !unfinished {
			err = ended
		}
		return owner, err
	}
	view, err := p.Reconciler.Container(owner.Container.String())
	if err != nil || view.ExitStatus != nil {
		return owner, ended
	}
	return kv.Owner{Service: view.Service, Index: view.Index, Container: owner.Container}, nil
}

// removeOwnedKeys deletes the keys of those who have gone. The caller holds mu.
func (s *State) removeOwnedKeys(departures reconcile.Departures) {
	for _, container := range departures.Containers {
		s.parts.Store.RemoveOwned(kv.Owner{Container: container})
	}
	for _, instance := range departures.Instances {
		s.parts.Store.RemoveOwned(kv.Owner{Service: instance.Service, Index: instance.Index})
	}
}
