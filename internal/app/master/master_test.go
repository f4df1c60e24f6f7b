package master

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/records"
)

func oneService(keys string) string {
	return fmt.Sprintf("services:\n  web: {resources: {memory: 1024, vcores: 1}, script: serve, %s}\n", keys)
}

func TestLaunchCarriesTheServicesCommandEnvironmentAndFiles(t *testing.T) {
	data := filepath.Join(t.TempDir(), "data.txt")
	require.NoError(t, os.WriteFile(data, []byte("data"), 0o600))
	text := oneService(fmt.Sprintf(`env: {GREETING: "a $b }}", LANG: C}, files: {input: %q}`, data))
	inBubble(t, text, amtest.Options{}, func(t *testing.T, h *harness) {
		container := h.cluster.AwaitRunning(1)[0]
		launch, id := container.Launch, h.config.Manifest.Application.String()
		assert.Equal(t, "web_0", launch.Name)
		assert.NotContains(t, fmt.Sprint(launch.Command, launch.Env), "serve")
		assert.Equal(t, "serve", string(launch.Secrets[agent.ScriptFile]))
		assert.Subset(t, launch.Env, map[string]string{
			"GREETING": "a $b }}", "LANG": "C", "BOBBIN_APP_ID": id, "BOBBIN_SERVICE": "web", "BOBBIN_INDEX": "0",
			"SKEIN_APPLICATION_ID": id, "SKEIN_CONTAINER_ID": "web_0", "SKEIN_RESOURCE_MEMORY": "1024", "SKEIN_RESOURCE_VCORES": "1",
		})
		assert.NotContains(t, fmt.Sprintf("%v %s", launch, launch.Secrets), h.config.Manifest.Secret)
		var names []string
		for _, file := range launch.Files {
			names = append(names, file.Name)
		}
		assert.ElementsMatch(t, []string{".bobbin/bobbin", ".bobbin/skein", "input"}, names)

		h.cluster.Exit(container.ID, 0)
		assert.Equal(t, records.Succeeded, h.result().FinalStatus)
	})
}

func TestFailureIsReportedWithItsContainer(t *testing.T) {
	inBubble(t, oneService("instances: 2"), amtest.Options{}, func(t *testing.T, h *harness) {
		container := h.cluster.AwaitRunning(2)[1]
		h.cluster.Exit(container.ID, 3)
		report := h.result()
		assert.Equal(t, records.Failed, report.FinalStatus)
		assert.Equal(t, fmt.Sprintf("Service web failed: %s (%s on %s) ended with exit 3", container.Launch.Name, container.ID, container.Node), report.Diagnostics)
	})
}

func TestOversizedServiceFailsAtOnceWithTheLimit(t *testing.T) {
	small := amtest.Options{Nodes: []amtest.Node{{Capacity: records.Resource{MemoryMiB: 512}}}}
	inBubble(t, oneService("instances: 1"), small, func(t *testing.T, h *harness) {
		assert.Contains(t, h.result().Diagnostics, "the largest container is 512 MiB")
	})
}

func TestAllocationTimeoutQuotesTheCluster(t *testing.T) {
	oneSlot := amtest.Options{Nodes: []amtest.Node{{Capacity: records.Resource{MemoryMiB: 1024}}}}
	inBubble(t, oneService("instances: 2, allocation_timeout: 5m"), oneSlot, func(t *testing.T, h *harness) {
		h.cluster.AwaitRunning(1)
		synctest.Wait()
		waits, err := h.client.Why(t.Context())
		require.NoError(t, err)
		require.Len(t, waits, 1)
		assert.Contains(t, waits[0].Reason, "memory")
		assert.Equal(t, "Service web failed: 1 of 2 instances got no container within the allocation_timeout of 5m0s. "+waits[0].Reason, h.result().Diagnostics)
	})
}

func TestServiceHealsUnderChaos(t *testing.T) {
	for seed := range uint64(4) {
		inBubble(t, oneService("instances: 6, max_restarts: -1"), amtest.Options{Expiry: time.Minute}, func(t *testing.T, h *harness) {
			stop := h.cluster.StartChaos(amtest.Chaos{Seed: seed, NoShutdown: true})
			for _, instances := range []int{9, 2, 0, 12, 5} {
				_, err := h.client.Scale(t.Context(), "web", instances)
				require.NoError(t, err)
				time.Sleep(4 * time.Second)
			}
			stop()
			time.Sleep(2 * time.Minute)
			var names []string
			for _, container := range h.cluster.Running() {
				names = append(names, container.Launch.Env["BOBBIN_SERVICE"])
			}
			status, err := h.client.Status(t.Context())
			require.NoError(t, err)
			assert.Len(t, names, 5, "seed %d", seed)
			assert.Equal(t, api.Counts{Running: 5, Ready: 5}, status.Services[0].Counts, "seed %d", seed)
			assert.Zero(t, h.cluster.Pending(), "seed %d", seed)
		})
	}
}

func TestShutdownByTheClusterEndsTheAttemptWithNoResult(t *testing.T) {
	inBubble(t, oneService("instances: 1"), amtest.Options{}, func(t *testing.T, h *harness) {
		h.cluster.AwaitRunning(1)
		h.cluster.AskShutdown()
		assert.ErrorContains(t, <-h.ended, "shut the master down")
	})
}

func TestScaleAndStoreOutliveTheMasterAndTheClientFollows(t *testing.T) {
	inBubble(t, oneService("instances: 1"), amtest.Options{}, func(t *testing.T, h *harness) {
		_, err := h.client.Scale(t.Context(), "web", 3)
		require.NoError(t, err)
		require.NoError(t, h.client.Put(t.Context(), "kept", []byte{0, 255}))
		require.NoError(t, h.client.Put(t.Context(), "empty", nil))
		require.NoError(t, h.client.Put(t.Context(), "gone", []byte("x")))
		require.NoError(t, h.client.Delete(t.Context(), "gone"))
		h.stop()
		require.ErrorIs(t, <-h.ended, context.Canceled)

		h.startAttempt()
		keys, err := h.client.Keys(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, []string{"empty", "kept"}, keys)
		value, err := h.client.Get(t.Context(), "kept")
		require.NoError(t, err)
		assert.Equal(t, []byte{0, 255}, value)
		status, err := h.client.Status(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 2, status.Attempt)
		assert.Equal(t, 3, status.Services[0].Instances)
	})
}

func TestReplacedMasterLaunchesNothing(t *testing.T) {
	var launches atomic.Int32
	counting := amtest.Options{Run: func(context.Context, amtest.Container) records.ExitStatus {
		launches.Add(1)
		return 0
	}}
	inBubble(t, oneService("instances: 0"), counting, func(t *testing.T, h *harness) {
		h.cluster.HoldGrants()
		_, err := h.client.Scale(t.Context(), "web", 1)
		require.NoError(t, err)
		folder, err := h.config.Manifest.OpenFolder()
		require.NoError(t, err)
		successor, _, err := journalfile.Open(t.Context(), folder, 2, h.config.Logger)
		require.NoError(t, err)
		defer successor.Close()

		h.cluster.ResumeGrants()
		require.ErrorIs(t, <-h.ended, journalfile.ErrFenced)
		assert.Zero(t, launches.Load())
	})
}
