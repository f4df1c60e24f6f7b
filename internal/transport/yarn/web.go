package yarn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	clusterRoutes = "/ws/v1/cluster"
	// quickLook bounds a question to the web service that a command can do without.
	quickLook = 3 * time.Second
)

// lazyWeb makes its client at the first request. Most masters send none, and loading a site's
// certificates costs time and memory.
type lazyWeb struct {
	login *login.Login

	mu     sync.Mutex
	client *login.Web
}

func (w *lazyWeb) Do(request *http.Request) (response *http.Response, err error) {
	w.mu.Lock()
	if w.client == nil {
		w.client, err = w.login.Web()
	}
	client := w.client
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	response, err = client.Do(request)
	return response, translate(err)
}

func (w *lazyWeb) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.client != nil {
		w.client.Close()
	}
}

// getJSON reads a path of the web service, asking first the resource manager that answers RPC. A
// standby redirects most paths, which counts as no answer.
func (r *rm) getJSON(ctx context.Context, path string, target any) error {
	unanswered := func(err error) bool { return !errors.Is(err, records.ErrNotFound) }
	_, body, err := retry.FirstAnswer(ctx, len(r.managers), int(r.failover.active.Load()), unanswered, func(ctx context.Context, index int) (body json.RawMessage, err error) {
		err = r.getJSONFrom(ctx, r.managers[index].Web+path, &body)
		return body, err
	})
	if err != nil {
		return err
	}
	return json.Unmarshal(body, target)
}

// isFailingOver reports whether a resource manager stands by while none is active. Only the web
// service can tell, because a standby does not open its RPC ports.
func (r *rm) isFailingOver(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, quickLook)
	defer cancel()
	states := make([]string, len(r.managers))
	var looks sync.WaitGroup
	for i, manager := range r.managers {
		looks.Go(func() {
			var body struct{ ClusterInfo struct{ HAState string } }
			if r.getJSONFrom(ctx, manager.Web+clusterRoutes+"/info", &body) == nil {
				states[i] = body.ClusterInfo.HAState
			}
		})
	}
	looks.Wait()
	return slices.Contains(states, "STANDBY") && !slices.Contains(states, "ACTIVE")
}

func (r *rm) getJSONFrom(ctx context.Context, url string, target any) error {
	const maxBody = 64 << 20
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := r.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return records.Refusal(records.ErrNotFound, "%s answered %s", url, response.Status)
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(target)
}

// list is a JSON array. Some releases write one of a single element as that element.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*l = make(list[T], 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// webAttempt is an attempt as the web service shows it.
type webAttempt struct {
	ID                                                     int32
	ContainerID, NodeID, NodeHTTPAddress, BlacklistedNodes string
}

func (r *rm) attemptsFromWeb(ctx context.Context, id records.ApplicationID) ([]webAttempt, error) {
	var body struct {
		AppAttempts struct{ AppAttempt list[webAttempt] }
	}
	err := r.getJSON(ctx, clusterRoutes+"/apps/"+id.String()+"/appattempts", &body)
	return body.AppAttempts.AppAttempt, err
}

// mastersFromWeb asks the web service which node each attempt's master ran on. It only logs a
// failure, because an attempt is worth listing even without its node.
func (r *rm) mastersFromWeb(ctx context.Context, id records.ApplicationID) map[records.ContainerID]records.Container {
	attempts, err := r.attemptsFromWeb(ctx, id)
	if err != nil {
		r.site.Logger.Warn("cannot learn which nodes the application's masters ran on", "application", id, "error", err)
	}
	masters := make(map[records.ContainerID]records.Container)
	for _, attempt := range attempts {
		if container, err := records.ParseContainerID(attempt.ContainerID); err == nil {
			masters[container] = records.Container{ID: container, Node: records.NodeID(attempt.NodeID), NodeAddress: decodeWebAddress(attempt.NodeHTTPAddress)}
		}
	}
	return masters
}

// webAsk is an Ask as the web service shows it.
type webAsk struct {
	Priority            int
	AllocationRequestID int64
	ResourceName        string
	NumContainers       int
	RelaxLocality       bool
	NodeLabelExpression string
	Capability          struct {
		Memory               int64
		VCores               int
		ResourceInformations struct {
			ResourceInformation list[struct {
				Name  string
				Value int64
			}]
		}
	}
}

func (ask webAsk) decode() records.Ask {
	size := records.Resource{MemoryMiB: ask.Capability.Memory, VCores: ask.Capability.VCores}
	for _, named := range ask.Capability.ResourceInformations.ResourceInformation {
		if isNamedResource(named.Name) {
			size = size.Add(records.Resource{Named: map[string]int64{named.Name: named.Value}})
		}
	}
	return records.Ask{
		Priority: ask.Priority, RequestID: ask.AllocationRequestID, Location: ask.ResourceName, Count: ask.NumContainers,
		Resource: size, Strict: !ask.RelaxLocality, Label: ask.NodeLabelExpression,
	}
}

// asksFromWeb returns an application's pending requests, which RPC does not report.
func (r *rm) asksFromWeb(ctx context.Context, id records.ApplicationID) ([]records.Ask, error) {
	var body struct {
		App struct{ ResourceRequests list[webAsk] }
	}
	err := r.getJSON(ctx, clusterRoutes+"/apps/"+id.String(), &body)
	return each(body.App.ResourceRequests, webAsk.decode), err
}
