package master_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// BenchmarkManyCallers measures the peak memory of a real master under each of several crowds of
// callers, and the slowest `status` of its owner meanwhile. It fails if a call with a credential
// does, or if the master grows past the limit that is given with the crowd.
func BenchmarkManyCallers(b *testing.B) {
	longHeader := "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", 60_000)
	var manyHeaders strings.Builder
	manyHeaders.WriteString("GET / HTTP/1.1\r\n")
	for i := int64(0); manyHeaders.Len() < 19_000; i++ {
		manyHeaders.WriteString(strconv.FormatInt(i, 36) + ":\n")
	}
	value := bytes.Repeat([]byte("v"), api.MaxValueBytes)

	for _, crowd := range []struct {
		name     string
		limitMiB uint64
		run      func(*crowded)
	}{
		{"long-headers", 64, func(m *crowded) { m.stall(6000, m.page, longHeader) }},
		{"many-headers", 64, func(m *crowded) { m.stall(6000, m.page, manyHeaders.String()) }},
		{"handshakes", 224, func(m *crowded) { m.stall(6000, m.endpoint.Address, unfinishedHandshake()) }},
		{"unread-pages", 96, func(m *crowded) {
			m.stall(6000, m.page, strings.Repeat("GET /metrics HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n", 3))
		}},
		{"puts", 160, func(m *crowded) {
			m.each(600, func(ctx context.Context, c *client.Client) error { return c.Put(ctx, "key", value) })
		}},
		{"gets", 128, func(m *crowded) {
			require.NoError(m.b, m.owner.Put(m.b.Context(), "key", value))
			m.each(600, func(ctx context.Context, c *client.Client) error { _, err := c.Get(ctx, "key"); return err })
		}},
		{"lists", 128, func(m *crowded) {
			for i := range 1000 {
				require.NoError(m.b, m.owner.Put(m.b.Context(), fmt.Sprintf("%01000d", i), nil))
			}
			m.each(600, func(ctx context.Context, c *client.Client) error { _, err := c.Keys(ctx, ""); return err })
		}},
		{"idle", 192, func(m *crowded) {
			m.each(10_000, func(ctx context.Context, c *client.Client) error { _, err := c.Status(ctx); return err })
		}},
		{"waiting", 320, func(m *crowded) { m.awaitKey(10_000) }},
	} {
		b.Run(crowd.name, func(b *testing.B) {
			m := startCrowded(b)
			for b.Loop() {
				slowest := m.slowestStatusDuring(func() { crowd.run(m) })
				b.ReportMetric(slowest.Seconds()*1000, "slowest-status-ms")
			}
			memory, err := m.process.NewStatus()
			require.NoError(b, err)
			b.ReportMetric(float64(memory.VmHWM)/(1<<20), "peak-MiB")
			assert.Less(b, memory.VmHWM>>20, crowd.limitMiB, "peak MiB")
		})
	}
}

// unfinishedHandshake returns most of a TLS ClientHello of 60,000 bytes.
func unfinishedHandshake() string {
	const recordHeader = "\x16\x03\x01\x40\x00" // It announces 16 KiB of a handshake.
	record := "\x01\x00\xea\x60" + strings.Repeat("x", 16<<10-4)
	return strings.Repeat(recordHeader+record, 3)
}

// crowded is a master in a process of its own, with room to show how much memory it would take.
type crowded struct {
	b        *testing.B
	owner    *client.Client
	endpoint client.Endpoint
	page     string
	process  procfs.Proc
}

func startCrowded(b *testing.B) *crowded {
	ctx, rm := b.Context(), amtest.Start(b, amtest.Options{Processes: true, AllowLeaks: true}).Client()
	const text = `master: {resources: {memory: 4G}, script: "bobbin kv put current pid $PPID; sleep 3600"}`
	s, _, err := specfile.Parse(strings.NewReader(text), specfile.Options{})
	require.NoError(b, err)
	id, err := master.Submit(ctx, rm, s, "")
	require.NoError(b, err)
	area, err := staging.Open(ctx, site.Config(rm.Options()), rm)
	require.NoError(b, err)
	m := &crowded{b: b, owner: client.ForApplication(rm, area, id, client.Options{})}
	b.Cleanup(func() {
		m.owner.Close()
		assert.NoError(b, area.Close())
	})

	digits, err := m.owner.Await(ctx, "pid")
	require.NoError(b, err)
	pid, err := strconv.Atoi(string(digits))
	require.NoError(b, err)
	m.process, err = procfs.NewProc(pid)
	require.NoError(b, err)
	report, err := rm.Application(ctx, id)
	require.NoError(b, err)
	tracking, err := url.Parse(report.TrackingURL)
	require.NoError(b, err)
	manifest, err := area.Folder(id).Manifest(ctx)
	require.NoError(b, err)
	m.page, m.endpoint = tracking.Host, client.Endpoint{
		Address: net.JoinHostPort(report.Host, strconv.Itoa(report.Port)), Secret: manifest.Secret, Certificate: []byte(manifest.Certificate),
	}
	return m
}

func (m *crowded) newClient() *client.Client {
	c := client.NewClient(func(context.Context) (client.Endpoint, error) { return m.endpoint, nil }, client.Options{})
	m.b.Cleanup(c.Close)
	return c
}

// slowestStatusDuring asks for the status ten times a second, each time over a new connection.
func (m *crowded) slowestStatusDuring(run func()) (slowest time.Duration) {
	done, owner := make(chan struct{}), m.newClient()
	var asking sync.WaitGroup
	asking.Go(func() {
		for ticks, more := time.Tick(100*time.Millisecond), true; more; {
			select {
			case <-done:
				more = false
			case <-ticks:
			}
			began := time.Now()
			_, err := owner.Status(m.b.Context())
			assert.NoError(m.b, err)
			slowest = max(slowest, time.Since(began))
			owner.Close()
		}
	})
	defer asking.Wait()
	defer close(done)
	run()
	return slowest
}

// stall opens connections that send text and then neither send nor read. It returns when the
// server has taken them all, which it shows by answering one that came later.
func (m *crowded) stall(count int, address, text string) {
	for range count {
		conn, err := net.Dial("tcp", address)
		require.NoError(m.b, err)
		m.b.Cleanup(func() { conn.Close() })
		_, _ = conn.Write([]byte(text)) // The server may have hung up already.
	}
	last, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
	if err == nil {
		last.Close()
	}
}

// each makes a call from many clients at once, and leaves their connections open.
func (m *crowded) each(count int, call func(context.Context, *client.Client) error) {
	calls, ctx := errgroup.WithContext(m.b.Context())
	for range count {
		c := m.newClient()
		calls.Go(func() error { return call(ctx, c) })
	}
	require.NoError(m.b, calls.Wait())
}

// awaitKey has many clients wait for a key, and puts it once they have all asked.
func (m *crowded) awaitKey(count int) {
	key := fmt.Sprint("go-", time.Now().UnixNano())
	var asked, putting sync.WaitGroup
	asked.Add(count)
	putting.Go(func() {
		asked.Wait()
		assert.NoError(m.b, m.newClient().Put(m.b.Context(), key, []byte("now")))
	})
	m.each(count, func(ctx context.Context, c *client.Client) error {
		once := sync.OnceFunc(asked.Done)
		defer once()
		_, err := c.Await(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: once}), key)
		return err
	})
	putting.Wait()
}
