package workloads

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

// requestInterval bounds a Load at 200 requests a second.
const requestInterval = 5 * time.Millisecond

// A Load calls the Web instances that it was last told of, in turn, each time over a new connection. It
// repeats no request.
type Load struct {
	stop context.CancelFunc
	done sync.WaitGroup

	mu        sync.Mutex
	endpoints []api.Endpoint
	result    LoadResult
}

// LoadResult is how a Load's requests fared.
type LoadResult struct {
	// Answers counts the answers by version.
	Answers  map[string]int
	Failures []error
	// Fewest is the length of the shortest list that it was told of.
	Fewest int
}

// StartLoad begins to call the given endpoints.
func StartLoad(ctx context.Context, endpoints []api.Endpoint) *Load {
	l := &Load{endpoints: endpoints, result: LoadResult{Answers: map[string]int{}, Fewest: len(endpoints)}}
	ctx, l.stop = context.WithCancel(ctx)
	l.done.Go(func() {
		caller := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
		for turn, pace := 0, time.Tick(requestInterval); ctx.Err() == nil; turn++ {
			version, err := l.call(caller, turn)
			l.mu.Lock()
			if err != nil {
				l.result.Failures = append(l.result.Failures, err)
			} else {
				l.result.Answers[version]++
			}
			l.mu.Unlock()
			<-pace
		}
	})
	return l
}

func (l *Load) call(caller *http.Client, turn int) (version string, err error) {
	l.mu.Lock()
	endpoints := l.endpoints
	l.mu.Unlock()
	if len(endpoints) == 0 {
		return "", errors.New("there is no endpoint")
	}
	endpoint := endpoints[turn%len(endpoints)]
	response, err := caller.Get("http://" + endpoint.Address())
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// Follow replaces the endpoints.
func (l *Load) Follow(endpoints []api.Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endpoints, l.result.Fewest = endpoints, min(l.result.Fewest, len(endpoints))
}

// Stop waits for the last request.
func (l *Load) Stop() LoadResult {
	l.stop()
	l.done.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.result
}
