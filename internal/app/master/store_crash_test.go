package master

import (
	"context"
	"fmt"
	"strconv"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

func init() {
	crashScenarios["transactions, an owner and a watch"] = crashScenario{
		spec:  `services: {web: {instances: 2, resources: {memory: 128}, script: serve}}`,
		drive: countAndOwn, status: records.Succeeded,
	}
}

// countAndOwn has a watcher see each change once: of a counter, and of a key that goes with its container.
func countAndOwn(r *crashRun) {
	watched := make(chan []string, 1)
	go func() { watched <- r.watchUntil("end") }()
	r.awaitCounts(api.Counts{Running: 2, Ready: 2})
	r.must(r.user.Put(r.ctx, "n", []byte("0")))
	for n := range 2 {
		result, err := r.user.Transact(r.ctx, api.Transaction{
			If:   []api.Condition{{Key: "n", Value: text(strconv.Itoa(n))}},
			Then: []api.Operation{{Put: &api.Put{Key: "n", Value: text(strconv.Itoa(n + 1))}}, {Put: &api.Put{Key: "was", Value: text(strconv.Itoa(n))}}},
		})
		r.must(err)
		assert.True(r.t, result.Succeeded, "a repeat gets the first answer")
	}
	_, err := r.clientOf("web_1").Transact(r.ctx, api.Transaction{Then: []api.Operation{{Put: &api.Put{Key: "lock", Value: text("mine"), Owned: true}}}})
	r.must(err)
	r.must(r.user.Release(r.ctx, api.Removal{Containers: []string{"web_1"}}))
	pause(r.ctx, 2*recoveryTime)
	r.must(r.user.Put(r.ctx, "end", nil))
	assert.Equal(r.t, []string{"1 n=0", "2 n=1", "2 was=0", "3 n=2", "3 was=1", "4 lock=mine", "5 lock=", "6 end="}, <-watched)
	r.shutDown(api.Outcome{}, "web_0")
}

func text(value string) api.Value { return api.Value{Text: &value} }

// clientOf returns a client with the credential of an instance's container.
func (r *crashRun) clientOf(instance string) *client.Client {
	var credential string
	for _, container := range r.cluster.Running() {
		if container.Launch.Name == instance {
			credential = string(container.Launch.Secrets[api.CredentialFile])
		}
	}
	master := client.NewClient(func(context.Context) (client.Endpoint, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		endpoint := r.endpoint
		endpoint.Secret = credential
		return endpoint, nil
	}, client.Options{Dial: r.dialAsUser})
	r.t.Cleanup(master.Close)
	return master
}

func (r *crashRun) watchUntil(key string) (seen []string) {
	for change, err := range r.client.Watch(r.ctx, "", 0) {
		r.must(err)
		if seen = append(seen, fmt.Sprintf("%d %s=%s", change.Revision, change.Key, change.Bytes())); change.Key == key {
			break
		}
	}
	return seen
}
