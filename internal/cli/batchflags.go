package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
)

// batchFlags are the flags of run and submit for tasks, results and schedulers.
type batchFlags struct {
	// These describe a command.
	tasks, table string
	retries      int
	taskTimeout  spec.Duration
	speculate    bool
	collect      []string

	// These apply to a spec too.
	results, once string
	resume, force bool
	deadline      spec.Duration
}

func (f *batchFlags) register(flags *pflag.FlagSet) {
	duration := func(into *spec.Duration) func(string) error {
		return func(text string) error { return into.UnmarshalText([]byte(text)) }
	}
	flags.StringVar(&f.tasks, "tasks", "", "run the command once per task: a count, or a file with one input per line, or - for standard input (`N|FILE`)")
	flags.StringVar(&f.table, "table", "", "run the command once per row of this CSV or TSV `FILE`, with a variable for each column")
	flags.IntVar(&f.retries, "retries", spec.DefaultTaskRetries, "times to run a failed task again")
	flags.Func("task-timeout", "end a run of a task after this `DURATION`, which costs a retry", duration(&f.taskTimeout))
	flags.BoolVar(&f.speculate, "speculate", false, "at the end, run a copy of each task that is far slower than the rest")
	flags.StringArrayVar(&f.collect, "collect", nil, "save the files that match this `GLOB` among the results (repeatable)")
	flags.StringVar(&f.results, "results", "", "save each task's files, output and record in this `FOLDER`, or at an hdfs:// URL")
	flags.BoolVar(&f.resume, "resume", false, "run only what has not succeeded in those results")
	flags.BoolVar(&f.force, "force", false, "resume even if the command has changed")
	flags.Func("deadline", "have the cluster end the application after this `DURATION`", duration(&f.deadline))
	flags.StringVar(&f.once, "once", "", "use your application with this `KEY` if it is running or has succeeded")
}

// describe gives the one service of a command its tasks, and what it collects.
func (f *batchFlags) describe(cmd *cobra.Command, service *spec.Service) error {
	service.Collect = f.collect
	switch given := cmd.Flags().Changed; {
	case given("tasks") && given("table"):
		return usagef("give --tasks or --table, not both")
	case given("tasks"):
		service.Tasks = specfile.ParseTasks(orStdin(f.tasks), "")
	case given("table") && f.table == "":
		return usagef("--table takes the path of a CSV or TSV file")
	case given("table"):
		service.Tasks = specfile.ParseTable(orStdin(f.table))
	case given("retries"):
		return usagef("--retries applies only to --tasks and --table; for containers, use --max-restarts")
	default:
		return refuseFlags(cmd, "applies only to --tasks and --table", []string{"task-timeout", "speculate"})
	}
	service.Tasks.Retries, service.Tasks.Timeout, service.Tasks.Speculate = f.retries, f.taskTimeout, f.speculate
	return nil
}

func orStdin(path string) string {
	if path == "-" {
		return "/dev/stdin"
	}
	return path
}

// override applies the flags that take the place of a spec's keys, or say how it is submitted.
func (f *batchFlags) override(cmd *cobra.Command, j *job) error {
	given := cmd.Flags().Changed
	if given("results") {
		j.spec.Results = specfile.ResolveResults(f.results, "")
	}
	if given("deadline") {
		j.spec.Deadline = f.deadline
	}
	j.once, j.resume, j.force = f.once, f.resume, f.force
	switch {
	case given("once") && f.once == "":
		return usagef("--once needs a key that is not empty")
	case given("results") && f.results == "":
		return usagef("--results needs a folder")
	case f.force && !f.resume:
		return usagef("--force applies only to --resume")
	case j.spec.Results != "":
		return nil
	case f.resume:
		return usagef("--resume needs the results of the earlier run; name their folder with --results")
	}
	for _, name := range j.spec.ServiceNames() {
		if len(j.spec.Services[name].Collect) > 0 {
			return usagef(`the files that are collected need a folder; name one with --results, or with "results" in a spec`)
		}
	}
	return nil
}
