package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

func TestEverySettingIsReadHoweverTheFileWasSaved(t *testing.T) {
	batch := scheduler.PoolConfig{Weight: 1, Order: scheduler.FIFO, Max: records.Resource{MemoryMiB: 12 << 10, VCores: 6}}
	nightly := batch
	nightly.Weight = 0.5
	want := scheduler.Config{
		Pools: map[string]scheduler.PoolConfig{"batch": batch, "nightly": nightly, "web": {
			Weight: 3, Order: scheduler.Fair,
			Min: records.Resource{MemoryMiB: 2 << 10, Named: map[string]int64{"yarn.io/gpu": 1, "licence": 2}},
		}},
		Preemption:  scheduler.Preemption{BelowMin: new(time.Duration(0)), BelowShare: new(30 * time.Second), Notice: 2 * time.Second, Cooldown: time.Minute},
		MasterShare: 0.25, ReserveAfter: 3 * time.Second, MemoryReserve: 256,
		LocalityWait: scheduler.LocalityWait{Node: time.Second, Rack: 2 * time.Second},
		NodeFailures: scheduler.NodeFailures{Limit: 2, Window: time.Hour},
	}
	data, err := os.ReadFile("testdata/config.yaml")
	require.NoError(t, err)
	clean := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"no final newline": strings.TrimSpace(clean), "markers": "---\n" + clean + "---\n",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		got, err := Load(path)
		require.NoError(t, err, name)
		assert.Equal(t, File{Policy: want}, got, name)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := Parse(strings.NewReader(`pools:
  a: {wieght: 2}
  b: {min: {memory: 2G}, max: {memory: 1G}}
  c: {order: lifo}
preemption: {below_min: 5}
`), "c.yaml")
	require.EqualError(t, err, `c.yaml:2: pools.a.wieght: unknown key; did you mean "weight"?
    2 |   a: {wieght: 2}
c.yaml:3: pools.b: its min of 2048 MiB is over its max of 1024 MiB
    3 |   b: {min: {memory: 2G}, max: {memory: 1G}}
c.yaml:4: pools.c.order: "lifo" is not an order; write fair or fifo
    4 |   c: {order: lifo}
c.yaml:5: preemption.below_min: "5" is not a duration; write one with its unit, such as 30s, 5m or 1h30m
    5 | preemption: {below_min: 5}`)
}

func TestBadConfigs(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "the file is empty",
		"pools: [a]":                       "pools: expected keys and values (key: value), found a list",
		"pools: {a: {}, a: {}}":            "pools.a: this key is already set on line 1",
		"pools: {a: {weight: -1}}":         "not a number from 0.001 to 1000000",
		"pools: {a: {weight: NaN}}":        "not a number",
		"pools: {a: {weight: }}":           "needs a single value",
		"pools: {a: {max: {vcores: -1}}}":  "not a whole number from 0",
		"pools: {a: {max: 5}}":             `"5" is not a percentage`,
		"pools: {a: {min: {memory: 5%}}}":  "only max can be in percent",
		"pools: {a: {order: fifo}, a.b: }": "pools.a: is a parent",
		"pools: {root: {weight: 2}}":       "pools.root: is the parent of all pools",
		"pools: {'*.a': }":                 "only the last part",
		"master_share: 1":                  "from 0.01 to 0.99",
		"preemption: {notice: 0s}":         "must be above zero",
		"zebra: 1":                         "the keys here are locality_wait, master_share",
		"pools:\n\ta: {}":                  "; indent with spaces, not tabs\n    2 | \\ta: {}",
		"pools:\u00a0{}\nmaster_share: 1":  "no-break space",
		"{}\n---\n{}":                      "a second document",
		strings.Repeat("#", 1<<20+1):       "over the limit of 1 MiB",
	} {
		_, err := Parse(strings.NewReader(text), "c.yaml")
		assert.ErrorContains(t, err, want)
	}
}

func TestAPoolMayBeNamedByItsPathButOnlyOnce(t *testing.T) {
	config, err := Parse(strings.NewReader("pools: {root.batch: {weight: 2}}"), "c.yaml")
	require.NoError(t, err)
	assert.Equal(t, map[string]scheduler.PoolConfig{"batch": {Weight: 2}}, config.Policy.Pools)

	_, err = Parse(strings.NewReader("pools: {batch: {}, root.batch: {}}"), "c.yaml")
	assert.ErrorContains(t, err, `is the pool "batch", which is listed already`)
}
