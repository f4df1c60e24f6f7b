// Package rest reaches the embedded cluster over HTTP.
//
// What is retried is safe to repeat: a submission is known by its id, a heartbeat is replayed by
// its response id, and stops and kills change nothing the second time. The other calls are sent once.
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

// line is a set of kept connections to the resource manager.
type connections struct {
	client *httpapi.Client
	config site.Config
}

func newConnections(config site.Config) connections {
	options := httpapi.ClientOptions{
		Dial:       config.Dial,
		Logger:     config.Logger,
		RetryFor:   cmp.Or(config.RetryFor, site.DefaultRetryFor),
		TryTimeout: wire.LongPoll + 15*time.Second,
	}
	if config.RetryFor < 0 {
		options.Retries = -1
	}
	return connections{httpapi.NewClient(options), config}
}

// do takes a call whose URL is only a path.
func (c connections) do(ctx context.Context, call httpapi.Call) error {
	call.URL, call.MaxBody = c.config.Cluster+call.URL, wire.MaxBody
	call.Timeout = max(c.config.RetryFor, 0) + 2*wire.LongPoll
	return c.client.Do(ctx, call)
}

// Close drops the connections.
func (c connections) Close() error {
	c.client.Close()
	return nil
}

// checkText refuses what JSON would alter in silence.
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
