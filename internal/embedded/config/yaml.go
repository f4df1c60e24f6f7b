package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

// An empty file is refused, not read as the defaults, because that is what a
// reload sees while an editor is halfway through saving.
var format = yamlfile.Format{Noun: "file", IfEmpty: "write {} for the default settings", IfTooLarge: "is it the config file?"}

func parseYAML(text []byte, name string) (file File, err error) {
	file.Warnings, err = yamlfile.Read(bytes.NewReader(text), name, format, func(r *yamlfile.Reader, root yamlfile.Value) {
		readConfig(r, &file.Policy)(root)
	})
	if err != nil {
		return File{}, err
	}
	return file, nil
}

func readConfig(r *yamlfile.Reader, c *scheduler.Config) func(yamlfile.Value) {
	return object(r, yamlfile.Fields{
		"pools": func(v yamlfile.Value) { readPools(r, v, c) },
		"preemption": object(r, yamlfile.Fields{
			"below_min":   scalar(r, &c.Preemption.BelowMin, optional(units.ParseDuration)),
			"below_share": scalar(r, &c.Preemption.BelowShare, optional(units.ParseDuration)),
			"threshold":   scalar(r, &c.Preemption.Threshold, optional(between(0, 1))),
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

func readPools(r *yamlfile.Reader, v yamlfile.Value, c *scheduler.Config) {
	written := map[string]yamlfile.Value{}
	entries(r, maxPools, func(e yamlfile.Entry) {
		if c.Pools == nil {
			c.Pools = map[string]scheduler.PoolConfig{}
		}
		name := scheduler.PoolName(e.Name)
		if _, listed := c.Pools[name]; listed {
			r.Fail(e.Value, "is the pool %q, which is listed already", name)
		}
		if parts := strings.Split(name, "."); len(parts) > scheduler.MaxDepth {
			r.Fail(e.Value, "is nested more than %d deep", scheduler.MaxDepth)
			return
		} else if slices.Contains(parts[:len(parts)-1], scheduler.Wildcard) {
			r.Fail(e.Value, "only the last part of a name can be %q", scheduler.Wildcard)
		}
		c.Pools[name], written[name] = readPool(r, e.Value), e.Value
	})(v)

	for _, name := range slices.Sorted(maps.Keys(c.Parents())) {
		pool, at := c.Pools[name], written[name]
		if pool.Order == scheduler.FIFO || pool.MasterShare != nil {
			r.Fail(at, "is a parent, so it has no applications for order or master_share to apply to")
		}
		if name == scheduler.RootQueue && (pool.Weight != 0 || !pool.Min.Equal(records.Resource{})) {
			r.Fail(at, "is the parent of all pools, so it has no weight or min")
		}
	}
}

func readPool(r *yamlfile.Reader, v yamlfile.Value) (pool scheduler.PoolConfig) {
	r.Object(v, yamlfile.Fields{
		"min":              func(v yamlfile.Value) { pool.Min = readResource(r, v, false).resource() },
		"max":              func(v yamlfile.Value) { readResource(r, v, true).setMaximum(&pool) },
		"max_container":    func(v yamlfile.Value) { pool.MaxContainer = readResource(r, v, false).resource() },
		"max_applications": scalar(r, &pool.MaxApplications, optional(atLeast(0))),
		"weight":           scalar(r, &pool.Weight, weight),
		"order":            scalar(r, &pool.Order, order),
		"memory_only":      r.Bool(&pool.MemoryOnly),
		"master_share":     scalar(r, &pool.MasterShare, optional(poolMasterShare)),
		"preemption": object(r, yamlfile.Fields{
			"below_min":   scalar(r, &pool.Preemption.BelowMin, optional(units.ParseDuration)),
			"below_share": scalar(r, &pool.Preemption.BelowShare, optional(units.ParseDuration)),
			"threshold":   scalar(r, &pool.Preemption.Threshold, optional(between(0, 1))),
			"exempt":      r.Bool(&pool.Preemption.Exempt),
		}),
	})
	if err := pool.Check(); err != nil {
		r.Fail(v, "%v", err)
	}
	return pool
}

// readResource reads the same keys as a spec's "resources". A maximum may have percentages, or be
// one percentage for all resources.
func readResource(r *yamlfile.Reader, v yamlfile.Value, isMaximum bool) amounts {
	given := amounts{whole: map[string]int64{}, percents: map[string]float64{}}
	amount := func(name string, parse func(string) (int64, error)) func(yamlfile.Value) {
		return single(r, func(text string) (err error) {
			switch inPercent := strings.HasSuffix(text, "%"); {
			case inPercent && isMaximum:
				given.percents[name], err = parsePercent(text)
			case inPercent:
				err = errors.New("only max can be in percent")
			case name == scheduler.Wildcard:
				err = errors.New("is only for a percentage in max, such as 0%")
			default:
				given.whole[name], err = parse(text)
			}
			return err
		})
	}
	count := func(text string) (int64, error) {
		number, err := atLeast(0)(text)
		return int64(number), err
	}
	if isMaximum && v.IsScalar() && !v.IsBlank() {
		single(r, func(text string) error {
			percent, err := parsePercent(text)
			given.percents = ofEveryResource(percent)
			return err
		})(v)
		return given
	}
	r.Object(v, yamlfile.Fields{
		"memory": amount(memory, units.ParseMiB),
		"vcores": amount(vcores, count),
		"gpus":   amount("yarn.io/gpu", count),
		"fpgas":  amount("yarn.io/fpga", count),
		"named":  entries(r, maxNamedResources, func(e yamlfile.Entry) { amount(e.Name, count)(e.Value) }),
	})
	return given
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

// single passes on the text of a single value, which must not be blank.
func single(r *yamlfile.Reader, read func(string) error) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		if !v.IsScalar() || v.IsBlank() {
			r.Fail(v, "needs a single value")
			return
		}
		r.Parsed(func(text string) error { return read(strings.TrimSpace(text)) })(v)
	}
}

// scalar stores a single value.
func scalar[T any](r *yamlfile.Reader, into *T, parse func(string) (T, error)) func(yamlfile.Value) {
	return single(r, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

// optional adapts parse to a setting that is nil when the file leaves it out.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func weight(text string) (float64, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number == 0 {
		return scheduler.ZeroWeight, nil
	}
	return between(minWeight, maxWeight)(text)
}

func poolMasterShare(text string) (float64, error) {
	if strings.EqualFold(text, "any") {
		return scheduler.AnyMasterShare, nil
	}
	return between(0, 1)(text)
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
