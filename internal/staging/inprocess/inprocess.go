// Package inprocess lets amtest run a managed master inside a test's process. A real master finds
// out who it is from its environment and its working folder, which tests cannot share, so this one
// is told through its context.
package inprocess

import (
	"context"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Master is what am.Connect would otherwise find in the master's container.
type Master struct {
	Attempt  records.AttemptID
	Token    records.Token
	Manifest *staging.Manifest
	Cluster  rmclient.Options
	// Life ends when the container does, as a process would.
	Life context.Context
	// Connected says that Connect has succeeded. It runs tidy on a goroutine, which the next attempt waits for.
	Connected func(tidy func())
}

type key struct{}

// With returns a context in which From finds the master.
func With(ctx context.Context, master Master) context.Context {
	return context.WithValue(ctx, key{}, master)
}

// From reports false outside a test.
func From(ctx context.Context) (Master, bool) {
	master, found := ctx.Value(key{}).(Master)
	return master, found
}
