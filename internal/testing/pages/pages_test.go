package page

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/testing/apitest"
)

func fetch(page http.Handler, target string, adjust ...func(*http.Request)) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, "http://localhost"+target, nil), httptest.NewRecorder()
	for _, change := range adjust {
		change(request)
	}
	page.ServeHTTP(reply, request)
	return reply
}

func password(text string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth("anyone", text) }
}

var privateTargets = map[string]string{
	"/":      "private-stderr",
	"/?spec": "private-spec",
	"/?key=" + url.QueryEscape("private-key/a&b=c"): "private-value",
	"/?stdout=c1": "private-log stdout c1",
	"/?stderr=c1": "private-log stderr c1",
}

func TestTheReadOnlyPageHasNothingPrivateAndOnlyRelativeLinks(t *testing.T) {
	page := Tracking(newFakeApp(24, 4))
	for target := range privateTargets {
		body := fetch(page, target).Body.String()
		assert.NotContains(t, body, "private-", target)
		for _, want := range []string{"render-farm", "at its maximum", "12,402 of 20,000", "-104 (over the memory limit)", "2 pending"} {
			assert.Contains(t, body, want)
		}
		links := regexp.MustCompile(`(?:href|src|action)="([^"]*)"`).FindAllStringSubmatch(body, -1)
		require.NotEmpty(t, links)
		for _, link := range links {
			assert.Regexp(t, `^(\?|data:,$)`, link[1])
		}
	}
}

func TestTheFullPageNeedsItsPasswordAndALoopbackHost(t *testing.T) {
	server := serveFull(t, newFakeApp(24, 4))
	assert.NotContains(t, server.URL, server.Password)
	for target, want := range privateTargets {
		assert.Contains(t, fetch(server.page, target, password(server.Password)).Body.String(), want)
		assert.Equal(t, http.StatusUnauthorized, fetch(server.page, target).Code)
		assert.Equal(t, http.StatusUnauthorized, fetch(server.page, target, password("wrong")).Code)
		assert.Equal(t, http.StatusForbidden, fetch(server.page, target, password(server.Password), func(r *http.Request) { r.Host = "site.example" }).Code)
	}
	assert.Equal(t, http.StatusNotFound, fetch(server.page, "/?key=absent", password(server.Password)).Code)

	_, err := Listen("site.example:0", nil, nil)
	assert.ErrorContains(t, err, "not a loopback address")
}

func TestTextStaysText(t *testing.T) {
	server := serveFull(t, newMarkupApp())
	pages := []*httptest.ResponseRecorder{
		fetch(Tracking(newMarkupApp()), "/?node="+url.QueryEscape(markup)),
		fetch(Cluster(fakeCluster(markup, 2)), "/"),
		fetch(server.page, "/", password(server.Password)),
		fetch(server.page, "/?stderr="+url.QueryEscape(markup), password(server.Password)),
	}
	for _, page := range pages {
		assert.Contains(t, page.Body.String(), "&lt;img src=x")
		assert.NotContains(t, page.Body.String(), "<img")
		assert.NotContains(t, page.Body.String(), "javascript:")
	}
}

func TestAPagesSizeDoesNotGrowWithTheApplication(t *testing.T) {
	page := Tracking(newFakeApp(10000, 500))
	body := fetch(page, "/").Body.String()
	assert.Less(t, len(body), 100<<10)
	assert.Contains(t, body, "477 other nodes")
	assert.Contains(t, body, "1 to 50 of 10,002")
	assert.Contains(t, fetch(page, "/?containers=9999").Body.String(), "10,001 to 10,002 of 10,002")
	assert.Contains(t, fetch(page, "/?service=cache&containers=x").Body.String(), `href="?containers=2&amp;service=cache#containers"`)
	assert.Equal(t, 2, strings.Count(fetch(page, "/?state=failed").Body.String(), "<td><code>container_"))
	assert.Contains(t, fetch(page, "/?node=nowhere").Body.String(), "None match")

	cluster := fetch(Cluster(fakeCluster("batch", 1000)), "/").Body.String()
	assert.Less(t, len(cluster), 100<<10)
	assert.Contains(t, cluster, "blacklisted for yarn.io/gpu", "the last node is in trouble, so it comes first")
}

func TestViewersShareOneReadingASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := newFakeApp(24, 4)
		page := Tracking(app)
		for range 20 {
			fetch(page, "/")
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, 2, app.readings)
	})
}

func TestTrackingRoutesKeepToTheOpenAPIFile(t *testing.T) {
	contract, app := apitest.Load(t, "open"), newFakeApp(24, 4)
	contract.AssertRoutes(Tracking(app))
	routes := contract.Watch(Tracking(app))
	assert.Equal(t, http.StatusOK, fetch(routes, "/").Code)
	assert.JSONEq(t, `{"status":"ok"}`, fetch(routes, "/healthz").Body.String())
	assert.Subset(t, strings.Split(fetch(routes, "/metrics").Body.String(), "\n"), []string{
		`bobbin_master_info{application="application_1798230000000_0042",name="render-farm"} 1`,
		`bobbin_service_instances{service="encode",state="pending"} 2`,
		`bobbin_service_restarts_total{service="render"} 2`,
		`bobbin_service_tasks{service="render",state="succeeded"} 12400`,
	})
	contract.AssertExercised()

	app.err = errors.New("the core is stuck")
	for target, status := range map[string]int{"/": 503, "/healthz": 503, "/metrics": 500} {
		reply := fetch(contract.Watch(Tracking(app)), target)
		assert.Equal(t, status, reply.Code)
		assert.Contains(t, reply.Body.String(), "the core is stuck")
	}
}

func TestTimelineLanesAndLevels(t *testing.T) {
	start := time.Unix(1000, 0)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	containers := []api.Container{
		{Node: "a", Granted: at(0), Ended: at(50), State: api.ContainerFailed},
		{Node: "a", Granted: at(25)},
		{Node: "a", Granted: at(50)},
	}
	chart := newTimeline(containers, nil, at(10), at(100)) // The first was adopted, and is older than the attempt.
	var places [][3]float64
	for _, bar := range chart.Rows[0].Bars {
		places = append(places, [3]float64{bar.X, bar.Width, float64(bar.Y / laneHeight)})
	}
	assert.Equal(t, [][3]float64{{0, 499, 0}, {250, 749, 1}, {500, 499, 0}}, places)

	levels := chart.tally(&chart.Rows[0])[palette-1]
	assert.Equal(t, []int{1, 2, 2}, []int{levels[0], levels[slots*2/5], levels[slots-1]})
	assert.Equal(t, []int{496}, chart.Rows[0].Marks)
}

func TestFormats(t *testing.T) {
	assert.Equal(t, []string{"0", "999", "1,000", "-100", "-1,234,567"}, []string{count(0), count(999), count(1000), count(-100), count(-1234567)})
	assert.Equal(t, []string{"0.0s", "59s", "1m 05s", "2h 00m", "1d 01h"},
		[]string{span(-time.Second), span(59 * time.Second), span(65 * time.Second), span(2 * time.Hour), span(25 * time.Hour)})
	assert.Equal(t, []string{"128 MiB", "1.5 GiB", "2 TiB"}, []string{memory(128), memory(1536), memory(2 << 20)})
	assert.Equal(t, strings.Repeat("é", 2000)+"…", clip(strings.Repeat("é", 2001)))
}
