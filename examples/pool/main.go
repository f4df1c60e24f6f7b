// Command pool is an application master that keeps as many workers as a queue needs. It survives
// its own death, replaces a worker that is about to be preempted, and drains on `bobbin shutdown`.
//
//	bobbin submit --master ./pool --keep-containers -- -length 'redis-cli llen jobs' my-worker ARG...
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// settings say what the pool runs, and how much of it.
type settings struct {
	command                            []string
	queueLength                        func(context.Context) (int, error)
	perWorker, maxWorkers, maxFailures int
	interval, grace                    time.Duration
}

func main() {
	var s settings
	script := flag.String("length", "echo 1", "a shell command that prints the queue's length")
	flag.IntVar(&s.perWorker, "per-worker", 10, "how many queued jobs call for one worker")
	flag.IntVar(&s.maxWorkers, "max-workers", 20, "the most workers")
	flag.IntVar(&s.maxFailures, "max-failures", 5, "how many failed workers end the application")
	flag.DurationVar(&s.interval, "interval", 5*time.Second, "how often to look at the queue")
	flag.DurationVar(&s.grace, "grace", 10*time.Second, "how long a worker may take to finish its job after TERM")
	flag.Parse()
	if s.command = flag.Args(); len(s.command) == 0 || s.perWorker < 1 || s.interval <= 0 {
		log.Fatal("give a worker's command, and a -per-worker and an -interval above zero")
	}
	s.queueLength = func(ctx context.Context) (int, error) {
		output, err := exec.CommandContext(ctx, "sh", "-c", *script).Output()
		if err != nil {
			return 0, fmt.Errorf("%s: %w", *script, err)
		}
		return strconv.Atoi(strings.TrimSpace(string(output)))
	}
	if err := run(context.Background(), s); err != nil {
		log.Fatal(err)
	}
}
