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
	heartbeatsPerSecond float64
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
	p.heartbeatsPerSecond = (after - before) / seconds
	return p, err
}

// A contender's figures are the median times of a few containers and of many, and a profile of many.
type contender struct {
	small, large float64
	profile      profile
}

// containerTable runs a container for each task. The large runs come first, and an untimed one before
// them, so that nobody is timed while the daemons' JIT compilers warm up. Watching a master takes CPU time
// from the nodes, so the runs that are profiled are not those that are timed.
func (b *bench) containerTable(ctx context.Context) (err error) {
	if _, err := b.time(ctx, b.bobbinContainers(b.containers)); err != nil {
		return fmt.Errorf("warm up: %w", err)
	}
	var ours, shell, skein contender
	var ourErr, shellErr, skeinErr error
	ours.profile, ourErr = b.profile(ctx, b.bobbinContainers(b.containers))
	shell.profile, shellErr = b.profile(ctx, b.distributedShell(b.containers))
	skein.profile, skeinErr = b.profile(ctx, b.skein(b.containers))
	if err := errors.Join(ourErr, shellErr, skeinErr); err != nil {
		return err
	}
	var ourTimes, floorTimes, shellTimes []float64
	for range b.largeRepeats {
		our, ourErr := b.time(ctx, b.bobbinContainers(b.containers))
		bare, bareErr := b.floor(ctx, b.containers)
		their, theirErr := b.time(ctx, b.distributedShell(b.containers))
		if err := errors.Join(ourErr, bareErr, theirErr); err != nil {
			return err
		}
		ourTimes, floorTimes, shellTimes = append(ourTimes, our), append(floorTimes, bare), append(shellTimes, their)
	}
	ours.large, shell.large = figures.Median(ourTimes), figures.Median(shellTimes)
	if skein.large, err = b.time(ctx, b.skein(b.containers)); err != nil {
		return err
	}
	small, err := b.medians(ctx, b.bobbinContainers(smallRun), b.distributedShell(smallRun), b.skein(smallRun))
	if err != nil {
		return err
	}
	ours.small, shell.small, skein.small = small[0], small[1], small[2]
	b.printBeside("DistributedShell", ours, shell, true)
	b.printBeside("Skein", ours, skein, false)
	b.report.Heading("Hadoop's share", "Bobbin", "Floor")
	b.report.Print(fmt.Sprintf("%d containers, beside a bare launch", b.containers), "%.1f s", figures.Within(7), ours.large, figures.Median(floorTimes))
	return nil
}

func (b *bench) printBeside(peer string, ours, theirs contender, withTargets bool) {
	times := func(factor float64) *figures.Target {
		if !withTargets {
			return nil
		}
		return figures.Times(factor)
	}
	large := func(name, format string, target *figures.Target, both ...float64) {
		b.report.Print(fmt.Sprintf("%d containers, %s", b.containers, name), format, target, both...)
	}
	b.report.Heading("A container per task", "Bobbin", peer)
	b.report.Print(fmt.Sprintf("%d containers, start to result", smallRun), "%.2f s", times(10), ours.small, theirs.small)
	large("start to result", "%.1f s", times(1.65), ours.large, theirs.large)
	large("master's peak memory", "%.1f MiB", times(10), ours.profile.PeakMiB, theirs.profile.PeakMiB)
	large("of which not program files", "%.1f MiB", nil, ours.profile.PrivateMiB, theirs.profile.PrivateMiB)
	large("master's CPU time", "%.2f s", times(30), ours.profile.CPUSeconds, theirs.profile.CPUSeconds)
	large("heartbeats a second", "%.1f", nil, ours.profile.heartbeatsPerSecond, theirs.profile.heartbeatsPerSecond)
}
