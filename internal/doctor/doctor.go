// Package doctor checks a site before the first job. Each check makes the calls that a job would,
// and gives one line: what it found, or what to change. No line holds a secret.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// retryFor is short, because someone is waiting for the verdict and can ask again.
	retryFor = time.Second
	// checkTime allows for a web service that takes seconds over its first request.
	checkTime = 10 * time.Second
)

// Status is a check's verdict.
type Status string

// The verdicts.
const (
	Passed Status = "ok"
	// Warning is something that a job would survive, but its user should know.
	Warning Status = "warning"
	// Failed would stop a job.
	Failed Status = "failed"
	// Skipped needs something that an earlier check found wanting.
	Skipped Status = "skipped"
)

// Result is one check's line.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Options say what to check.
type Options struct {
	Cluster rmclient.Options
	// Queue is the one that jobs would use.
	Queue string
	// Run adds a check that runs one small container.
	Run bool
	// Binary is the build of bobbin that jobs would ship. Empty means the running one.
	Binary string
}

// finding is a Result without its check's name.
type finding struct {
	status Status
	detail string
	// unsure marks a failure that a job's success would disprove.
	unsure bool
}

func found(status Status, format string, args ...any) finding {
	return finding{status: status, detail: fmt.Sprintf(format, args...)}
}

type check struct {
	name string
	run  func(context.Context) finding
	// needsRM means that it is skipped if the resource manager cannot be used.
	needsRM bool
}

// examination is one look at one site.
type examination struct {
	Options
	site site.Config
	rm   *rmclient.Client
}

// Check makes every check that applies to the cluster, and returns their results in a fixed order.
func Check(ctx context.Context, options Options) []Result {
	e := &examination{Options: options}
	names, findings := []string{"configuration"}, []finding{e.configuration()}
	if e.rm != nil {
		defer e.rm.Close()
		checks := e.checks()
		for _, c := range checks {
			names = append(names, c.name)
		}
		findings = append(findings, e.runChecks(ctx, checks)...)
	}
	if options.Run {
		names, findings = append(names, "run"), e.withTrialRun(ctx, findings)
	}
	results := make([]Result, len(names))
	for i, f := range findings {
		results[i] = Result{Check: names[i], Status: f.status, Detail: conf.WithoutPasswords(strings.Join(strings.Fields(f.detail), " "))}
	}
	return results
}

func (e *examination) checks() []check {
	can := e.site.Capabilities()
	var checks []check
	add := func(applies bool, c check) {
		if applies {
			checks = append(checks, c)
		}
	}
	add(can.NeedsHadoopLogin, check{name: "login", run: e.login})
	add(true, check{name: "resource manager", run: e.resourceManager, needsRM: true})
	add(true, check{name: "nodes", run: e.nodes, needsRM: true})
	add(true, check{name: "queue", run: e.queue, needsRM: true})
	add(can.LimitsAttempts, check{name: "attempts", run: e.attempts, needsRM: true})
	add(true, check{name: "staging", run: e.staging, needsRM: can.ProvidesStaging})
	add(can.AggregatesLogs, check{name: "logs", run: e.logs})
	add(can.NeedsHadoopLogin, check{name: "tokens", run: e.tokens})
	add(can.RemoteNodes, check{name: "binary", run: e.binary})
	return checks
}

// runChecks runs them all at once, so that several servers that are away cost one wait. Only the
// first of those that one fault would fail is reported as failed.
func (e *examination) runChecks(ctx context.Context, checks []check) []finding {
	findings := make([]finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, checkTime)
			defer cancel()
			findings[i] = c.run(ctx)
		})
	}
	running.Wait()
	failed := func(name string) int {
		i := slices.IndexFunc(checks, func(c check) bool { return c.name == name })
		if i < 0 || findings[i].status != Failed {
			return len(checks)
		}
		return i
	}
	login, manager := failed("login"), failed("resource manager")
	for i, c := range checks {
		if i > login && (c.needsRM || findings[i].status != Passed) {
			findings[i] = found(Skipped, "it needs a login")
		} else if i > manager && c.needsRM {
			findings[i] = found(Skipped, "it needs the resource manager")
		}
	}
	return findings
}

// withTrialRun adds the finding of a trial run, unless another already says that it would fail.
func (e *examination) withTrialRun(ctx context.Context, findings []finding) []finding {
	if slices.ContainsFunc(findings, func(f finding) bool { return f.status == Failed && !f.unsure }) {
		return append(findings, found(Skipped, "mend what failed first"))
	}
	trial := e.trialRun(ctx)
	for i, f := range findings {
		if f.unsure && trial.status != Failed {
			findings[i].status = Warning
		}
	}
	return append(findings, trial)
}

// failure is the finding for an error, with what to do about it if the error does not say.
func failure(err error, advice string) finding {
	return finding{status: Failed, detail: strings.TrimSuffix(reason(err)+"; "+advice, "; ")}
}

func reason(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in " + checkTime.String()
	}
	return err.Error()
}

func (e *examination) configuration() finding {
	options := e.Cluster
	options.RetryFor, options.RetryOutageFor = retryFor, 0
	rm, err := rmclient.New(options)
	// With no cluster named or running, someone who asks for a check most likely has Hadoop in mind.
	unnamed := errors.Is(err, rmclient.ErrNoCluster)
	if unnamed {
		options.Cluster = rmclient.YARN
		rm, err = rmclient.New(options)
	}
	if err != nil && unnamed {
		return failure(err, "or start a cluster on this machine with `bobbin cluster`")
	} else if err != nil {
		return failure(err, "")
	}
	e.rm, e.site = rm, site.Config(rm.Options())
	e.Queue = cmp.Or(e.Queue, "default")
	if !e.site.Capabilities().NeedsHadoopLogin {
		return found(Passed, "the bobbin cluster at %s", e.site.Cluster)
	}
	_, source, err := conf.LoadWithSource(options.HadoopConfDir)
	if err != nil {
		return failure(err, "")
	}
	files := strings.Join(shortPaths(source), ", ") + " in " + strings.Join(source.Dirs, " and ")
	if unnamed {
		return found(Warning, "%s; jobs use this cluster only with --cluster yarn or BOBBIN_CLUSTER=yarn", files)
	}
	return found(Passed, "%s", files)
}

// shortPaths names each file relative to the configuration's folder, if it lies there.
func shortPaths(source conf.Source) []string {
	paths := slices.Clone(source.Files)
	for i := range paths {
		for _, dir := range source.Dirs {
			paths[i] = strings.TrimPrefix(paths[i], filepath.Clean(dir)+string(filepath.Separator))
		}
	}
	return paths
}
