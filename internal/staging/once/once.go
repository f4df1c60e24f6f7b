// Package once gives a user one application for a key, however many clients submit it, and wherever
// any of them is killed.
//
// A client takes three steps, each a record in the key's folder that only one client can write:
//
//  1. It claims the key, and then ships its files. The others wait.
//  2. It records its application's id, and then sends the application to the resource manager.
//  3. It records that the resource manager has accepted it.
//
// A claim that has gone silent is taken over. Before the second step, the new claim itself stops the
// old client, which can no longer record an id. After it, the new client first uses the id up with a
// placeholder, since a resource manager accepts each id once. So the length of a silence decides
// only whose application runs, and never how many do.
package once

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// A client touches the key at touchInterval while it submits. Others look at pollInterval, and
	// take over after silenceLimit.
	touchInterval = time.Second
	pollInterval  = 100 * time.Millisecond
	silenceLimit  = 8 * time.Second
	// tidyTime bounds a step that the result does not depend on.
	tidyTime = 5 * time.Second
)

// Request says what to submit, and under which key.
type Request struct {
	Key string
	// Queue is the application's, in which the user may also put a placeholder.
	Queue string
	// Submit must end in am.Submit, and pass its context on. It is called at most once, and only
	// when this client has claimed the key.
	Submit func(context.Context) (records.ApplicationID, error)
	// Note is told, in a sentence, of a wait or of a doubt.
	Note func(string)
}

// Result is the application that has the key.
type Result struct {
	ID records.ApplicationID
	// Earlier is its report if another client submitted it, and nil if this one did.
	Earlier *records.ApplicationReport
	// Forgotten means that it succeeded, and that the cluster no longer knows it. Earlier then has
	// only what the key's folder says.
	Forgotten bool
}

// client is one call of Submit.
type client struct {
	Request
	rm      *rmclient.Client
	folder  *staging.KeyFolder
	name    string   // of the folder
	cluster []string // as in a claim

	// awaited is the id of the last claim that this client has waited for. That claim's client had
	// last touched the key at touched, which this one first saw at heard.
	awaited        string
	touched, heard time.Time
	saidWaiting    bool
}

// Submit returns the user's application with the key, if that is running or has succeeded.
// Otherwise it submits one.
func Submit(ctx context.Context, rm *rmclient.Client, request Request) (Result, error) {
	cfg := site.Config(rm.Options())
	area, err := staging.Open(ctx, cfg, rm)
	if err != nil {
		return Result{}, err
	}
	defer area.Close()
	c, err := newClient(ctx, rm, area, request)
	if err != nil {
		return Result{}, err
	}
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, tidyTime)
		defer cancel()
		if err := area.SweepKeys(ctx); err != nil {
			cfg.Logger.Debug("left some old keys for the next submit to remove", "error", err)
		}
	})
	return c.run(ctx)
}

func newClient(ctx context.Context, rm *rmclient.Client, area *staging.Area, request Request) (*client, error) {
	cfg := site.Config(rm.Options())
	user, err := staging.User(cfg)
	if err != nil {
		return nil, err
	}
	c := &client{Request: request, rm: rm, name: staging.KeyName(user, request.Key), cluster: addresses(cfg)}
	c.folder = area.Key(c.name)
	// Each use puts off the key's removal. If each one touched the key, a stream of clients would
	// make a dead one's claim look alive for ever.
	touched, err := c.folder.Touched(ctx)
	if err == nil && time.Since(touched) > 24*time.Hour {
		err = c.folder.Touch(ctx)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, c.explain(err)
	}
	return c, nil
}

// addresses identifies a cluster among those that share a staging root.
func addresses(cfg site.Config) (all []string) {
	switch can := cfg.Capabilities(); {
	case can.NeedsHadoopLogin:
		managers, _ := conf.Conf(cfg.HadoopConf).ResourceManagers() // The client was made from them.
		for _, manager := range managers {
			all = append(all, manager.Client)
		}
		return all
	case can.ProvidesStaging && cfg.Staging == "":
		return []string{"the owner of this folder"} // Its port may change, and no other cluster comes here.
	}
	return []string{cfg.Cluster}
}

func (c *client) explain(err error) error { return fmt.Errorf("the key %.100q: %w", c.Key, err) }

func (c *client) run(ctx context.Context) (Result, error) {
	result, claim, err := c.joinOrClaim(ctx, true)
	if claim == nil {
		return result, err
	}
	id, err := claim.submit(ctx)
	if !errors.Is(err, errTakenOver) {
		return Result{ID: id}, err
	}
	// Submit may have used up its inputs, such as a pipe, so this client cannot have another turn.
	result, _, err = c.joinOrClaim(ctx, false)
	return result, err
}

// joinOrClaim returns either the key's application, or this client's claim to submit one.
func (c *client) joinOrClaim(ctx context.Context, mayClaim bool) (Result, *Claim, error) {
	mine := newClaim(c)
	for {
		record, err := c.folder.Read(ctx)
		if err != nil {
			return Result{}, nil, c.explain(err)
		}
		if mine.indexIn(record) >= 0 {
			return Result{}, mine, nil
		}
		i, err := c.findClaim(ctx, record.Claims)
		found := finding{free: true}
		if i >= 0 {
			found, err = c.examine(ctx, record.Claims[i])
		}
		switch {
		case err != nil:
		case found.result.Earlier != nil:
			return found.result, nil, nil
		case !found.free:
			err = clock.Sleep(ctx, pollInterval)
		case !mayClaim:
			err = fmt.Errorf("%w, and has left no application that is running or has succeeded; try again", errTakenOver)
		default:
			if i >= 0 {
				record.Claims = slices.Delete(record.Claims, i, i+1)
			}
			mine.doubt = found.doubt
			record.Key, record.Claims = c.Key, append(record.Claims, mine.KeyClaim)
			err = c.folder.Propose(ctx, record)
		}
		if err != nil {
			return Result{}, nil, c.explain(err)
		}
	}
}

// findClaim returns the index of the claim that concerns this cluster, or -1. Two machines may know
// one cluster by different addresses, so a claim with other addresses is judged by its application's
// id. Until it has one, it is taken to be this cluster's, which costs only a wait.
func (c *client) findClaim(ctx context.Context, claims []staging.KeyClaim) (int, error) {
	for i, claim := range claims {
		if slices.ContainsFunc(claim.Cluster, func(address string) bool { return slices.Contains(c.cluster, address) }) {
			return i, nil
		}
	}
	undecided := -1
	for i, claim := range claims {
		if claim.Application.IsZero() {
			undecided = i
		} else if ours, err := c.issuedHere(ctx, claim.Application); err != nil {
			return -1, err
		} else if ours {
			return i, nil
		}
	}
	return undecided, nil
}

// issuedHere reports whether the resource manager knows an id, or has issued it since it last started.
func (c *client) issuedHere(ctx context.Context, id records.ApplicationID) (bool, error) {
	if _, err := c.rm.Application(ctx, id); !errors.Is(err, records.ErrNotFound) {
		return err == nil, err
	}
	fresh, _, err := c.rm.NewApplication(ctx)
	return fresh.ClusterTime == id.ClusterTime, err
}
