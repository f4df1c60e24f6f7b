// Command scalebench measures a master on package am beside one on Hadoop's AMRMClientAsync, against
// Hadoop's resource manager and simulated nodes. It prints Markdown tables and then its verdict, and
// fails if a target is missed. Run it with make bench-scale, whose bench.sh builds both masters.
//
// Each master keeps up to 2,000 requests waiting, of twelve kinds in turn: four sizes at three
// priorities. It releases each container as it arrives. After every 5,000 it cancels all that wait of one
// kind, and asks for others. It is done when it has heard of the end of the last container.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/testing/figures"
)

type bench struct {
	master, javaClasspath      string
	clusterScript, clusterDir  string
	intervals                  string
	nodes, containers, repeats int

	rm     figures.RM
	report figures.Report
}

func main() {
	b := &bench{report: figures.Report{Out: os.Stdout}}
	flag.StringVar(&b.master, "master", "", "the program in the folder master")
	flag.StringVar(&b.javaClasspath, "java-classpath", "", "the configuration, the jars and ScaleMaster's class")
	flag.StringVar(&b.clusterScript, "cluster-script", "", "the test cluster's cluster.sh")
	flag.StringVar(&b.clusterDir, "cluster-dir", "", "the test cluster's folder")
	flag.StringVar(&b.intervals, "intervals", "1,10,30,100,300,1000", "the heartbeat intervals to try with Java, in milliseconds")
	flag.IntVar(&b.nodes, "nodes", 1000, "simulated nodes")
	flag.IntVar(&b.containers, "containers", 100_000, "containers that each master receives")
	flag.IntVar(&b.repeats, "repeats", 3, "how many runs a median is taken of")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
	if !b.report.Verdict() {
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context) error {
	if min(b.nodes, b.containers, b.repeats) < 1 {
		return errors.New("-nodes, -containers and -repeats must be positive")
	}
	rm, err := figures.FindRM()
	if err != nil {
		return err
	}
	b.rm = rm
	interval, err := b.bestInterval(ctx)
	if err != nil {
		return err
	}
	// The two take turns, so that drift affects them alike.
	var ours, theirs []result
	for range b.repeats {
		bobbin, err := b.measure(ctx, []string{b.master, strconv.Itoa(b.containers)})
		if err != nil {
			return fmt.Errorf("run Bobbin: %w", err)
		}
		java, err := b.measure(ctx, b.java(interval))
		if err != nil {
			return fmt.Errorf("run Java: %w", err)
		}
		ours, theirs = append(ours, bobbin), append(theirs, java)
	}
	b.report.Heading(fmt.Sprintf("%d containers on %d nodes, medians of %d", b.containers, b.nodes, b.repeats), "Bobbin", "Java at "+interval+" ms")
	b.print(true, ours, theirs)
	return nil
}

// java gives the master the heap of DistributedShell's in make bench-yarn. The default would let it
// grow to a quarter of the machine.
func (b *bench) java(interval string) []string {
	return []string{"java", "-Xmx512m", "-cp", b.javaClasspath, "ScaleMaster", strconv.Itoa(b.containers), interval}
}

// bestInterval runs Java's master once at each heartbeat interval, and returns the one that suits it best.
// The resource manager's speed makes several rates alike, and of those it takes the one with the least CPU time.
func (b *bench) bestInterval(ctx context.Context) (best string, _ error) {
	intervals := strings.Split(b.intervals, ",")
	if len(intervals) == 1 {
		return intervals[0], nil
	}
	var runs [][]result
	var highest float64
	for _, interval := range intervals {
		r, err := b.measure(ctx, b.java(interval))
		if err != nil {
			return "", fmt.Errorf("run Java at %s ms: %w", interval, err)
		}
		runs, highest = append(runs, []result{r}), max(highest, r.rate)
	}
	const alike = 0.95
	leastCPU := math.Inf(1)
	for i, run := range runs {
		if r := run[0]; r.rate >= alike*highest && r.master.CPUSeconds < leastCPU {
			best, leastCPU = intervals[i], r.master.CPUSeconds
		}
	}
	b.report.Heading("Java, by heartbeat interval in ms", intervals...)
	b.print(false, runs...)
	return best, nil
}

var measures = []struct {
	name, format string
	target       *figures.Target
	of           func(result) float64
	combine      func([]float64) float64
}{
	{"Containers a second", "%.0f", figures.AtLeastAsHigh(), func(r result) float64 { return r.rate }, figures.Median},
	{"Requests cancelled", "%.0f", nil, func(r result) float64 { return r.cancelled }, figures.Median},
	{"Surplus grants", "%.0f", nil, func(r result) float64 { return r.surplus }, figures.Median},
	{"Heartbeats", "%.0f", nil, func(r result) float64 { return r.heartbeats }, figures.Median},
	{"The master's CPU time", "%.2f s", figures.Times(10), func(r result) float64 { return r.master.CPUSeconds }, figures.Median},
	{"Of which before it had registered", "%.2f s", nil, func(r result) float64 { return r.masterStartCPU }, figures.Median},
	{"The master's peak memory", "%.1f MiB", figures.Times(5), func(r result) float64 { return r.master.PeakMiB }, figures.Median},
	{"The RM's CPU time", "%.1f s", figures.Within(20), func(r result) float64 { return r.rm.CPUSeconds }, figures.Median},
	{"The RM's peak memory", "%.0f MiB", figures.Within(20), func(r result) float64 { return r.rm.PeakMiB }, figures.Median},
	{"Containers leaked, in the worst run", "%.0f", figures.None(), func(r result) float64 { return r.leaked }, slices.Max[[]float64]},
}

// print prints every measure, with a column for each series of runs.
func (b *bench) print(withTargets bool, columns ...[]result) {
	for _, m := range measures {
		var cells []float64
		for _, runs := range columns {
			values := make([]float64, len(runs))
			for i, r := range runs {
				values[i] = m.of(r)
			}
			cells = append(cells, m.combine(values))
		}
		if !withTargets {
			m.target = nil
		}
		b.report.Print(m.name, m.format, m.target, cells...)
	}
}
