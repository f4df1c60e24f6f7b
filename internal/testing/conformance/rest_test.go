package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

const restRoot = "/ws/v1/cluster"

// restClient calls YARN's REST API as a program written for Hadoop would, and keeps the answers so
// that two clusters' can be compared.
type restClient struct {
	*testEnv
	address string
	// isHadoop selects the status of the few refusals in which the clusters differ.
	isHadoop bool
	answers  []restAnswer
}

type restAnswer struct {
	call   string
	status int
	// body is the decoded JSON, or nil if the answer is not JSON.
	body any
}

// at follows keys and indexes into the body.
func (a restAnswer) at(path ...any) any {
	value := a.body
	for _, step := range path {
		if list, isList := value.([]any); isList && len(list) > step.(int) {
			value = list[step.(int)]
		} else {
			object, _ := value.(map[string]any)
			value = object[fmt.Sprint(step)]
		}
	}
	return value
}

func (c *restClient) send(method, path, body string) restAnswer {
	c.Helper()
	request := must(http.NewRequestWithContext(c.ctx, method, c.address+path, strings.NewReader(body)))(c.testEnv)
	query := request.URL.Query()
	query.Set("user.name", "conformance")
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if secret := c.rm.Options().Secret; secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c, err)
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))(c.testEnv)
	answer := restAnswer{call: method + " " + path + " " + body, status: response.StatusCode}
	if json.Valid(data) {
		require.NoError(c, json.Unmarshal(data, &answer.body))
	}
	return answer
}

// expect makes a call under restRoot, and keeps its answer for the comparison.
func (c *restClient) expect(status int, method, path, body string) restAnswer {
	c.Helper()
	answer := c.send(method, restRoot+path, body)
	require.Equal(c, status, answer.status, "%s: %v", answer.call, answer.body)
	c.answers = append(c.answers, answer)
	return answer
}

func (c *restClient) get(path string) restAnswer {
	c.Helper()
	return c.expect(http.StatusOK, http.MethodGet, path, "")
}

func (c *restClient) put(path, body string) restAnswer {
	c.Helper()
	return c.expect(http.StatusOK, http.MethodPut, path, body)
}

func (c *restClient) refused(status int, exception, path string) {
	c.Helper()
	answer := c.expect(status, http.MethodGet, path, "")
	assert.Equal(c, "org.apache.hadoop.yarn.webapp."+exception, answer.at("RemoteException", "javaClassName"), path)
}

// refusedPut is for a change that the embedded cluster refuses with 400 and the usual JSON. Hadoop
// sends plain text for some of these, and for others a 503, which would have a client try again.
func (c *restClient) refusedPut(onHadoop int, path, body string) {
	c.Helper()
	answer := c.send(http.MethodPut, restRoot+path, body)
	if c.isHadoop {
		assert.Equal(c, onHadoop, answer.status, answer.call)
		return
	}
	assert.Equal(c, http.StatusBadRequest, answer.status, answer.call)
	assert.Equal(c, "BadRequestException", answer.at("RemoteException", "exception"))
}

func (c *restClient) await(path string, done func(restAnswer) bool) {
	c.Helper()
	for !done(c.send(http.MethodGet, restRoot+path, "")) {
		time.Sleep(poll) // The scenario's deadline ends the loop, by failing a call.
	}
}

// typeOf gives an application a type of its own. Hadoop keeps only 20 characters of a type.
func typeOf(id string) string { return "rest" + id[strings.LastIndex(id, "_"):] }

func (c *restClient) submitSleeper(queue string) string {
	id := fmt.Sprint(c.expect(http.StatusOK, http.MethodPost, "/apps/new-application", "").at("application-id"))
	c.expect(http.StatusAccepted, http.MethodPost, "/apps/", fmt.Sprintf(`{
		"application-id": %q, "application-name": "rest", "application-type": %q, "queue": %q, "priority": -1,
		"max-app-attempts": 1, "resource": {"memory": 128, "vCores": 1}, "application-tags": {"tag": [%[1]q]},
		"am-container-spec": {"commands": {"command": "sleep 600"}}}`, id, typeOf(id), queue))
	c.killAtEnd(must(records.ParseApplicationID(id))(c.testEnv))
	return id
}

func lifetimeUntil(expiry time.Time) string {
	return fmt.Sprintf(`{"timeout": {"type": "LIFETIME", "expiryTime": %q}}`, expiry.Format("2006-01-02T15:04:05.000-0700"))
}

// callEveryRoute needs the queues default and batch, and no others.
func (c *restClient) callEveryRoute() {
	c.describeCluster()
	c.refuseBadCalls()
	c.describeRunningMaster()
	c.describeLibrarySubmission()
	id := c.submitSleeper("root.default")
	c.describeApplication(id)
	c.changeApplication("/apps/" + id)
	c.outliveLifetime("/apps/" + id)
}

func (c *restClient) describeCluster() {
	assert.Equal(c, http.StatusOK, c.send(http.MethodGet, "/cluster", "").status)
	for _, path := range []string{"", "/", "/info/", "/metrics", "/appstatistics", "/nodes?states=REBOOTED"} {
		c.get(path)
		assert.Nil(c, c.expect(http.StatusOK, http.MethodHead, path, "").body)
	}
	c.get(fmt.Sprint("/nodes/", c.get("/nodes").at("nodes", "node", 0, "id")))
	queues := c.get("/scheduler").at("scheduler", "schedulerInfo", "queues", "queue").([]any)
	var paths []any
	for _, queue := range queues {
		paths = append(paths, restAnswer{body: queue}.at("queuePath"))
	}
	assert.ElementsMatch(c, []any{"root.default", "root.batch"}, paths)
}

func (c *restClient) refuseBadCalls() {
	for _, path := range []string{
		"/apps?queue=nowhere", "/apps?queue=root.nowhere", "/apps?states=asleep", "/apps?limit=0", "/apps/x",
		"/appstatistics?states=asleep", "/appstatistics?applicationTypes=a,b",
	} {
		c.refused(http.StatusBadRequest, "BadRequestException", path)
	}
	for _, path := range []string{"", "/state", "/queue", "/priority", "/timeouts", "/appattempts"} {
		c.refused(http.StatusNotFound, "NotFoundException", "/apps/application_1_0001"+path)
	}
	c.refused(http.StatusNotFound, "NotFoundException", "/nodes/nowhere:1")
}

func (c *restClient) describeRunningMaster() {
	options := am.Options{Host: "localhost", Port: 7, TrackingURL: "http://localhost:8/"}
	m := must(am.Unmanaged(c.ctx, c.rm, am.Application{Name: c.Name()}, options))(c.testEnv)
	defer m.Close()
	granted := c.grant(m, small)
	app := "/apps/" + m.Attempt().Application.String()
	assert.Equal(c, "localhost:7", c.get(app).at("app", "amRPCAddress"))
	containers := c.get(app + "/appattempts/" + m.Attempt().String() + "/containers")
	assert.Equal(c, granted.ID.String(), containers.at("container", 0, "containerId"))
	assert.Equal(c, "RUNNING", containers.at("container", 0, "containerState"), "though it was never started")
}

// describeLibrarySubmission checks two fields of a submission that only the REST API shows again.
func (c *restClient) describeLibrarySubmission() {
	id, _, err := c.rm.NewApplication(c.ctx)
	require.NoError(c, err)
	require.NoError(c, c.rm.Submit(c.ctx, records.Submission{ID: id, Name: c.Name(), Unmanaged: true, Priority: -4, LifetimeSeconds: 3600}))
	c.killAtEnd(id)
	app := "/apps/" + id.String()
	c.await(app+"/state", func(a restAnswer) bool { return a.at("state") == "ACCEPTED" })
	assert.EqualValues(c, -4, c.get(app+"/priority").at("priority"))
	assert.InDelta(c, 3600, c.get(app+"/timeouts/LIFETIME").at("timeout", "remainingTimeInSeconds"), scenarioTimeout.Seconds())
}

func (c *restClient) describeApplication(id string) {
	app := "/apps/" + id
	c.await(app+"/appattempts", func(a restAnswer) bool { return a.at("appAttempts", "appAttempt", 0, "appAttemptState") == "LAUNCHED" })
	assert.EqualValues(c, -1, c.get(app).at("app", "priority"))
	assert.Equal(c, "ACCEPTED", c.get(app+"/state").at("state"))
	for queue, want := range map[string]any{"default": id, "root.default": id, "batch": nil, "root": id} {
		assert.Equal(c, want, c.send(http.MethodGet, restRoot+"/apps?applicationTags="+id+"&queue="+queue, "").at("apps", "app", 0, "id"), queue)
	}
	c.get("/apps?applicationTags=" + id)
	c.get("/apps?applicationTags=none-" + id)
	assert.Equal(c, map[string]any{"state": "ACCEPTED", "type": typeOf(id), "count": 1.0},
		c.get("/appstatistics?states=accepted&applicationTypes="+strings.ToUpper(typeOf(id))).at("appStatInfo", "statItem", 0))

	attempt := restAnswer{body: c.get(app+"/appattempts").at("appAttempts", "appAttempt", 0)}
	containers, master := fmt.Sprint(app, "/appattempts/", attempt.at("appAttemptId"), "/containers"), fmt.Sprint(attempt.at("containerId"))
	assert.Equal(c, master, c.get(containers).at("container", 0, "containerId"))
	assert.EqualValues(c, 128, c.get(containers+"/"+master).at("container", "allocatedMB"))
	c.refused(http.StatusNotFound, "NotFoundException", containers+"/"+master+"9")
	c.refused(http.StatusBadRequest, "BadRequestException", containers+"/x")
	c.refused(http.StatusNotFound, "NotFoundException", strings.Replace(containers, "000001/", "000002/", 1))
	c.refused(http.StatusNotFound, "NotFoundException", app+"/appattempts/appattempt_1_0001_000001/containers")
	c.refused(http.StatusBadRequest, "BadRequestException", app+"/appattempts/1/containers")
}

func (c *restClient) changeApplication(app string) {
	// Hadoop answers with a queue's path, and the embedded cluster with its name.
	queueIn := func(a restAnswer) string { return strings.TrimPrefix(fmt.Sprint(a.at("queue")), "root.") }
	assert.Equal(c, "default", queueIn(c.get(app+"/queue")))
	for _, queue := range []string{"batch", "root.batch"} {
		assert.Equal(c, "batch", queueIn(c.put(app+"/queue", fmt.Sprintf(`{"queue": %q}`, queue))))
	}
	c.refusedPut(http.StatusServiceUnavailable, app+"/queue", `{"queue": "nowhere"}`)

	// By default Hadoop cuts a priority above 0 down to 0.
	assert.EqualValues(c, -2, c.put(app+"/priority", `{"priority": "-2"}`).at("priority"))
	assert.EqualValues(c, -2, c.get(app+"/priority").at("priority"))

	unlimited := map[string]any{"type": "LIFETIME", "expiryTime": "UNLIMITED", "remainingTimeInSeconds": -1.0}
	assert.Equal(c, unlimited, c.get(app+"/timeouts").at("timeouts", "timeout", 0))
	assert.Equal(c, unlimited, c.get(app+"/timeouts/lifetime").at("timeout"))
	c.refused(http.StatusBadRequest, "BadRequestException", app+"/timeouts/IDLE")
	assert.InDelta(c, 3600, c.put(app+"/timeout", lifetimeUntil(time.Now().Add(time.Hour))).at("timeout", "remainingTimeInSeconds"), scenarioTimeout.Seconds())
	c.refusedPut(http.StatusServiceUnavailable, app+"/timeout", lifetimeUntil(time.Now().Add(-time.Hour)))
	c.refusedPut(http.StatusBadRequest, app+"/timeout", `{"timeout": {}}`)
	c.expect(http.StatusBadRequest, http.MethodPut, app+"/state", `{"state": "FINISHED"}`)
}

func (c *restClient) outliveLifetime(app string) {
	// On a busy machine, a time that is near may have passed when the call arrives.
	c.eventually(func(t *assert.CollectT) {
		assert.Equal(t, http.StatusOK, c.send(http.MethodPut, restRoot+app+"/timeout", lifetimeUntil(time.Now().Add(time.Second))).status)
	})
	c.await(app+"/state", func(a restAnswer) bool { return a.at("state") == "KILLED" })
	assert.Contains(c, c.get(app).at("app", "diagnostics"), "lifetime")
	assert.Equal(c, "KILLED", c.put(app+"/state", `{"state": "KILLED"}`).at("state"))
	assert.EqualValues(c, -2, c.put(app+"/priority", `{"priority": -3}`).at("priority"))
	assert.EqualValues(c, 0, c.put(app+"/timeout", lifetimeUntil(time.Now().Add(time.Hour))).at("timeout", "remainingTimeInSeconds"))
	c.refusedPut(http.StatusBadRequest, app+"/queue", `{"queue": "default"}`)

	attempt := restAnswer{body: c.get(app+"/appattempts").at("appAttempts", "appAttempt", 0)}
	assert.Equal(c, "KILLED", attempt.at("appAttemptState"))
	containers := fmt.Sprint(app, "/appattempts/", attempt.at("appAttemptId"), "/containers")
	c.await(containers, func(a restAnswer) bool { return a.at("container") == nil })
	c.get(containers)
}

func embeddedRESTAnswers(t *testing.T) []restAnswer {
	options := startEmbedded(t, scheduler.Config{Pools: map[string]scheduler.PoolConfig{"batch": {}}})
	c := &restClient{testEnv: newTestEnv(t, options), address: options.Cluster}
	c.callEveryRoute()
	return c.answers
}

func TestEmbeddedRESTAPI(t *testing.T) { embeddedRESTAnswers(t) }
