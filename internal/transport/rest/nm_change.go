package rest

import (
	"context"
	"crypto/rand"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// Change can repeat its call freely, because the node acts once for each key.
func (c *NM) Change(ctx context.Context, change transport.Change) error {
	request := wire.Change{Key: rand.Text(), ID: change.Container.ID, Signal: change.Signal, Launch: change.Launch}
	if err := checkText(change.Launch); err != nil {
		return err
	}
	for {
		var result wire.ChangeResult
		call := httpapi.Call{URL: "/changes/" + string(change.Kind), In: request, Out: &result, MaxBody: wire.MaxBody}
		switch err := change.Persist(ctx, func(ctx context.Context) error { return c.post(ctx, change.Container, call) }); {
		case err != nil:
			return err
		case result.Error != nil && result.NotUpgraded:
			return records.Refusal(records.ErrNotUpgraded, "%s", result.Error.Message)
		case result.Error != nil:
			return result.Error.Unwrap()
		case !result.Pending:
			return nil
		}
	}
}
