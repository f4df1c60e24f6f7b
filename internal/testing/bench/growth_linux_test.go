package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var growthPercent = flag.Int("growth", 0, "run BenchmarkGrowth, at this `percentage` of its full sizes")

const (
	// Ten times the work may take 30% more than ten times as long.
	growthFactor, mostTimeRatio = 10, 13.0
	// The peak of a process whose memory is flat still varies, with the moments at which it collects garbage.
	mostFlatMemoryRatio = 1.3
	// The small size is quick, and so is the more easily disturbed. Its median run counts.
	smallRuns = 3
)

// A measurement is what one size of one job took.
type measurement struct {
	elapsed time.Duration
	// These are peaks of resident memory in bytes, or 0 if there was no such process. Masters are added up.
	run, masters, cluster uint64
	// cpu is that of all the product's processes, and includes preparing the job and checking its result.
	cpu time.Duration
}

// A growthRow is a job that is measured at two sizes.
type growthRow struct {
	name  string
	small int
	unit  string
	// measure does the job once, and fails unless all of it was done.
	measure func(c *commandLine, size int) measurement
	// flatRun means that the memory of `bobbin run` must not grow.
	flatRun bool
}

var growthRows = []growthRow{
	{name: "Instances", small: 1000, unit: "instances", measure: runInstances},
	{name: "PrivateCluster", small: 1000, unit: "instances", measure: runInstancesPrivately},
	// A running instance takes about seven of the machine's process ids, of which there are often only 32,768.
	{name: "Starting", small: 100, unit: "instances", measure: startLastingInstances},
	{name: "Stopping", small: 100, unit: "instances", measure: stopLastingInstances},
	{name: "Tasks", small: 100_000, unit: "tasks", measure: runTasks},
	{name: "Applications", small: 10, unit: "applications", measure: runApplications},
	{name: "Output", small: 100, unit: "MB", measure: printFromInstances, flatRun: true},
	{name: "TaskOutput", small: 100, unit: "MB", measure: printFromTasks, flatRun: true},
	{name: "Recovery", small: 10_000, unit: "records", measure: recoverMaster},
}

// BenchmarkGrowth runs each row at its usual size and at ten times that, with the built binary and real
// processes. It is long, so it runs only with -growth.
func BenchmarkGrowth(b *testing.B) {
	if *growthPercent <= 0 {
		b.Skip("run make bench-growth")
	}
	built := build(b)
	for _, row := range growthRows {
		b.Run(row.name, func(b *testing.B) {
			for b.Loop() {
				row.compare(b, built, max(1, row.small**growthPercent/100))
			}
		})
	}
}

func (row growthRow) compare(b *testing.B, built *commandLine, size int) {
	var smalls []measurement
	for range smallRuns {
		smalls = append(smalls, row.measureAfresh(b, built, size))
	}
	slices.SortFunc(smalls, func(x, y measurement) int { return cmp.Compare(x.elapsed, y.elapsed) })
	small, large := smalls[smallRuns/2], row.measureAfresh(b, built, growthFactor*size)
	ratio := large.elapsed.Seconds() / small.elapsed.Seconds()

	// A benchmark's log is cut short, and its metrics are not shown if it fails.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\ttime\tCPU in all\trun\tmasters\tcluster\n", row.name)
	fmt.Fprintf(table, "%d %s\t%s\n", size, row.unit, small)
	fmt.Fprintf(table, "%d %s\t%s\n", growthFactor*size, row.unit, large)
	fmt.Fprintf(table, "ratio\t%.1f\t%.1f\n", ratio, large.cpu.Seconds()/small.cpu.Seconds())
	require.NoError(b, table.Flush())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "time-ratio")
	assert.LessOrEqual(b, ratio, mostTimeRatio, "the time grows faster than the work")
	if row.flatRun {
		assert.LessOrEqual(b, float64(large.run)/float64(small.run), mostFlatMemoryRatio, "the memory of run grows with the output")
	}
}

// measureAfresh gives the job a home of its own, so that it meets nothing that an earlier one left.
func (row growthRow) measureAfresh(b *testing.B, built *commandLine, size int) measurement {
	c := newCommandLine(b, built.binary)
	before := childrenCPU(b)
	result := row.measure(c, size)
	result.cpu = childrenCPU(b) - before
	require.NoError(b, os.RemoveAll(c.home))
	return result
}

// childrenCPU is the processor time of the processes below this one that have ended.
func childrenCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (m measurement) String() string {
	cells := []string{fmt.Sprintf("%.2f s", m.elapsed.Seconds()), fmt.Sprintf("%.2f s", m.cpu.Seconds())}
	for _, bytes := range []uint64{m.run, m.masters, m.cluster} {
		if bytes == 0 {
			cells = append(cells, "-")
		} else {
			cells = append(cells, fmt.Sprintf("%d MiB", bytes>>20))
		}
	}
	return strings.Join(cells, "\t")
}
