// Package units reads amounts as users write them in specs, in the cluster's
// config file and in flags: sizes of memory, durations, and counts of devices. It also writes percentages.
package units

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// maxMiB is the largest size that every part of YARN can hold.
const maxMiB = math.MaxInt32

var (
	memoryPattern = lazyregexp.New(`^(\d+(?:\.\d*)?(?:e[+-]?\d+)?)? ?(b|[kmgtp]i?b?)?$`)
	mibPerUnit    = map[byte]float64{'b': 1.0 / (1 << 20), 'k': 1.0 / (1 << 10), 'm': 1, 'g': 1 << 10, 't': 1 << 20, 'p': 1 << 30}
)

// ParseMiB reads a size such as "512", "2g" or "1.5 GiB". Every unit is
// binary, a bare number is MiB, and the result is rounded up to whole MiB.
func ParseMiB(text string) (int64, error) {
	mib, err := parseSize(text)
	return int64(math.Ceil(mib)), err
}

// ParseBytes is ParseMiB, but gives the size in whole bytes.
func ParseBytes(text string) (int64, error) {
	mib, err := parseSize(text)
	return int64(math.Ceil(mib * (1 << 20))), err
}

func parseSize(text string) (mib float64, err error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), " "))
	match := memoryPattern().FindStringSubmatch(compact)
	if match == nil || compact == "" {
		return 0, fmt.Errorf("%.40q is not a size; write one such as 512 MiB or 1.5 GiB", text)
	}
	mib = 1 // Skein reads a unit with no number as one of that unit.
	if match[1] != "" {
		// The only error that the pattern allows is overflow, which gives +Inf and is refused below.
		mib, _ = strconv.ParseFloat(match[1], 64)
	}
	if unit := match[2]; unit != "" {
		mib *= mibPerUnit[unit[0]]
	}
	if mib > maxMiB {
		return 0, fmt.Errorf("%.40q is over the limit of %d MiB (a bare number is MiB)", text, maxMiB)
	}
	return mib, nil
}

// ParseDuration reads a duration such as "30s" or "1h 30m". It refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	parsed, err := time.ParseDuration(strings.Join(strings.Fields(text), ""))
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("%.40q is not a duration; write one with its unit, such as 30s, 5m or 1h30m", text)
	}
	return parsed, nil
}

// GPU and FPGA are YARN's names for those resources.
const GPU, FPGA = "yarn.io/gpu", "yarn.io/fpga"

// NamedResources returns others with the GPUs and FPGAs added under YARN's names
// for them. It leaves out amounts of zero, and returns nil if nothing remains.
func NamedResources(gpus, fpgas int, others map[string]int64) map[string]int64 {
	all := map[string]int64{GPU: int64(gpus), FPGA: int64(fpgas)}
	maps.Copy(all, others)
	maps.DeleteFunc(all, func(_ string, n int64) bool { return n == 0 })
	if len(all) == 0 {
		return nil
	}
	return all
}
