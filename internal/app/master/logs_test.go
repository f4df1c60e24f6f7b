package master

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

// fakeLogs stands for the nodes' log service, since the mock cluster's containers have no processes.
// Every container has the same files.
type fakeLogs struct {
	mu    sync.Mutex
	files map[string]string
	// refusal, if set, answers every call. A transfer breaks off after breakAfter bytes, if that is set.
	refusal    error
	breakAfter int
}

func (f *fakeLogs) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
}

func (f *fakeLogs) append(name, text string) {
	f.change(func() {
		if f.files == nil {
			f.files = map[string]string{"stdout": "", "stderr": ""}
		}
		f.files[name] += text
	})
}

func (f *fakeLogs) LogFiles(context.Context, records.Container) (files []records.LogFile, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files == nil && f.refusal == nil {
		return nil, records.ErrNotFound
	}
	for name, text := range f.files {
		files = append(files, records.LogFile{Name: name, Size: int64(len(text))})
	}
	return files, f.refusal
}

func (f *fakeLogs) ReadLog(_ context.Context, _ records.Container, name string, offset int64) (io.ReadCloser, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	rest := f.files[name][offset:]
	if f.breakAfter > 0 && len(rest) > f.breakAfter {
		return io.NopCloser(io.MultiReader(strings.NewReader(rest[:f.breakAfter]), iotest.ErrReader(records.ErrUnavailable))), nil
	}
	return io.NopCloser(strings.NewReader(rest)), f.refusal
}

// launchJob runs a container that is called job.
func (h *harness) launchJob() records.ContainerID {
	id := h.hold(1)[0]
	_, err := h.client.Launch(h.t.Context(), id.String(), api.Launch{Command: []string{"serve"}, Name: "job"})
	require.NoError(h.t, err)
	h.awaitEvent(api.EventStarted)
	return id
}

// followLog follows a container's stdout in the background. The function waits for the end.
func (h *harness) followLog(container string) (result func() string) {
	var out strings.Builder
	done := make(chan error, 1)
	go func() {
		done <- h.client.CopyLog(h.t.Context(), &out, client.Log{Container: container, File: "stdout"}, true)
	}()
	return func() string {
		require.NoError(h.t, <-done)
		return out.String()
	}
}

func TestAFollowedLogIsWholeDespiteEveryFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "", amtest.Options{})
		keepContainers(h)
		h.startAttempt()
		id := h.launchJob()
		result := h.followLog("job")
		for _, fault := range []func(){
			func() {},
			func() { h.nodeLogs.change(func() { h.nodeLogs.breakAfter = 2 }) },
			func() { h.nodeLogs.change(func() { h.nodeLogs.refusal = records.ErrUnavailable }) },
			func() { h.nodeLogs.change(func() { h.nodeLogs.refusal = nil }) },
			func() {
				h.stop()
				require.Error(t, <-h.ended)
				h.startAttempt()
			},
		} {
			time.Sleep(time.Minute)
			fault()
			h.nodeLogs.append("stdout", "0123\xff")
		}
		// A process that is preempted can still write when its exit has been declared.
		h.cluster.Preempt(id)
		h.awaitEvent(api.EventExited)
		time.Sleep(300 * time.Millisecond)
		h.nodeLogs.append("stdout", "last words")
		assert.Equal(t, strings.Repeat("0123\xff", 5)+"last words", result())
	})
}

func TestAContainerThatNeverRanHasEmptyOutput(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		id := h.hold(1)[0].String()
		result := h.followLog(id)
		time.Sleep(time.Minute)
		require.NoError(t, h.client.Release(t.Context(), api.Removal{Containers: []string{id}}))
		assert.Empty(t, result())
	})
}

func TestLogsThatCannotBeReadAreRefusedWithTheReason(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		id := h.launchJob()
		expect := func(path string, code int, text string) {
			t.Helper()
			got, reply := h.call("GET", "/containers/"+path, "")
			assert.Equal(t, code, got, path)
			assert.Contains(t, reply, text)
		}
		h.nodeLogs.append("gc/0.log", "12345")
		expect("job/logs/gc%2F0.log?offset=3", http.StatusOK, "45")
		expect("job/logs/gc%2F0.log?offset=6", http.StatusBadRequest, "has 5 bytes, so there is no offset 6")
		expect("job/logs/stdout?offset=-1", http.StatusBadRequest, "negative")
		expect("job/logs", http.StatusOK, `"complete":false`)
		expect("master/logs", http.StatusNotFound, "its own container")
		expect("absent/logs", http.StatusNotFound, "has no container")

		h.cluster.Exit(id, 0)
		h.awaitEvent(api.EventExited)
		expect("job/logs", http.StatusOK, `"complete":true`)
		expect("job/logs/stdot", http.StatusNotFound, "has ended with no log file")
		h.nodeLogs.change(func() { h.nodeLogs.files = nil })
		expect("job/logs/stdout", http.StatusNotFound, "no longer has them")
		h.nodeLogs.change(func() { h.nodeLogs.refusal = records.ErrDenied })
		expect("job/logs/stdout", http.StatusForbidden, "bobbin logs "+id.Attempt.Application.String()+" "+id.String())
		h.nodeLogs.change(func() { h.nodeLogs.refusal = records.ErrUnavailable })
		expect("job/logs/stdout", http.StatusBadGateway, api.NodeUnavailable)
	})
}

func TestOnlySoManyCallsForLogsAreServedAtOnce(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		path := "/containers/" + h.hold(1)[0].String() + "/logs/stdout"
		var followers sync.WaitGroup
		for range 256 {
			followers.Go(func() { assert.NoError(t, h.client.Call(t.Context(), "GET", path+"?wait=1s", nil, nil)) })
		}
		synctest.Wait()
		code, _ := h.call("GET", path, "")
		assert.Equal(t, http.StatusServiceUnavailable, code)
		followers.Wait()
		code, _ = h.call("GET", path, "")
		assert.Equal(t, http.StatusOK, code)
	})
}
