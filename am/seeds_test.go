package am

import (
	"flag"
	"testing"
	"time"
)

var (
	freshSeeds = flag.Uint64("seeds", 0, "run each seeded test on this many fresh seeds")
	soakFor    = flag.Duration("soak", 0, "run each seeded test on fresh seeds for this long")
	onlySeed   = flag.Uint64("seed", 0, "run the seeded tests on this seed alone")
)

// ForSeeds runs seeds 1 to count, unless -seed, -seeds or -soak choose others.
func ForSeeds(t *testing.T, count uint64, run func(seed uint64)) {
	first, began := uint64(1), time.Now()
	switch {
	case *onlySeed != 0:
		first, count = *onlySeed, 1
	case *freshSeeds > 0 || *soakFor > 0:
		first, count = uint64(began.UnixNano()), *freshSeeds
	}
	seed := first
	defer func() { // A failure in a bubble ends this goroutine.
		if t.Failed() {
			t.Logf("to replay: go test ./am -run '^%s$' -seed %d", t.Name(), seed)
		} else {
			t.Logf("%s passed %d seeds from %d in %s", t.Name(), seed-first, first, time.Since(began).Round(time.Second))
		}
	}()
	for ; seed-first < count || time.Since(began) < *soakFor; seed++ {
		if run(seed); t.Failed() {
			return
		}
	}
}
