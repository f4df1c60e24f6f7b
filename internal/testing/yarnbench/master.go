package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin/bobbin/internal/proctree"
)

const (
	sampleInterval = 20 * time.Millisecond
	// treeInterval is longer, since reading every process would slow the run.
	treeInterval = time.Second
)

// usage is what a master's container consumed, in all its processes.
type usage struct {
	// peakBytes is resident memory, as YARN counts it. privateBytes leaves out
	// the pages of program files, which processes share and the kernel can drop.
	peakBytes, privateBytes uint64
	cpuSeconds              float64
}

// watchMaster samples the next master to start until ctx ends. The kernel
// keeps the peak and the CPU time itself, so only the last sampleInterval is missed.
func (b *bench) watchMaster(ctx context.Context) (usage, error) {
	seen := make(map[int]usage)
	var pids []int
	var treeRead time.Time
	for ticker := time.NewTicker(sampleInterval); ctx.Err() == nil; <-ticker.C {
		if pids == nil {
			pids = b.masterPIDs()
		} else if time.Since(treeRead) > treeInterval {
			tree, err := proctree.Read()
			if err != nil {
				return usage{}, err
			}
			pids, treeRead = pids[:1], time.Now()
			for _, process := range tree.Descendants(pids[0]) {
				pids = append(pids, process.PID)
			}
		}
		for _, pid := range pids {
			if now, err := usageOf(pid); err == nil { // else it has ended
				seen[pid] = usage{max(now.peakBytes, seen[pid].peakBytes), max(now.privateBytes, seen[pid].privateBytes), now.cpuSeconds}
			}
		}
	}
	var total usage
	for _, process := range seen {
		total.peakBytes += process.peakBytes
		total.privateBytes += process.privateBytes
		total.cpuSeconds += process.cpuSeconds
	}
	if total.peakBytes == 0 {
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
			if _, err := usageOf(pid); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func usageOf(pid int) (usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	return usage{status.VmHWM, status.RssAnon, stat.CPUTime()}, errors.Join(statErr, statusErr)
}
