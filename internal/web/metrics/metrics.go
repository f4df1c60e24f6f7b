// Package metrics exports the state of a master and of the embedded cluster to Prometheus.
//
// Values are read from the server's own books at each scrape, so they cannot drift from what its
// API reports.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	scrapeTimeout = 10 * time.Second
	bytesPerMiB   = 1 << 20
)

// scrape adds a server's samples to one scrape.
type scrape func(context.Context, samples) error

// Describe names nothing, which lets a collector's series come and go with services and pools.
func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if err := s(ctx, out); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

func (s scrape) handler() http.Handler {
	// The registry is built per scrape: most runs are never scraped, and should not pay for one.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(s, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// family is a metric and the names of its labels.
type family struct {
	name, help string
	kind       prometheus.ValueType
	labels     []string
}

func gauge(name, help string, labels ...string) family {
	return family{name, help, prometheus.GaugeValue, labels}
}

func counter(name, help string, labels ...string) family {
	return family{name, help, prometheus.CounterValue, labels}
}

type samples chan<- prometheus.Metric

func (s samples) add(f family, value float64, labels ...string) {
	desc := prometheus.NewDesc(f.name, f.help, f.labels, nil)
	metric, err := prometheus.NewConstMetric(desc, f.kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}
