// Package renewal keeps a master supplied with delegation tokens for its containers, for as long as
// it runs. A token must be renewed every day, and ends after seven however often it is renewed; a
// site may set other times. The resource manager renews only those that the application was
// submitted with. So a Keeper fetches new ones in time, and renews each of those until its end,
// because running containers and their nodes still hold the older ones.
package renewal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// Tokens are replaced, and renewed, when half of their time has passed. The other half is how
	// long a server may be away before a container can notice.
	half = 0.5
	// callTime bounds one call, so that a server that hangs does not hold up the others' tokens.
	callTime = 2 * time.Minute
	// The pause after a failure grows from shortestPause, to a small part of the tokens' life.
	shortestPause, longestPause, pausesPerLife = time.Second, 5 * time.Minute, 30
)

// Issuer is the servers behind the filesystems, each of which is named by the authority of its URL.
type Issuer interface {
	// Fetch returns new tokens for a filesystem.
	Fetch(ctx context.Context, filesystem string) ([]tokens.Token, error)
	// Renew extends an HDFS token, and returns when it will lapse unless it is renewed again. An
	// error that matches records.ErrNotFound means that the token is of no more use.
	Renew(ctx context.Context, filesystem string, token tokens.Token) (time.Time, error)
}

// Config is what a Keeper works with.
type Config struct {
	// First is what the application was submitted with, less all that is the master's alone.
	First       tokens.Credentials
	Filesystems []string
	Issuer      Issuer
	// Store holds the fetched tokens for the next attempt, encrypted under StorageKey.
	Store      Store
	StorageKey []byte
	// LaterAttempt means that an earlier master may have left tokens in Store.
	LaterAttempt bool
	Logger       hclog.Logger
}

// Keeper holds the newest tokens. Only Current may be called while Run or Prepare is running.
type Keeper struct {
	config    Config
	first     tokens.Delegation
	replaceAt map[string]time.Time // by filesystem
	fetched   []*fetchedToken
	// mustRestore and mustSave say what is still to be done with the store.
	mustRestore, mustSave bool

	mu      sync.Mutex
	current tokens.Credentials
}

// fetchedToken is an HDFS token that needs renewing.
type fetchedToken struct {
	Filesystem string       `json:"filesystem"`
	Token      tokens.Token `json:"token"`

	renewAt time.Time
}

// NewKeeper returns a keeper of the first tokens. It makes no call.
func NewKeeper(config Config) *Keeper {
	k := &Keeper{config: config, current: config.First, replaceAt: map[string]time.Time{}}
	k.first, _ = config.First.FirstToEnd()
	for _, filesystem := range config.Filesystems {
		k.replaceAt[filesystem] = k.first.After(half)
	}
	k.mustRestore = config.LaterAttempt && time.Now().After(k.first.After(half))
	return k
}

// Current returns the tokens for a container that starts now.
func (k *Keeper) Current() tokens.Credentials {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// Prepare returns once Current is fit for a container. It has work to do only for an attempt that
// starts late. If the first tokens have ended, it waits out an absent server for retry.Outage.
func (k *Keeper) Prepare(ctx context.Context) error {
	if time.Now().Before(k.first.After(half)) {
		return nil
	}
	if time.Now().Before(k.first.End) {
		_ = k.replaceDue(ctx) // The first tokens still serve, and Run will try again.
		return nil
	}
	policy := k.policy()
	// The pauses are short, since the master has yet to register.
	policy.Longest, policy.For, policy.While = min(policy.Longest, 10*time.Second), retry.Outage, retry.Is(records.ErrUnavailable)
	return policy.Do(ctx, func() error { return k.replaceDue(ctx) })
}

// Run replaces and renews tokens until ctx ends. It never gives up, since containers that need no
// new token lose nothing by a failure.
func (k *Keeper) Run(ctx context.Context) {
	for len(k.replaceAt) > 0 {
		_ = k.policy().Do(ctx, func() error { // It fails only with ctx.
			return errors.Join(k.replaceDue(ctx), k.restore(ctx), k.renewDue(ctx), k.save(ctx))
		})
		if clock.Sleep(ctx, max(time.Until(k.nextDue()), shortestPause)) != nil {
			return
		}
	}
}

func (k *Keeper) policy() retry.Policy {
	longest := min(max(k.first.End.Sub(k.first.Issued)/pausesPerLife, shortestPause), longestPause)
	return retry.Policy{First: shortestPause, Longest: longest, Notify: func(err error) {
		newest, _ := k.Current().FirstToEnd()
		k.config.Logger.Warn("cannot keep the containers' tokens fresh; trying again", "newestEnd", newest.End.Format(time.RFC3339), "error", err)
	}}
}

func (k *Keeper) nextDue() time.Time {
	var times []time.Time
	for _, at := range k.replaceAt {
		times = append(times, at)
	}
	for _, fetched := range k.fetched {
		times = append(times, fetched.renewAt)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (k *Keeper) replaceDue(ctx context.Context) (err error) {
	for _, filesystem := range k.config.Filesystems {
		if !time.Now().Before(k.replaceAt[filesystem]) {
			err = errors.Join(err, k.replace(ctx, filesystem))
		}
	}
	return err
}

func (k *Keeper) replace(ctx context.Context, filesystem string) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	issued, err := k.config.Issuer.Fetch(ctx, filesystem)
	if err != nil {
		return fmt.Errorf("fetching a token for hdfs://%s: %w", filesystem, err)
	}
	life, known := tokens.Credentials{Tokens: issued}.FirstToEnd()
	if !known {
		return fmt.Errorf("hdfs://%s gave no token that says when it ends", filesystem)
	}
	k.mu.Lock()
	k.current = k.current.With(issued...)
	k.mu.Unlock()
	k.replaceAt[filesystem], k.mustSave = life.After(half), true
	// The name node's token may be listed under several names. It is due for renewal at once, as only
	// that tells how soon it would lapse.
	if token, found := (tokens.Credentials{Tokens: issued}).Find(tokens.KindHDFS); found {
		k.fetched = append(k.fetched, &fetchedToken{Filesystem: filesystem, Token: token})
	}
	k.config.Logger.Info("fetched new tokens for containers", "filesystem", "hdfs://"+filesystem, "end", life.End.Format(time.RFC3339))
	return nil
}

func (k *Keeper) renewDue(ctx context.Context) (err error) {
	k.fetched = slices.DeleteFunc(k.fetched, func(fetched *fetchedToken) bool {
		if time.Now().Before(fetched.renewAt) {
			return false
		}
		done, failure := k.renew(ctx, fetched)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("renewing a token for hdfs://%s: %w", fetched.Filesystem, failure))
		}
		return done
	})
	return err
}

// renew reports whether the token needs no further renewal.
func (k *Keeper) renew(ctx context.Context, fetched *fetchedToken) (done bool, err error) {
	life, _ := fetched.Token.Delegation()
	if time.Now().After(life.End) {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	lapses, err := k.config.Issuer.Renew(ctx, fetched.Filesystem, fetched.Token)
	isCurrent := slices.ContainsFunc(k.Current().Tokens, func(t tokens.Token) bool { return slices.Equal(t.Identifier, fetched.Token.Identifier) })
	if err != nil {
		lost := errors.Is(err, records.ErrNotFound)
		if lost && isCurrent {
			k.replaceAt[fetched.Filesystem] = time.Now()
		}
		return lost, err
	}
	fetched.renewAt = tokens.Delegation{Issued: time.Now(), End: lapses}.After(half)
	if _, usesKMS := k.Current().Find(tokens.KindKMS); usesKMS && isCurrent {
		// A KMS renews a token only if it is sent in a URL, where no secret may go. So its token is
		// replaced instead, on the assumption that it lapses no sooner than the name node's.
		k.replaceAt[fetched.Filesystem] = slices.MinFunc([]time.Time{k.replaceAt[fetched.Filesystem], fetched.renewAt}, time.Time.Compare)
	}
	return !lapses.Before(life.End), nil
}
