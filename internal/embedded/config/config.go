package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

// Limits on a config file. Aliases cannot multiply the work past their product.
const (
	maxConfigBytes = 1 << 20
	maxPools       = 1000
	maxNamed       = 32
)

// LoadConfig reads the config file at path, as ParseConfig does.
func LoadConfig(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return Config{}, err
	}
	return ParseConfig(path, data)
}

// ParseConfig reads a config in YAML or JSON. Its error lists every problem,
// each with the name given, its line and its key.
func ParseConfig(name string, data []byte) (Config, error) {
	r := configReader{file: name}
	var config Config
	if root := r.document(data); root != nil {
		r.config(&config)(setting{node: root})
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b yamlfile.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return Config{}, r.problems
	}
	return config, nil
}

type configReader struct {
	file     string
	problems yamlfile.Problems
}

// A setting is one value in the file, with the dotted key that leads to it.
type setting struct {
	key  string
	node *yaml.Node
}

// A field reads one setting into its place.
type field func(setting)

func (r *configReader) config(c *Config) field {
	return r.fields(map[string]field{
		"pools": r.entries(maxPools, func(name string, s setting) {
			var pool PoolConfig
			r.pool(&pool, s)
			if c.Pools == nil {
				c.Pools = map[string]PoolConfig{}
			}
			c.Pools[name] = pool
		}),
		"preemption": r.fields(map[string]field{
			"below_min":   scalar(r, &c.Preemption.BelowMin, optionalDuration),
			"below_share": scalar(r, &c.Preemption.BelowShare, optionalDuration),
			"notice":      scalar(r, &c.Preemption.Notice, positiveDuration),
			"cooldown":    scalar(r, &c.Preemption.Cooldown, positiveDuration),
		}),
		"master_share":  scalar(r, &c.MasterShare, between(0.01, 0.99)),
		"reserve_after": scalar(r, &c.ReserveAfter, positiveDuration),
		"locality_wait": r.fields(map[string]field{
			"node": scalar(r, &c.LocalityWait.Node, duration),
			"rack": scalar(r, &c.LocalityWait.Rack, duration),
		}),
		"memory_reserve": scalar(r, &c.MemoryReserve, memory),
		"strikes": r.fields(map[string]field{
			"limit":  scalar(r, &c.Strikes.Limit, atLeast(1)),
			"window": scalar(r, &c.Strikes.Window, positiveDuration),
		}),
	})
}

func (r *configReader) pool(p *PoolConfig, s setting) {
	r.fields(map[string]field{
		"min":    r.resource(&p.Min, 0),
		"max":    r.resource(&p.Max, 1),
		"weight": scalar(r, &p.Weight, between(0.001, 1e6)),
		"order":  scalar(r, &p.Order, order),
	})(s)
	amounts := Scheduler{names: []string{"memory", "vcores"}}
	least, most := amounts.vectorOf(p.Min), amounts.vectorOf(p.Max)
	if dim := most.exceeds(nil, least); dim >= 0 {
		r.fail(s, "its min of %s is over its max of %s", amounts.amount(dim, least[dim]), amounts.amount(dim, most[dim]))
	}
}

// resource reads a spec's resource keys. A max must be at least 1, since zero
// would be taken for none.
func (r *configReader) resource(into *records.Resource, least int) field {
	return func(s setting) {
		written := spec.Resources{Named: map[string]int64{}}
		r.fields(map[string]field{
			"memory": scalar(r, &into.MemoryMiB, func(text string) (int64, error) {
				size, err := memory(text)
				if err == nil && size < int64(least) {
					err = errors.New("a maximum must be above zero; leave it out for none")
				}
				return size, err
			}),
			"vcores": scalar(r, &into.VCores, atLeast(least)),
			"gpus":   scalar(r, &written.GPUs, atLeast(least)),
			"fpgas":  scalar(r, &written.FPGAs, atLeast(least)),
			"named": r.entries(maxNamed, func(name string, s setting) {
				var amount int
				scalar(r, &amount, atLeast(least))(s)
				written.Named[name] = int64(amount)
			}),
		})(s)
		into.Named = written.AllNamed()
	}
}

func (r *configReader) fail(s setting, format string, args ...any) {
	problem := yamlfile.Problem{File: r.file, Key: s.key, Message: fmt.Sprintf(format, args...)}
	if s.node != nil {
		problem.Line = s.node.Line
	}
	r.problems = append(r.problems, problem)
}

func (r *configReader) failYAML(key string, err error) {
	var each []*yaml.LoadError
	if many, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		each = many.Errors
	} else if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		each = append(each, one)
	} else {
		r.fail(setting{key: key}, "%v", err)
	}
	for _, one := range each {
		r.problems = append(r.problems, yamlfile.Problem{File: r.file, Line: one.Mark.Line, Key: key, Message: one.Message})
	}
}

// document refuses an empty file, because that is what a reload sees while an
// editor is halfway through saving.
func (r *configReader) document(data []byte) *yaml.Node {
	if len(data) > maxConfigBytes {
		r.fail(setting{}, "the file is over the limit of %d MiB", maxConfigBytes>>20)
		return nil
	}
	root, problem := specfile.Document(data)
	if problem != nil {
		problem.File = r.file
		r.problems = append(r.problems, *problem)
	} else if root == nil {
		r.fail(setting{}, "the file is empty; write {} for the default settings")
	}
	return root
}

func (s setting) resolved() *yaml.Node { return cmp.Or(s.node.Alias, s.node) }

// entries reads a mapping whose keys the user chooses.
func (r *configReader) entries(limit int, read func(name string, s setting)) field {
	return func(s setting) {
		var entries map[string]yaml.Node
		if node := s.resolved(); node.Kind != yaml.MappingNode && node.ShortTag() != "!!null" {
			r.fail(s, "must be a mapping of keys to values")
		} else if len(node.Content) > 2*limit {
			r.fail(s, "has more than %d entries", limit)
		} else if err := node.Load(&entries); err != nil {
			r.failYAML(s.key, err)
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			node := entries[name]
			read(name, setting{key: strings.TrimPrefix(s.key+"."+name, "."), node: &node})
		}
	}
}

func (r *configReader) fields(known map[string]field) field {
	return r.entries(maxNamed, func(name string, s setting) {
		if read := known[name]; read != nil {
			read(s)
			return
		}
		names := slices.Sorted(maps.Keys(known))
		if likely := yamlfile.Closest(name, names); likely != "" {
			r.fail(s, "unknown key; did you mean %q?", likely)
		} else {
			r.fail(s, "unknown key; the keys here are %s", strings.Join(names, ", "))
		}
	})
}

func scalar[T any](r *configReader, into *T, parse func(string) (T, error)) field {
	return func(s setting) {
		node := s.resolved()
		if node.Kind != yaml.ScalarNode || node.ShortTag() == "!!null" {
			r.fail(s, "needs a single value")
			return
		}
		value, err := parse(strings.TrimSpace(node.Value))
		if err != nil {
			r.fail(s, "%v", err)
			return
		}
		*into = value
	}
}

func memory(text string) (int64, error) {
	size, err := spec.ParseMemory(text)
	return int64(size), err
}

func duration(text string) (time.Duration, error) {
	var d spec.Duration
	err := d.UnmarshalText([]byte(text))
	return d.Duration, err
}

func optionalDuration(text string) (*time.Duration, error) {
	d, err := duration(text)
	return &d, err
}

func positiveDuration(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d == 0 {
		err = errors.New("must be above zero")
	}
	return d, err
}

func order(text string) (Order, error) {
	if o := Order(strings.ToLower(text)); o == Fair || o == FIFO {
		return o, nil
	}
	return "", fmt.Errorf("%q is not an order; write fair or fifo", text)
}

func between(low, high float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		if number, err := strconv.ParseFloat(text, 64); err == nil && low <= number && number <= high {
			return number, nil
		}
		return 0, fmt.Errorf("%q is not a number from %v to %s", text, low, strconv.FormatFloat(high, 'f', -1, 64))
	}
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		if number, err := strconv.ParseInt(text, 10, 32); err == nil && int(number) >= least {
			return int(number), nil
		}
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, math.MaxInt32)
	}
}
