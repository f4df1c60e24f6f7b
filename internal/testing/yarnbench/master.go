package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/testing/figures"
)

const (
	sampleInterval = 20 * time.Millisecond
	// treeInterval is longer, since reading every process would slow the run.
	treeInterval = time.Second
)

// watchMaster samples every process in the next master's container until ctx ends. The kernel
// keeps the peak and the CPU time itself, so only the last sampleInterval is missed.
func (b *bench) watchMaster(ctx context.Context) (figures.Usage, error) {
	seen := make(map[int]figures.Usage)
	var pids []int
	var treeRead time.Time
	for ticker := time.NewTicker(sampleInterval); ctx.Err() == nil; <-ticker.C {
		if pids == nil {
			pids = b.masterPIDs()
		} else if time.Since(treeRead) > treeInterval {
			tree, err := proctree.Read()
			if err != nil {
				return figures.Usage{}, err
			}
			pids, treeRead = pids[:1], time.Now()
			for _, process := range tree.Descendants(pids[0]) {
				pids = append(pids, process.PID)
			}
		}
		for _, pid := range pids {
			if now, err := figures.UsageOf(pid); err == nil { // else it has ended
				seen[pid] = figures.Usage{PeakMiB: max(now.PeakMiB, seen[pid].PeakMiB), PrivateMiB: max(now.PrivateMiB, seen[pid].PrivateMiB), CPUSeconds: now.CPUSeconds}
			}
		}
	}
	var total figures.Usage
	for _, process := range seen {
		total.PeakMiB += process.PeakMiB
		total.PrivateMiB += process.PrivateMiB
		total.CPUSeconds += process.CPUSeconds
	}
	if total.PeakMiB == 0 {
		return total, errors.New("the master's process was never seen")
	}
	return total, nil
}

// masterPIDs reads the files in which nodes note the processes of running masters.
func (b *bench) masterPIDs() (pids []int) {
	files, _ := filepath.Glob(filepath.Join(b.clusterDir, "nm*/local/nmPrivate/application_*/container_*_000001/*.pid")) // the pattern is valid
	for _, file := range files {
		text, _ := os.ReadFile(file) // a file that has just gone gives no number
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			if _, err := figures.UsageOf(pid); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
