package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

const queueSpec = `services: {serve: {tasks: {open: true}, resources: {memory: 128}, script: work}}`

// awaitWorkers waits until a service has a container that runs, and lists its containers.
func awaitWorkers(t *testing.T, master *client.Client, service string) []api.Container {
	awaitStatus(t, master, func(status api.Status) (found bool) {
		for _, s := range status.Services {
			found = found || s.Name == service && s.Running > 0
		}
		return found
	})
	workers, err := master.Containers(t.Context(), service, false)
	require.NoError(t, err)
	return workers
}

func totalTasks(t *testing.T, master *client.Client) int {
	status, err := master.Status(t.Context())
	require.NoError(t, err)
	return status.Services[0].Tasks.Total
}

func TestABadInputRefusesTheWholeCall(t *testing.T) {
	inBubble(t, queueSpec, amtest.Options{}, func(t *testing.T, h *harness) {
		for input, want := range map[string]string{
			" ": "is blank", "a\nb": "holds a newline", "a\r": "holds a carriage return", "\x00": "holds a NUL byte",
			strings.Repeat("x", 64<<10+1): "is over the limit of 64 KiB",
		} {
			_, err := h.client.Enqueue(t.Context(), "serve", api.Enqueue{Inputs: []string{"good", input}, Close: true}, "")
			require.ErrorIs(t, err, records.ErrInvalid)
			assert.ErrorContains(t, err, "inputs[1] "+want)
		}
		err := h.client.Call(t.Context(), http.MethodPost, "/services/serve/tasks", []byte("{\"inputs\": [\"caf\xe9\"]}"), nil)
		require.ErrorContains(t, err, "not UTF-8")

		added, err := h.client.Enqueue(t.Context(), "serve", api.Enqueue{Inputs: []string{"good"}}, "")
		require.NoError(t, err)
		assert.Equal(t, api.Enqueued{First: 0, Count: 1}, added)
	})
}

// arriving yields each group of inputs a second after the one before, and then the error, if there is one.
func arriving(failure error, groups ...[]string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, group := range groups {
			for _, input := range group {
				if !yield(input, nil) {
					return
				}
			}
			time.Sleep(time.Second)
		}
		if failure != nil {
			yield("", failure)
		}
	}
}

func feed(ctx context.Context, master *client.Client, key string, inputs iter.Seq2[string, error]) (numbered []string, err error) {
	_, err = master.Feed(ctx, client.Feed{Service: "serve", Key: key, Added: func(tasks api.Enqueued, inputs []string) error {
		for i, input := range inputs {
			numbered = append(numbered, fmt.Sprintf("%d %.1s", tasks.First+i, input))
		}
		return nil
	}}, inputs)
	time.Sleep(time.Minute) // The feed may have left its reader asleep.
	return numbered, err
}

func TestAFeedWithAKeyAddsNothingTwiceHoweverItsInputsArrive(t *testing.T) {
	inBubble(t, queueSpec, amtest.Options{}, func(t *testing.T, h *harness) {
		broke := errors.New("the pipe broke")
		numbered, err := feed(t.Context(), h.client, "k", arriving(broke, []string{"a", "b"}, []string{"c"}))
		assert.Equal(t, &client.FeedError{Added: 3, Err: broke}, err)
		assert.Equal(t, []string{"0 a", "1 b", "2 c"}, numbered)
		_, err = feed(t.Context(), h.client, "", arriving(nil, []string{"x"}))
		require.NoError(t, err)

		for _, groups := range [][][]string{{{"a", "b", "c", "d", "e"}}, {{"a"}, {"b"}, {"c"}, {"d"}, {"e"}}, {{"a"}, {"b", "c", "d"}, {"e"}}} {
			numbered, err := feed(t.Context(), h.client, "k", arriving(nil, groups...))
			require.NoError(t, err)
			assert.Equal(t, []string{"0 a", "1 b", "2 c", "4 d", "5 e"}, numbered)
		}
		_, err = feed(t.Context(), h.client, "k", arriving(nil, []string{"a", "B", "c"}))
		require.ErrorContains(t, err, "other inputs")
		assert.Equal(t, 6, totalTasks(t, h.client))
	})
}

func TestAFeedKeepsItsCallsUnderTheLimit(t *testing.T) {
	inBubble(t, queueSpec, amtest.Options{}, func(t *testing.T, h *harness) {
		escaped := strings.Repeat("<", 64<<10) // JSON takes six bytes for each.
		numbered, err := feed(t.Context(), h.client, "", arriving(nil, []string{escaped, escaped, escaped, escaped, "z"}))
		require.NoError(t, err)
		assert.Equal(t, []string{"0 <", "1 <", "2 <", "3 <", "4 z"}, numbered)
	})
}

func TestAWaiterHearsOfTheTaskThatEndsTheApplication(t *testing.T) {
	text := `services: {serve: {tasks: {open: true, retries: 0}, resources: {memory: 128}, script: work}}`
	inBubble(t, text, amtest.Options{}, func(t *testing.T, h *harness) {
		added, err := h.client.Enqueue(t.Context(), "serve", api.Enqueue{Inputs: []string{"a"}, Close: true}, "")
		require.NoError(t, err)
		worker, turn := awaitWorkers(t, h.client, "serve")[0].ID, api.Turn{Number: 1}
		assignment, err := h.client.TakeTurn(t.Context(), "serve", worker, turn)
		require.NoError(t, err)
		heard := make(chan api.TaskStates)
		go func() {
			states, err := h.client.AwaitTasks(t.Context(), "serve", added)
			assert.NoError(t, err)
			heard <- states
		}()
		synctest.Wait()
		_, err = h.client.TakeTurn(t.Context(), "serve", worker, turn.With(assignment.Saved, api.Result{Exit: 1}))
		require.NoError(t, err)
		assert.Equal(t, api.TaskStates{Failed: api.Ranges{{0, 0}}}, <-heard)
		assert.Equal(t, records.Failed, h.result().FinalStatus)
	})
}

func TestAnyContainerMayAddTasksAndReadOnlyTheirLogs(t *testing.T) {
	text := `services: {serve: {tasks: {open: true}, resources: {memory: 128}, script: work}, web: {resources: {memory: 128}, script: serve}}`
	inBubble(t, text, amtest.Options{}, func(t *testing.T, h *harness) {
		containerOf := func(service string) logs.Container {
			container, err := client.LogsOf(awaitWorkers(t, h.client, service)[0])
			require.NoError(t, err)
			return container
		}
		web, endpoint := containerOf("web"), h.endpoint
		endpoint.Secret = h.config.Manifest.CredentialOf(web.ID)
		plain := client.NewClient(func(context.Context) (client.Endpoint, error) { return endpoint, nil }, client.Options{Dial: h.dial})
		defer plain.Close()
		_, err := plain.Enqueue(t.Context(), "serve", api.Enqueue{Inputs: []string{"a"}}, "")
		require.NoError(t, err)

		h.nodeLogs.append(logs.Stdout, "output")
		worker, source := containerOf("serve"), plain.TaskLogs()
		var output strings.Builder
		require.NoError(t, source.Copy(t.Context(), &output, worker, logs.Stdout, 0))
		assert.Equal(t, "output", output.String())
		assert.ErrorContains(t, source.Copy(t.Context(), io.Discard, worker, "other.log", 0), "control: true")
		assert.ErrorContains(t, source.Copy(t.Context(), io.Discard, web, logs.Stdout, 0), "control: true")

		h.nodeLogs.change(func() { h.nodeLogs.refusal = records.ErrDenied })
		_, err = source.Files(t.Context(), worker)
		require.ErrorIs(t, err, client.ErrNodeDenied)
		h.nodeLogs.change(func() { h.nodeLogs.refusal = records.ErrUnavailable })
		began := time.Now()
		_, err = source.Files(t.Context(), worker)
		require.ErrorContains(t, err, "cannot read the logs of serve_0")
		assert.Zero(t, time.Since(began), "a lost node is not waited for")
	})
}
