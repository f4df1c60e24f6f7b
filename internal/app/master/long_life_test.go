package master

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

const (
	longLifeInstances = 20
	restartsPerUpdate = 100
	longLifeSpec      = `services:
  web: {instances: 20, restart: always, restart_delay: 0s, ports: [http], update: {max_unavailable: 10}, resources: {memory: 128}, script: x, env: {VERSION: %d}}`
)

// BenchmarkLongLife compares a master after 100,000 restarts and 1,000 updates, on virtual time, with one
// after a hundredth of each. Its live heap, and the largest that its journal has been, may differ by a fifth.
func BenchmarkLongLife(b *testing.B) {
	for b.Loop() {
		young, old := liveFor(b, 10), liveFor(b, 1000)
		b.ReportMetric(float64(young.heap)/(1<<20), "young-heap-MiB")
		b.ReportMetric(float64(old.heap)/(1<<20), "old-heap-MiB")
		b.ReportMetric(float64(young.journal)/(1<<20), "young-journal-MiB")
		b.ReportMetric(float64(old.journal)/(1<<20), "old-journal-MiB")
		assert.LessOrEqual(b, old.heap, young.heap*6/5, "heap")
		assert.LessOrEqual(b, old.journal, young.journal*6/5, "journal")
	}
}

// memoryUse is in bytes.
type memoryUse struct{ heap, journal int64 }

func liveFor(b *testing.B, updates int) (size memoryUse) {
	// Only a test can have virtual time.
	passed := testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{
		Name: "LongLife",
		F:    func(t *testing.T) { synctest.Test(t, func(t *testing.T) { size = live(t, updates) }) },
	}})
	require.True(b, passed)
	return size
}

// live measures the master's heap as what its end frees, since the mock cluster is in the same process.
func live(t *testing.T, updates int) memoryUse {
	clients := map[string]*client.Client{}
	var crashing atomic.Pointer[context.Context]
	calm := func() context.CancelFunc {
		crash, cause := context.WithCancel(t.Context())
		crashing.Store(&crash)
		return cause
	}
	crashAll := calm()
	h := newHarness(t, fmt.Sprintf(longLifeSpec, 0), amtest.Options{Run: func(ctx context.Context, c amtest.Container) records.ExitStatus {
		ctx, crash := context.WithCancel(ctx)
		defer context.AfterFunc(*crashing.Load(), crash)()
		defer crash()
		return playAgent(t.Context(), ctx, clients[c.Launch.Name], c, func(int) (time.Duration, int) { return forEver, 0 })
	}})
	for index := range longLifeInstances {
		clients[fmt.Sprint("web_", index)] = h.newClient(client.Options{Dial: h.dial})
	}
	disk := &measuredFolder{Folder: h.config.Folder}
	h.config.JournalFolder, h.config.Logger = disk, hclog.NewNullLogger()
	h.startAttempt()
	user := h.newClient(client.Options{Dial: h.dial})
	restarts := 0
	await := func(done func(api.Status) bool) {
		awaitStatus(t, user, func(s api.Status) bool {
			return s.Services[0].Ready == longLifeInstances && s.Services[0].Restarts == restarts && done(s)
		})
	}
	await(func(api.Status) bool { return true })
	for update := 1; update <= updates; update++ {
		for range restartsPerUpdate / longLifeInstances {
			crashThese := crashAll
			crashAll, restarts = calm(), restarts+longLifeInstances
			crashThese()
			await(func(api.Status) bool { return true })
		}
		_, err := user.Update(t.Context(), api.Update{Spec: asJSON(t, parseSpec(t, fmt.Sprintf(longLifeSpec, update)))})
		require.NoError(t, err)
		await(func(s api.Status) bool { return s.Rollout.Number == update && s.Rollout.State == api.RolledOut })
	}
	// The pause lets the timers of the last stops and rollouts fire, and idle connections close.
	time.Sleep(15 * time.Minute)
	with := liveHeap()
	h.stop()
	require.ErrorIs(t, <-h.ended, context.Canceled)
	synctest.Wait()
	return memoryUse{heap: with - liveHeap(), journal: disk.largest.Load()}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// measuredFolder notes the largest size that a file of the journal has had. It skips the real sync.
type measuredFolder struct {
	journalfile.Folder
	largest atomic.Int64
}

func (f *measuredFolder) Create(ctx context.Context, name string) (staging.Writer, error) {
	file, err := f.Folder.Create(ctx, name)
	return &measuredFile{Writer: file, folder: f}, err
}

type measuredFile struct {
	staging.Writer
	folder *measuredFolder
	size   int64
}

func (f *measuredFile) Write(data []byte) (int, error) {
	f.size += int64(len(data))
	f.folder.largest.Store(max(f.folder.largest.Load(), f.size))
	return f.Writer.Write(data)
}

func (*measuredFile) Sync() error { return nil }
