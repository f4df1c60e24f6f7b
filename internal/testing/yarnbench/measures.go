package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
)

const (
	smallRun = 3
	workers  = "8"
)

// time returns the seconds from a command's start to its result.
func (b *bench) time(ctx context.Context, command []string) (float64, error) {
	if err := b.awaitIdle(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	_, err := execute(ctx, "", command...)
	return time.Since(start).Seconds(), err
}

// medians times the commands in turn, so that drift affects them alike.
func (b *bench) medians(ctx context.Context, commands ...[]string) (medians []float64, _ error) {
	times := make([][]float64, len(commands))
	for range b.repeats {
		for i, command := range commands {
			seconds, err := b.time(ctx, command)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], seconds)
		}
	}
	for _, series := range times {
		slices.Sort(series)
		medians = append(medians, series[len(series)/2])
	}
	return medians, nil
}

type profile struct {
	usage
	seconds, heartbeats float64
}

func (b *bench) profile(ctx context.Context, command []string) (p profile, err error) {
	before, err := b.heartbeats(ctx)
	if err = errors.Join(err, b.awaitIdle(ctx)); err != nil {
		return p, err
	}
	watching, stop := context.WithCancel(ctx)
	watched := make(chan error)
	go func() {
		var err error
		p.usage, err = b.watchMaster(watching)
		watched <- err
	}()
	seconds, err := b.time(ctx, command)
	stop()
	if err = errors.Join(err, <-watched); err != nil {
		return p, err
	}
	after, err := b.heartbeats(ctx)
	p.seconds, p.heartbeats = seconds, after-before
	return p, err
}

func (b *bench) containerTable(ctx context.Context) error {
	var names []string
	var small [][]string
	for _, c := range b.contenders() {
		names, small = append(names, c.name), append(small, c.command(smallRun))
		// An untimed run warms the daemons' JIT compilers for everyone alike.
		if _, err := b.time(ctx, c.command(smallRun)); err != nil {
			return fmt.Errorf("warm up with %s: %w", c.name, err)
		}
	}
	medians, err := b.medians(ctx, small...)
	if err != nil {
		return err
	}
	b.heading("A container per task", names...)
	b.print(row{fmt.Sprintf("%d containers, start to result, median of %d", smallRun, b.repeats), "%.2f s", medians, 7})

	var seconds, memory, private, cpu, rate []float64
	for _, c := range b.contenders() {
		p, err := b.profile(ctx, c.command(b.containers))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		seconds, memory = append(seconds, p.seconds), append(memory, float64(p.peakBytes)/(1<<20))
		private = append(private, float64(p.privateBytes)/(1<<20))
		cpu, rate = append(cpu, p.cpuSeconds), append(rate, p.heartbeats/p.seconds)
	}
	floor, err := b.floor(ctx, b.containers)
	if err != nil {
		return fmt.Errorf("the floor: %w", err)
	}
	large := fmt.Sprintf("%d containers, ", b.containers)
	b.print(row{large + "start to result", "%.1f s", seconds, 1.7})
	b.print(row{large + "master's peak memory", "%.1f MiB", memory, 10})
	b.print(row{large + "of which not program files", "%.1f MiB", private, 0})
	b.print(row{large + "master's CPU time", "%.2f s", cpu, 30})
	b.print(row{large + "heartbeats a second", "%.1f", rate, 0})
	b.heading("Hadoop's share", "Floor", "DistributedShell")
	b.print(row{large + "launched bare", "%.1f s", []float64{floor, seconds[1]}, 0})
	return nil
}

func (b *bench) bobbinTasks(command ...string) []string {
	return b.bobbinRun(append([]string{"--tasks", strconv.Itoa(b.tasks), "-n", workers, "--"}, command...)...)
}

func (b *bench) taskTables(ctx context.Context) error {
	ours, err := b.medians(ctx, b.bobbinTasks("true"))
	if err != nil {
		return err
	}
	theirs, err := b.time(ctx, b.distributedShell(b.tasks))
	if err != nil {
		return err
	}
	b.heading("Containers reused", "Bobbin, "+workers+" workers", "DistributedShell, a container each")
	b.print(row{fmt.Sprintf("%d tasks of `true`, start to result", b.tasks), "%.2f s", append(ours, theirs), 40})

	// Each task reads the clock itself, so neither side's bookkeeping is trusted.
	task := []string{"bash", "-c", "echo $EPOCHREALTIME; sleep 0.1; echo $EPOCHREALTIME"}
	var spans []float64
	for _, command := range [][]string{b.bobbinTasks(task...), append([]string{"xargs", "-n", "1", "-P", workers}, task...)} {
		if err := b.awaitIdle(ctx); err != nil {
			return err
		}
		output, err := execute(ctx, strings.Repeat("task\n", b.tasks), command...)
		if err != nil {
			return err
		}
		seconds, err := span(output, 2*b.tasks)
		if err != nil {
			return err
		}
		spans = append(spans, seconds)
	}
	b.heading("Containers reused", "Bobbin, "+workers+" workers", "`xargs -P "+workers+"`")
	b.print(row{fmt.Sprintf("%d tasks of `sleep 0.1`, first start to last end", b.tasks), "%.2f s", spans, 1 / 1.05})
	return nil
}

// span returns the seconds between the earliest and the latest of count times.
func span(output string, count int) (float64, error) {
	var times []float64
	for field := range strings.FieldsSeq(output) {
		seconds, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return 0, err
		}
		times = append(times, seconds)
	}
	if len(times) != count {
		return 0, fmt.Errorf("the tasks printed %d times, not %d", len(times), count)
	}
	return slices.Max(times) - slices.Min(times), nil
}

// heartbeatTable counts the calls of an empty master, and then of the same
// master with a request that the cluster has no room for.
func (b *bench) heartbeatTable(ctx context.Context) (err error) {
	bobbin := func(args ...string) (string, error) {
		return execute(ctx, "", append([]string{b.bobbin, "--cluster", "yarn"}, args...)...)
	}
	app, err := bobbin("submit")
	if err != nil {
		return err
	}
	app = strings.TrimSpace(app)
	defer func() {
		_, killErr := bobbin("kill", app)
		err = errors.Join(err, killErr)
	}()
	b.heading("Heartbeats a second", "Bobbin")
	rate := func(name string, begin ...string) error {
		before, err := b.heartbeats(ctx)
		start := time.Now()
		if err == nil && begin != nil {
			_, err = bobbin(begin...)
		}
		if err != nil {
			return err
		}
		after, err := b.heartbeats(ctx)
		if err == nil {
			b.print(row{name, "%.1f", []float64{(after - before) / time.Since(start).Seconds()}, 0})
		}
		return err
	}
	return errors.Join(
		clock.Sleep(ctx, metricsCache), // for start-up to pass
		rate("Idle"),
		rate("Waiting for room, first 10 s", "request", app, "--memory", "8GiB", "--count", "3"),
		rate("Waiting for room, afterwards"),
	)
}
