package pages

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	apppage "github.com/bobbin/bobbin/internal/app/page"
	clusterpage "github.com/bobbin/bobbin/internal/embedded/page"

	"github.com/bobbin/bobbin/internal/testing/apitest"
)

func fetch(handler http.Handler, target string, adjust ...func(*http.Request)) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, "http://localhost"+target, nil), httptest.NewRecorder()
	for _, change := range adjust {
		change(request)
	}
	handler.ServeHTTP(reply, request)
	return reply
}

// overHTTP passes requests to a running server, with their Host header unchanged.
func overHTTP(t *testing.T, server *apppage.Server) http.Handler {
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	return httputil.NewSingleHostReverseProxy(address)
}

func password(text string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth("anyone", text) }
}

var privateTargets = []string{"/", "/?spec", "/?key=a", "/?stdout=c1", "/?stderr=c1&download", "/?log=c1", "/?container=c1", "/?tasks=render", "/?task=render/17"}

func TestTheReadOnlyPageHasNothingPrivateAndOnlyRelativeLinks(t *testing.T) {
	handler := tracking(newFakeApp(24, 4))
	for _, target := range privateTargets {
		body := fetch(handler, target).Body.String()
		assert.NotContains(t, body, "private-", target)
		for _, want := range []string{"render-farm", "at its maximum", "12,402 of 20,000", "-104 (over the memory limit)", "2 pending", "17, 4021", "node2:41833", "bobbin ui application_1798230000000_0042"} {
			assert.Contains(t, body, want)
		}
		links := regexp.MustCompile(`(?:href|src|action)="([^"]*)"`).FindAllStringSubmatch(body, -1)
		require.NotEmpty(t, links)
		for _, link := range links {
			assert.Regexp(t, `^([?#]|data:,$)`, link[1])
		}
	}
}

func TestTheFullPageNeedsItsPasswordAndALoopbackHost(t *testing.T) {
	server, err := apppage.Listen("127.0.0.1:0", apppage.Owned{})
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(t.Context())) })
	t.Cleanup(serving.Wait)
	assert.NotContains(t, server.URL, server.Password)
	for _, target := range privateTargets {
		assert.Equal(t, http.StatusUnauthorized, fetch(overHTTP(t, server), target).Code)
		assert.Equal(t, http.StatusUnauthorized, fetch(overHTTP(t, server), target, password("wrong")).Code)
		assert.Equal(t, http.StatusForbidden, fetch(overHTTP(t, server), target, password(server.Password), func(r *http.Request) { r.Host = "site.example" }).Code)
	}
	assert.Equal(t, http.StatusBadRequest, fetch(overHTTP(t, server), "/?stdout=c1&from=-1", password(server.Password)).Code)

	_, err = apppage.Listen("site.example:0", apppage.Owned{})
	assert.ErrorContains(t, err, "not a loopback address")
}

func TestTextStaysText(t *testing.T) {
	replies := []*httptest.ResponseRecorder{
		fetch(tracking(newMarkupApp()), "/?node="+url.QueryEscape(markup)),
		fetch(clusterpage.Status(fakeCluster(markup, 2)), "/"),
		fetch(clusterpage.Status(fakeCluster(markup, 2)), "/?application=application_1798230000000_0001"),
		fetch(clusterpage.Status(fakeCluster(markup, 2)), "/?application=application_1798230000000_0002"),
		fetch(clusterpage.Status(fakeCluster(markup, 2)), "/?application="+url.QueryEscape(markup)),
	}
	for _, reply := range replies {
		assert.Contains(t, reply.Body.String(), "&lt;img src=x")
		assert.NotContains(t, reply.Body.String(), "<img")
		assert.NotContains(t, reply.Body.String(), "javascript:")
	}
}

func TestAPagesSizeDoesNotGrowWithTheApplication(t *testing.T) {
	handler := tracking(newFakeApp(10000, 500))
	body := fetch(handler, "/").Body.String()
	assert.Less(t, len(body), 100<<10)
	assert.Contains(t, body, "477 other nodes")
	assert.Contains(t, body, "1 to 50 of 10,002")
	assert.Contains(t, fetch(handler, "/?containers=9999").Body.String(), "10,001 to 10,002 of 10,002")
	assert.Contains(t, fetch(handler, "/?service=cache&containers=x").Body.String(), `href="?containers=2&amp;service=cache#containers"`)
	assert.Equal(t, 2, strings.Count(fetch(handler, "/?state=failed").Body.String(), "<td><code>container_"))
	assert.Contains(t, fetch(handler, "/?node=nowhere").Body.String(), "None match")

	cluster := fetch(clusterpage.Status(fakeCluster("batch", 1000)), "/").Body.String()
	assert.Less(t, len(cluster), 100<<10)
	assert.Contains(t, cluster, "blacklisted for yarn.io/gpu", "the last node is in trouble, so it comes first")
}

func TestViewersShareOneReadingASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := newFakeApp(24, 4)
		handler := tracking(app)
		for range 20 {
			fetch(handler, "/")
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, 2, app.readings)
	})
}

func TestAMasterWaitsOnlyForBrowsersThatHaveYetToSeeTheEnd(t *testing.T) {
	for accept, want := range map[string]time.Duration{"text/html": 2500 * time.Millisecond, "*/*": 0} {
		synctest.Test(t, func(t *testing.T) {
			app := newFakeApp(24, 4)
			page, began := tracking(app), time.Now()
			asks := func(r *http.Request) { r.Header.Set("Accept", accept) }
			fetch(page, "/", asks)
			page.AwaitViewers()
			assert.Zero(t, time.Since(began), "the next attempt has the last word")

			app.ended, app.status.Outcome = true, &api.Outcome{Status: api.Failed, Cause: api.CauseMemory}
			var waiting sync.WaitGroup
			waiting.Go(page.AwaitViewers)
			synctest.Wait()
			last := fetch(page, "/", asks).Body.String()
			assert.Contains(t, last, "Cause: memory.")
			assert.NotContains(t, last, `class="state running"`)
			waiting.Wait()
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestAMasterGivesUpOnABrowserThatHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := newFakeApp(24, 4)
		page, began := tracking(app), time.Now()
		fetch(page, "/", func(r *http.Request) { r.Header.Set("Accept", "text/html") })
		app.ended = true
		page.AwaitViewers()
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestTrackingRoutesKeepToTheOpenAPIFile(t *testing.T) {
	contract, app := apitest.Load(t, "open"), newFakeApp(24, 4)
	contract.AssertRoutes(tracking(app).Router)
	routes := contract.Watch(tracking(app))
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
		reply := fetch(contract.Watch(tracking(app)), target)
		assert.Equal(t, status, reply.Code)
		assert.Contains(t, reply.Body.String(), "the core is stuck")
	}
}
