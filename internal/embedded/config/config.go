// Package config reads the file given to `bobbin cluster --config`, which sets
// the embedded cluster's pools and scheduling policy. docs/scheduling.md describes its keys.
package config

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

const (
	maxPools          = 1000
	maxNamedResources = 32
)

// An empty file is refused, not read as the defaults, because that is what a
// reload sees while an editor is halfway through saving.
var format = yamlfile.Format{Noun: "file", IfEmpty: "write {} for the default settings", IfTooLarge: "is it the config file?"}

// Load reads the config file at path, as Parse does. It refuses a pipe, which would block when the
// cluster looks for changes.
func Load(path string) (scheduler.Config, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return scheduler.Config{}, fmt.Errorf("%s must be an ordinary file, since the cluster reads it again when it changes", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return scheduler.Config{}, err
	}
	defer file.Close()
	return Parse(file, path)
}

// Parse reads a config in YAML or JSON. For a bad config the error is a
// yamlfile.Problems, which calls the file name.
func Parse(source io.Reader, name string) (scheduler.Config, error) {
	var config scheduler.Config
	if _, err := yamlfile.Read(source, name, format, func(r *yamlfile.Reader, root yamlfile.Value) {
		readConfig(r, &config)(root)
	}); err != nil {
		return scheduler.Config{}, err
	}
	return config, nil
}

func readConfig(r *yamlfile.Reader, c *scheduler.Config) func(yamlfile.Value) {
	return object(r, yamlfile.Fields{
		"pools": entries(r, maxPools, func(e yamlfile.Entry) {
			if c.Pools == nil {
				c.Pools = map[string]scheduler.PoolConfig{}
			}
			name := scheduler.PoolName(e.Name)
			if _, listed := c.Pools[name]; listed {
				r.Fail(e.Value, "is the pool %q, which is listed already", name)
			}
			c.Pools[name] = readPool(r, e.Value)
		}),
		"preemption": object(r, yamlfile.Fields{
			"below_min":   scalar(r, &c.Preemption.BelowMin, optionalDuration),
			"below_share": scalar(r, &c.Preemption.BelowShare, optionalDuration),
			"notice":      scalar(r, &c.Preemption.Notice, positiveDuration),
			"cooldown":    scalar(r, &c.Preemption.Cooldown, positiveDuration),
		}),
		"master_share":  scalar(r, &c.MasterShare, between(0.01, 0.99)),
		"reserve_after": scalar(r, &c.ReserveAfter, positiveDuration),
		"locality_wait": object(r, yamlfile.Fields{
			"node": scalar(r, &c.LocalityWait.Node, units.ParseDuration),
			"rack": scalar(r, &c.LocalityWait.Rack, units.ParseDuration),
		}),
		"memory_reserve": scalar(r, &c.MemoryReserve, units.ParseMiB),
		"strikes": object(r, yamlfile.Fields{
			"limit":  scalar(r, &c.NodeFailures.Limit, atLeast(1)),
			"window": scalar(r, &c.NodeFailures.Window, positiveDuration),
		}),
	})
}

func readPool(r *yamlfile.Reader, v yamlfile.Value) (pool scheduler.PoolConfig) {
	r.Object(v, yamlfile.Fields{
		"min":    readResource(r, &pool.Min, 0),
		"max":    readResource(r, &pool.Max, 1), // The scheduler would take a maximum of zero for no maximum.
		"weight": scalar(r, &pool.Weight, between(0.001, 1e6)),
		"order":  scalar(r, &pool.Order, order),
	})
	if err := pool.Check(); err != nil {
		r.Fail(v, "%v", err)
	}
	return pool
}

// readResource reads the same keys as a spec's "resources". No amount may be below least.
func readResource(r *yamlfile.Reader, into *records.Resource, least int) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		var gpus, fpgas int
		named := map[string]int64{}
		r.Object(v, yamlfile.Fields{
			"memory": scalar(r, &into.MemoryMiB, func(text string) (int64, error) {
				size, err := units.ParseMiB(text)
				if err == nil && size < int64(least) {
					err = errors.New("a maximum must be above zero; leave it out for none")
				}
				return size, err
			}),
			"vcores": scalar(r, &into.VCores, atLeast(least)),
			"gpus":   scalar(r, &gpus, atLeast(least)),
			"fpgas":  scalar(r, &fpgas, atLeast(least)),
			"named": entries(r, maxNamedResources, func(e yamlfile.Entry) {
				var amount int
				scalar(r, &amount, atLeast(least))(e.Value)
				named[e.Name] = int64(amount)
			}),
		})
		into.Named = units.NamedResources(gpus, fpgas, named)
	}
}

func object(r *yamlfile.Reader, known yamlfile.Fields) func(yamlfile.Value) {
	return func(v yamlfile.Value) { r.Object(v, known) }
}

// entries reads a mapping of at most limit keys, whose names the user chooses.
func entries(r *yamlfile.Reader, limit int, read func(yamlfile.Entry)) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		all := r.Entries(v)
		if len(all) > limit {
			r.Fail(v, "has more than %d entries", limit)
			return
		}
		for _, e := range all {
			read(e)
		}
	}
}

// scalar reads a single value, which must not be blank.
func scalar[T any](r *yamlfile.Reader, into *T, parse func(string) (T, error)) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		if !v.IsScalar() || v.IsBlank() {
			r.Fail(v, "needs a single value")
			return
		}
		r.Parsed(func(text string) (err error) {
			*into, err = parse(strings.TrimSpace(text))
			return err
		})(v)
	}
}

func optionalDuration(text string) (*time.Duration, error) {
	d, err := units.ParseDuration(text)
	return &d, err
}

func positiveDuration(text string) (time.Duration, error) {
	d, err := units.ParseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("must be above zero")
	}
	return d, err
}

func order(text string) (scheduler.Order, error) {
	if o := scheduler.Order(strings.ToLower(text)); o == scheduler.Fair || o == scheduler.FIFO {
		return o, nil
	}
	return "", fmt.Errorf("%.40q is not an order; write fair or fifo", text)
}

func between(low, high float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		if number, err := strconv.ParseFloat(text, 64); err == nil && low <= number && number <= high {
			return number, nil
		}
		return 0, fmt.Errorf("%.40q is not a number from %v to %s", text, low, strconv.FormatFloat(high, 'f', -1, 64))
	}
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		if number, err := strconv.ParseInt(text, 10, 32); err == nil && int(number) >= least {
			return int(number), nil
		}
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, math.MaxInt32)
	}
}
