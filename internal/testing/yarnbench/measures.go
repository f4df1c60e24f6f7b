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
	"github.com/bobbin/bobbin/internal/testing/figures"
)

const workers = "8"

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
		medians = append(medians, figures.Median(series))
	}
	return medians, nil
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
	b.report.Heading("Containers reused", "Bobbin, "+workers+" workers", "DistributedShell, a container each")
	b.report.Print(fmt.Sprintf("%d tasks of `true`, start to result", b.tasks), "%.2f s", figures.Times(60), ours[0], theirs)

	// Each task reads the clock itself, so neither side's bookkeeping is trusted.
	task := []string{"bash", "-c", "echo $EPOCHREALTIME; sleep 0.1; echo $EPOCHREALTIME"}
	var spans, wholes []float64
	for _, command := range [][]string{b.bobbinTasks(task...), append([]string{"xargs", "-n", "1", "-P", workers}, task...)} {
		if err := b.awaitIdle(ctx); err != nil {
			return err
		}
		start := time.Now()
		output, err := execute(ctx, strings.Repeat("task\n", b.tasks), command...)
		if err != nil {
			return err
		}
		wholes = append(wholes, time.Since(start).Seconds())
		seconds, err := span(output, 2*b.tasks)
		if err != nil {
			return err
		}
		spans = append(spans, seconds)
	}
	b.report.Heading("Containers reused", "Bobbin, "+workers+" workers", "`xargs -P "+workers+"`")
	b.report.Print(fmt.Sprintf("%d tasks of `sleep 0.1`, first start to last end", b.tasks), "%.2f s", figures.Within(5), spans...)
	b.report.Print("The same, from the command's start to its result", "%.2f s", nil, wholes...)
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
	b.report.Heading("Heartbeats a second", "Bobbin")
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
			b.report.Print(name, "%.1f", nil, (after-before)/time.Since(start).Seconds())
		}
		return err
	}
	return errors.Join(
		clock.Sleep(ctx, figures.MetricsCache), // for start-up to pass
		rate("Idle"),
		rate("Waiting for room, first 10 s", "request", app, "--memory", "8GiB", "--count", "3"),
		rate("Waiting for room, afterwards"),
	)
}
