package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

// The scheduler's names for the two resources that every cluster has.
const memory, vcores = "memory", "vcores"

// largestAmount is far more than any cluster has, and small enough that sums of it cannot overflow.
// Files give Java's largest long to mean no limit. largestPercent is bounded for the same reason.
const largestAmount, largestPercent = 1 << 50, 1e4

// amounts is a value such as that of <maxResources>. It has either whole amounts or percentages, by
// the scheduler's name for each resource.
type amounts struct {
	whole    map[string]int64
	percents map[string]float64
	// onlyThese is set for a spelling that can name only memory and vcores. As a maximum, it allows
	// none of any other resource.
	onlyThese bool
}

func (a amounts) resource() (size records.Resource) {
	named := map[string]int64{}
	for name, amount := range a.whole {
		switch name {
		case memory:
			size.MemoryMiB = amount
		case vcores:
			size.VCores = int(min(amount, math.MaxInt32))
		default:
			named[name] = amount
		}
	}
	size.Named = units.NamedResources(0, 0, named)
	return size
}

// setMaximum makes the amounts a pool's maximum.
func (a amounts) setMaximum(pool *scheduler.PoolConfig) {
	percents := map[string]float64{}
	maps.Copy(percents, a.percents)
	for name, amount := range a.whole {
		if amount == 0 {
			percents[name] = 0
		}
	}
	if a.onlyThese {
		percents[scheduler.Wildcard] = 0
	}
	if pool.Max, pool.MaxPercent = a.resource(), nil; len(percents) > 0 {
		pool.MaxPercent = percents
	}
}

func (r *allocationReader) readMaximum(pool *scheduler.PoolConfig) valueReader {
	return func(at place, text string) error {
		most, err := r.parseAmounts(at, text)
		most.setMaximum(pool)
		return err
	}
}

// readAmounts reads a setting for which Hadoop takes only whole amounts.
func (r *allocationReader) readAmounts(into *records.Resource) valueReader {
	return func(at place, text string) error {
		given, err := r.parseAmounts(at, text)
		if *into = given.resource(); len(given.percents) > 0 && err == nil {
			r.warn(at, "is not honoured: it is in percent, which Hadoop also ignores in all but a queue's maximum")
		}
		return err
	}
}

// parseAmounts reads each of Hadoop's spellings:
//
//	1024 mb, 2 vcores
//	50%
//	50% memory, 25% cpu
//	memory-mb=1024, vcores=2, yarn.io/gpu=1
//	memory-mb=50%, vcores=25%
func (r *allocationReader) parseAmounts(at place, text string) (amounts, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.Contains(text, "=") {
		return parseNamedAmounts(text)
	}
	if percent, err := parsePercent(text); err == nil {
		return amounts{percents: ofEveryResource(percent)}, nil
	}
	return r.parseUnitAmounts(at, strings.ToLower(text))
}

func ofEveryResource(percent float64) map[string]float64 {
	return map[string]float64{memory: percent, vcores: percent, scheduler.Wildcard: percent}
}

const spellings = `write "1024 mb, 2 vcores", "memory-mb=1024, vcores=2", "50%" or "50% memory, 25% cpu"`

var (
	percentPattern = lazyregexp.New(`^(\d+(?:\.\d*)?) ?%$`)
	// A term of the spellings without "=" is a number, perhaps a percent sign, and a word.
	termPattern = lazyregexp.New(`^(\d+(?:\.\d*)?) ?(%?) ?([a-z]+)[ ,]*`)
)

func parsePercent(text string) (float64, error) {
	match := percentPattern().FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%.40q is not a percentage", text)
	}
	return parseDigits(match[1], largestPercent), nil
}

// parseDigits reads a number that a pattern has matched, and reduces it to most.
func parseDigits(text string, most float64) float64 {
	number, _ := strconv.ParseFloat(text, 64) // The only error left is overflow, which gives +Inf.
	return min(number, most)
}

// parseUnitAmounts reads "1024 mb, 2 vcores" and "50% memory, 25% cpu".
func (r *allocationReader) parseUnitAmounts(at place, text string) (amounts, error) {
	given := amounts{whole: map[string]int64{}, percents: map[string]float64{}}
	for rest := text; rest != ""; {
		term := termPattern().FindStringSubmatch(rest)
		if term == nil || (term[2] == "%") != strings.Contains(text, "%") {
			return given, errors.New(spellings)
		}
		rest = rest[len(term[0]):]
		// Hadoop drops the fraction of a whole amount.
		number, count := parseDigits(term[1], largestAmount), len(given.whole)+len(given.percents)
		switch unit := term[2] + term[3]; unit {
		case "mb":
			given.whole[memory] = int64(number)
		case "vcores":
			given.whole[vcores] = int64(number)
		case "%memory":
			given.percents[memory] = min(number, largestPercent)
		case "%cpu":
			given.percents[vcores] = min(number, largestPercent)
		default:
			if _, err := units.ParseMiB("1" + unit); err == nil {
				return given, fmt.Errorf("memory must be in mb, since Hadoop takes no other unit, not in %.20s", unit)
			}
			r.warn(at, "has %.40q, which is not honoured: this spelling has only memory and vcores", strings.Trim(term[0], " ,"))
			continue
		}
		if len(given.whole)+len(given.percents) == count {
			return given, errors.New("it gives one resource twice")
		}
	}
	if len(given.whole)+len(given.percents) < 2 {
		return given, errors.New("this spelling needs both memory and vcores; " + spellings)
	}
	given.onlyThese = true
	return given, nil
}

// parseNamedAmounts reads "memory-mb=1024, vcores=2" and "memory-mb=50%, vcores=25%".
func parseNamedAmounts(text string) (amounts, error) {
	given := amounts{whole: map[string]int64{}, percents: map[string]float64{}}
	inPercent := strings.Contains(text, "%")
	if inPercent {
		given.percents = ofEveryResource(100)
	}
	for i, term := range strings.Split(strings.TrimRight(text, ", "), ",") {
		written, value, _ := strings.Cut(term, "=")
		written, value = strings.TrimSpace(written), strings.TrimSpace(value)
		name, err := resourceName(written)
		if err != nil {
			return given, err
		}
		if i == 2+maxNamedResources {
			return given, fmt.Errorf("it has more than %d named resources", maxNamedResources)
		}
		if inPercent {
			if given.percents[name], err = parsePercent(value); err != nil {
				return given, fmt.Errorf("%w, but all must be if one is", err)
			}
			continue
		}
		amount, err := strconv.ParseInt(value, 10, 64)
		if err != nil || amount < 0 {
			return given, fmt.Errorf("%.40s needs a whole number from 0, with no unit, and a comma before the next resource", written)
		}
		given.whole[name] = min(amount, largestAmount)
	}
	return given, nil
}

var resourceNamePattern = lazyregexp.New(`^[A-Za-z0-9][\w./-]*$`)

// resourceName converts Hadoop's name for a resource. A site declares its other resources in
// another file, so any is accepted that does not look like a mistake for one of the usual two.
func resourceName(written string) (string, error) {
	meant := cmp.Or(map[string]string{memory: "memory-mb", "cpu": vcores}[written], yamlfile.Closest(written, []string{"memory-mb", vcores}))
	switch {
	case written == "memory-mb":
		return memory, nil
	case written == vcores:
		return vcores, nil
	case meant != "":
		return "", fmt.Errorf("write %q for %q", meant, written)
	case !resourceNamePattern().MatchString(written):
		return "", fmt.Errorf("%.40q is not the name of a resource; %s", written, spellings)
	}
	return written, nil
}
