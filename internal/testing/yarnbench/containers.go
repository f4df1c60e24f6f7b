package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/internal/testing/figures"
)

const smallRun = 3

type profile struct {
	figures.Usage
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
		p.Usage, err = b.watchMaster(watching)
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

// containerTable runs a container for each task. The large runs come first, and an untimed one before
// them, so that nobody is timed while the daemons' JIT compilers warm up.
func (b *bench) containerTable(ctx context.Context) error {
	if _, err := b.time(ctx, b.bobbinContainers(b.containers)); err != nil {
		return fmt.Errorf("warm up: %w", err)
	}
	var ours, shell []profile
	var floor []float64
	for range b.largeRepeats {
		our, ourErr := b.profile(ctx, b.bobbinContainers(b.containers))
		bare, bareErr := b.floor(ctx, b.containers)
		their, theirErr := b.profile(ctx, b.distributedShell(b.containers))
		if err := errors.Join(ourErr, bareErr, theirErr); err != nil {
			return err
		}
		ours, floor, shell = append(ours, our), append(floor, bare), append(shell, their)
	}
	skein, err := b.profile(ctx, b.skein(b.containers))
	if err != nil {
		return fmt.Errorf("run Skein: %w", err)
	}
	small, err := b.medians(ctx, b.bobbinContainers(smallRun), b.distributedShell(smallRun), b.skein(smallRun))
	if err != nil {
		return err
	}
	b.printBeside("DistributedShell", small[0], small[1], ours, shell, true)
	b.printBeside("Skein", small[0], small[2], ours, []profile{skein}, false)
	b.report.Heading("Hadoop's share", "Bobbin", "Floor")
	b.report.Print(fmt.Sprintf("%d containers, beside a bare launch", b.containers), "%.1f s", figures.Within(7),
		medianOf(ours, func(p profile) float64 { return p.seconds }), figures.Median(floor))
	return nil
}

func (b *bench) printBeside(peer string, ourSmall, theirSmall float64, ours, theirs []profile, withTargets bool) {
	times := func(factor float64) *figures.Target {
		if !withTargets {
			return nil
		}
		return figures.Times(factor)
	}
	large := func(name, format string, target *figures.Target, of func(profile) float64) {
		b.report.Print(fmt.Sprintf("%d containers, %s", b.containers, name), format, target, medianOf(ours, of), medianOf(theirs, of))
	}
	b.report.Heading("A container per task", "Bobbin", peer)
	b.report.Print(fmt.Sprintf("%d containers, start to result", smallRun), "%.2f s", times(10), ourSmall, theirSmall)
	large("start to result", "%.1f s", times(1.65), func(p profile) float64 { return p.seconds })
	large("master's peak memory", "%.1f MiB", times(10), func(p profile) float64 { return p.PeakMiB })
	large("of which not program files", "%.1f MiB", nil, func(p profile) float64 { return p.PrivateMiB })
	large("master's CPU time", "%.2f s", times(30), func(p profile) float64 { return p.CPUSeconds })
	large("heartbeats a second", "%.1f", nil, func(p profile) float64 { return p.heartbeats / p.seconds })
}

func medianOf(runs []profile, of func(profile) float64) float64 {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	return figures.Median(values)
}
