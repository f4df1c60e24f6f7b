package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

// A valueReader stores the value of one element of an allocation file.
type valueReader = func(at place, text string) error

// policyPackage is where the classes of Hadoop's own policies are. A file may name a policy by its class.
const policyPackage = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies."

func (r *allocationReader) setPolicy(pool *scheduler.PoolConfig, at place, text string) {
	switch strings.TrimPrefix(strings.ToLower(text), policyPackage) {
	case "fair", "fairsharepolicy":
		pool.Order, pool.MemoryOnly = "", true
	case "drf", "dominantresourcefairnesspolicy":
		pool.Order, pool.MemoryOnly = "", false
	case "fifo", "fifopolicy":
		pool.Order, pool.MemoryOnly = scheduler.FIFO, true
	default:
		r.warn(at, "is not honoured: %.100q is none of fair, drf and fifo, so the default policy applies", text)
	}
}

func (r *allocationReader) readWeight(into *float64) valueReader {
	return func(at place, text string) error {
		weight, err := javaNumber(text)
		if err != nil {
			return err
		}
		if *into = min(max(weight, minWeight), maxWeight); weight <= 0 {
			*into = scheduler.ZeroWeight
		} else if *into != weight {
			r.warn(at, "is taken as %s, the nearest that a weight can be", strconv.FormatFloat(*into, 'f', -1, 64))
		}
		return nil
	}
}

func (r *allocationReader) readTimeout(into **time.Duration) valueReader {
	const longest = math.MaxInt64 / int64(time.Second)
	return func(at place, text string) error {
		seconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("write a whole number of seconds, with no unit")
		}
		if seconds < 0 {
			r.warn(at, "is negative, which does not turn preemption off: as in Hadoop, it starts at once")
		}
		*into = new(time.Duration(min(max(seconds, 0), longest)) * time.Second)
		return nil
	}
}

// readExemption reads <allowPreemptionFrom>.
func (r *allocationReader) readExemption(into *bool) valueReader {
	return func(at place, text string) error {
		if *into = !strings.EqualFold(text, "true"); *into && !strings.EqualFold(text, "false") {
			r.warn(at, "is %.40q, which is taken as false, as Hadoop takes anything but true", text)
		}
		return nil
	}
}

func readThreshold(into **float64) valueReader {
	return func(_ place, text string) error {
		fraction, err := javaNumber(text)
		*into = new(min(max(fraction, 0), 1))
		return err
	}
}

func readMasterShare(into **float64) valueReader {
	return func(_ place, text string) error {
		fraction, err := javaNumber(text)
		if *into = new(min(max(fraction, 0), 1)); fraction == -1 {
			*into = new(float64(scheduler.AnyMasterShare))
		}
		return err
	}
}

func readCount(into **int) valueReader {
	return func(_ place, text string) error {
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return fmt.Errorf("write a whole number up to %d", math.MaxInt32)
		}
		*into = new(max(int(count), 0))
		return nil
	}
}

// javaNumber reads a number as Java does, which allows a last letter for its type, as in "-1.0f".
func javaNumber(text string) (float64, error) {
	if last := len(text) - 1; strings.ContainsRune("fFdD", rune(text[last])) {
		text = text[:last]
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) {
		return 0, errors.New("write a number, such as 0.5 or 2")
	}
	return number, nil
}
