// Package metrics serves /metrics, in Prometheus's format, and /healthz. The master and the
// embedded cluster each pass in a function that reports their own figures.
//
// That function reads the server's state at each scrape. No counters are kept here, so the figures
// cannot drift from what the server's API reports.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bobbin/bobbin/internal/web"
)

const scrapeTimeout = 10 * time.Second

// collector adapts a function to [prometheus.Collector].
type collector func(context.Context, Samples) error

// Describe names nothing, which lets a collector's series come and go with services and pools.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (collect collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if err := collect(ctx, out); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

// Handler serves the samples that collect adds, with those of the Go runtime and the process.
func Handler(collect func(context.Context, Samples) error) http.Handler {
	// The registry is built per scrape: most runs are never scraped, and should not pay for one.
	return web.Public(func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collector(collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// Family is a metric and the names of its labels.
type Family struct {
	name, help string
	kind       prometheus.ValueType
	labels     []string
}

// Gauge describes a metric whose value goes up and down.
func Gauge(name, help string, labels ...string) Family {
	return Family{name, help, prometheus.GaugeValue, labels}
}

// Counter describes a metric whose value only grows.
func Counter(name, help string, labels ...string) Family {
	return Family{name, help, prometheus.CounterValue, labels}
}

// Samples receives the values of one scrape.
type Samples chan<- prometheus.Metric

// Add reports one value of f, with the values of its labels in the order that f names them.
func (s Samples) Add(f Family, value float64, labels ...string) {
	desc := prometheus.NewDesc(f.name, f.help, f.labels, nil)
	metric, err := prometheus.NewConstMetric(desc, f.kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}
