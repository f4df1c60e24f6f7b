package figures

import (
	"context"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// MetricsCache is how long the resource manager caches its counters, plus a margin.
const MetricsCache = 10*time.Second + 200*time.Millisecond

// RM is the resource manager that a benchmark reads its counters from.
type RM struct {
	conf.ResourceManager
	Site conf.Conf
	web  *httpapi.Client
}

// FindRM returns the first resource manager of the site that HADOOP_CONF_DIR describes.
func FindRM() (RM, error) {
	site, err := conf.Load("")
	if err != nil {
		return RM{}, err
	}
	managers, err := site.ResourceManagers()
	if err != nil {
		return RM{}, err
	}
	return RM{managers[0], site, httpapi.NewClient(httpapi.ClientOptions{})}, nil
}

// Get decodes the JSON at a path of its web service.
func (rm RM) Get(ctx context.Context, path string, out any) error {
	return rm.web.Do(ctx, httpapi.Call{Method: http.MethodGet, URL: rm.Web + path, Header: http.Header{"Accept": {"application/json"}}, Out: out})
}
