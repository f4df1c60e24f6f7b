// Command yarnbench measures Bobbin on one Hadoop cluster beside two other application masters,
// DistributedShell and Skein. It prints Markdown tables and then its verdict, and fails if a target is
// missed. Run it with make bench-yarn, whose bench.sh starts the cluster and fetches the other two.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/testing/figures"
)

type bench struct {
	bobbin, python, clusterDir string
	shellJar, shellClasspath   string
	repeats, largeRepeats      int
	containers, tasks          int

	rm           figures.RM
	countersRead time.Time
	report       figures.Report
}

func main() {
	b := &bench{clusterDir: os.Getenv("YARN_DIR"), report: figures.Report{Out: os.Stdout}}
	flag.StringVar(&b.bobbin, "bobbin", "", "the bobbin binary")
	flag.StringVar(&b.python, "python", "", "a Python that has Skein")
	flag.StringVar(&b.shellJar, "shell-jar", "", "DistributedShell's jar")
	flag.StringVar(&b.shellClasspath, "shell-classpath", "", "the configuration and jars that DistributedShell runs on")
	flag.IntVar(&b.repeats, "repeats", 5, "how many short runs a median is taken of")
	flag.IntVar(&b.largeRepeats, "large-repeats", 3, "how many of the large runs a median is taken of")
	flag.IntVar(&b.containers, "containers", 200, "containers in the large run")
	flag.IntVar(&b.tasks, "tasks", 1000, "tasks in the task runs")
	parts := flag.String("parts", "containers,tasks,heartbeats", "the tables to measure")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, strings.Split(*parts, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
	if !b.report.Verdict() {
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, parts []string) error {
	if min(b.repeats, b.largeRepeats, b.containers, b.tasks) < 1 {
		return errors.New("-repeats, -large-repeats, -containers and -tasks must be positive")
	}
	rm, err := figures.FindRM()
	if err != nil {
		return err
	}
	b.rm = rm
	if _, err := b.time(ctx, b.bobbinRun("--", "true")); err != nil {
		return fmt.Errorf("cache our binary on the cluster: %w", err)
	}
	tables := map[string]func(context.Context) error{"containers": b.containerTable, "tasks": b.taskTables, "heartbeats": b.heartbeatTable}
	for _, part := range parts {
		if tables[part] == nil {
			return fmt.Errorf("there is no part called %q", part)
		}
		if err := tables[part](ctx); err != nil {
			return fmt.Errorf("measure %s: %w", part, err)
		}
	}
	return nil
}
