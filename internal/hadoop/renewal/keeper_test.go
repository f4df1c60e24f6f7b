package renewal

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/hadoop/tokens/tokenstest"
	"github.com/bobbin/bobbin/records"
)

const day = 24 * time.Hour

// cluster is the servers and the staging folder, with Hadoop's default times.
type cluster struct {
	withKMS bool
	first   tokens.Credentials

	mu      sync.Mutex
	faults  map[string]error     // by filesystem
	lapses  map[string]time.Time // by password
	files   map[string][]byte
	fetches int
}

func newCluster(withKMS bool, filesystems ...string) *cluster {
	c := &cluster{withKMS: withKMS, faults: map[string]error{}, lapses: map[string]time.Time{}, files: map[string][]byte{}}
	for _, filesystem := range filesystems {
		issued, _ := c.Fetch(context.Background(), filesystem)
		c.first = c.first.With(issued...)
	}
	for password := range c.lapses {
		c.lapses[password] = time.Now().Add(7 * day) // The resource manager renews these.
	}
	c.fetches = 0
	return c
}

func (c *cluster) Fetch(_ context.Context, filesystem string) ([]tokens.Token, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.faults[filesystem]; err != nil {
		return nil, err
	}
	c.fetches++
	issued := []tokens.Token{tokenstest.Token(tokens.KindHDFS, filesystem, tokenstest.Week("alice"))}
	if c.withKMS {
		issued = append(issued, tokenstest.Token(tokens.KindKMS, "kms", tokenstest.Week("alice")))
	}
	for _, token := range issued {
		c.lapses[string(token.Password)] = time.Now().Add(day)
	}
	return issued, nil
}

func (c *cluster) Renew(_ context.Context, filesystem string, token tokens.Token) (time.Time, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.faults[filesystem]; err != nil {
		return time.Time{}, err
	}
	if time.Now().After(c.lapses[string(token.Password)]) {
		return time.Time{}, records.ErrNotFound
	}
	life, _ := token.Delegation()
	c.lapses[string(token.Password)] = time.Now().Add(min(day, time.Until(life.End)))
	return c.lapses[string(token.Password)], nil
}

func (c *cluster) ReadFile(_ context.Context, name string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return c.files[name], nil
}

func (c *cluster) WriteFile(_ context.Context, name string, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files[name] = data
	return nil
}

func (c *cluster) fail(filesystem string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[filesystem] = err
}

// works reports whether the servers would take every one of the tokens now.
func (c *cluster) works(some ...tokens.Token) bool {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, token := range some {
		if time.Now().After(c.lapses[string(token.Password)]) {
			return false
		}
	}
	return len(some) > 0
}

func (c *cluster) keeper(later bool) *Keeper {
	config := Config{First: c.first, Issuer: c, Store: c, StorageKey: bytes.Repeat([]byte("k"), 32), LaterAttempt: later, Logger: hclog.NewNullLogger()}
	for _, token := range c.first.Without(tokens.KindKMS).Tokens {
		config.Filesystems = append(config.Filesystems, token.Service)
	}
	return NewKeeper(config)
}

// run starts an attempt, and returns a func that kills it.
func run(t *testing.T, k *Keeper) (kill func()) {
	require.NoError(t, k.Prepare(t.Context()))
	ctx, cancel := context.WithCancel(t.Context())
	go k.Run(ctx)
	return func() { cancel(); synctest.Wait() }
}

func TestEveryContainerHasHDFSForHalfAWeekWhateverBecomesOfTheMaster(t *testing.T) {
	for name, attemptLasts := range map[string]int{"one attempt": 1 << 20, "an attempt every 31 hours": 31} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(false, "a", "b")
				k := c.keeper(false)
				kill := run(t, k)
				var handedOut []tokens.Credentials
				for hour := 1; hour <= 30*24; hour++ {
					time.Sleep(time.Hour)
					if hour%attemptLasts == 0 {
						kill()
						k = c.keeper(true)
						kill = run(t, k)
					}
					synctest.Wait()
					require.Len(t, k.Current().Tokens, 2)
					handedOut = append(handedOut, k.Current())
					for _, held := range handedOut[max(0, len(handedOut)-84):] {
						require.True(t, c.works(held.Tokens...), "after %d hours", hour)
					}
				}
				assert.LessOrEqual(t, len(k.fetched), 2*7, "tokens that have ended are forgotten")
				assert.LessOrEqual(t, c.fetches, 2*(8+30*24/attemptLasts))
			})
		})
	}
}

func TestAShortApplicationFetchesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(false, "a")
		defer run(t, c.keeper(true))()
		time.Sleep(3 * day)
		assert.Zero(t, c.fetches)
		assert.Empty(t, c.files)
	})
}

func TestAnOutageIsWaitedOutAndHoldsUpNoOtherFilesystem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(false, "a", "b")
		k := c.keeper(false)
		defer run(t, k)()
		time.Sleep(4 * day)
		held := k.Current().Tokens
		c.fail("a", records.ErrUnavailable)
		time.Sleep(2 * day)
		assert.False(t, c.works(held[0]))
		assert.True(t, c.works(held[1]))
		c.fail("a", nil)
		time.Sleep(3 * longestPause)
		assert.True(t, c.works(k.Current().Tokens...), "the token that lapsed is replaced")
	})
}

func TestAKMSsTokenIsReplacedBeforeItLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(true, "a")
		k := c.keeper(false)
		defer run(t, k)()
		for range 40 {
			held := k.Current().Tokens
			require.Len(t, held, 2)
			time.Sleep(11 * time.Hour)
			require.True(t, c.works(held...))
		}
	})
}

func TestALateAttemptWaitsForTokensOrSaysWhyItHasNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(false, "a")
		staleKey := errors.New("the key is out of date")
		c.fail("a", staleKey)
		time.Sleep(7*day - time.Hour)
		assert.NoError(t, c.keeper(true).Prepare(t.Context()), "the first tokens still serve")
		time.Sleep(day)
		assert.ErrorIs(t, c.keeper(true).Prepare(t.Context()), staleKey)

		c.fail("a", records.ErrUnavailable)
		assert.ErrorIs(t, c.keeper(true).Prepare(t.Context()), records.ErrUnavailable)
		time.AfterFunc(2*time.Minute, func() { c.fail("a", nil) })
		k, began := c.keeper(true), time.Now()
		require.NoError(t, k.Prepare(t.Context()))
		assert.Less(t, time.Since(began), 3*time.Minute, "a master has ten minutes to register")
		assert.True(t, c.works(k.Current().Tokens...))
	})
}

func TestVersion1OfTheSavedTokensOpens(t *testing.T) {
	saved, err := os.ReadFile("testdata/fetched-tokens-v1.json")
	require.NoError(t, err)
	restored, err := NewKeeper(Config{StorageKey: bytes.Repeat([]byte("k"), 32)}).decode(saved)
	require.NoError(t, err)
	assert.Equal(t, []*fetchedToken{{Filesystem: "nn:8020", Token: tokens.Token{
		Identifier: []byte("id"), Password: []byte("password"), Kind: tokens.KindHDFS, Service: "10.0.0.1:8020",
	}}}, restored)
}

func TestSavedTokensNeedTheKeyAndDamageCostsOnlyThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(false, "a")
		k := c.keeper(false)
		kill := run(t, k)
		time.Sleep(4 * day)
		kill()
		saved := c.files[fileName]
		restored, err := k.decode(saved)
		require.NoError(t, err)
		assert.Equal(t, k.Current().Tokens[0], restored[0].Token)
		assert.NotContains(t, string(saved), base64.StdEncoding.EncodeToString(restored[0].Token.Password))
		k.config.StorageKey = make([]byte, 32)
		_, err = k.decode(saved)
		assert.Error(t, err)
		_, err = k.decode([]byte(`{"version": 2}`))
		assert.ErrorContains(t, err, "version 2")

		c.files[fileName] = saved[:len(saved)/2]
		k = c.keeper(true)
		defer run(t, k)()
		time.Sleep(5 * day)
		assert.True(t, c.works(k.Current().Tokens...))
	})
}
