// Package rest is the transport to the embedded cluster, which it reaches with JSON over HTTP.
//
// It retries only calls that are safe to repeat: a submission is recognised by its id, a heartbeat
// by its response id, and a stop or a kill changes nothing the second time. Starts and changes to
// nodes are sent once.
package rest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// connections keeps HTTP connections to the resource manager open between calls.
type connections struct {
	client provingClient
	config site.Config
}

func newConnections(config site.Config) connections {
	options := httpapi.ClientOptions{
		Logger:     config.Logger,
		RetryFor:   cmp.Or(config.RetryFor, site.DefaultRetryFor),
		TryTimeout: wire.LongPoll + 15*time.Second,
	}
	if config.RetryFor < 0 {
		options.Retries = -1
	}
	return connections{newProvingClient(config, options), config}
}

// do makes a call to the resource manager. The call's URL is only a path, to which do adds the
// cluster's address.
func (c connections) do(ctx context.Context, as credential, call httpapi.Call) error {
	call.URL, call.MaxBody = c.config.Cluster+call.URL, wire.MaxBody
	call.Timeout = max(c.config.RetryFor, 0) + 2*wire.LongPoll
	return c.client.do(ctx, as, call)
}

// Close drops the connections.
func (c connections) Close() error {
	c.client.close()
	return nil
}

// checkText refuses a launch with text that is not valid UTF-8, which encoding it as JSON would
// silently alter.
func checkText(launch records.Launch) error {
	texts := slices.Concat(launch.Command, launch.Path)
	for name, value := range launch.Env {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return fmt.Errorf("%w: the variable %q is not valid UTF-8", records.ErrInvalid, name)
		}
	}
	for _, file := range launch.Files {
		texts = append(texts, file.Name, file.URL)
	}
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%w: %.100q is not valid UTF-8", records.ErrInvalid, text)
		}
	}
	return nil
}
